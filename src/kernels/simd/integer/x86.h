#pragma once

#include <immintrin.h>

#include "kernels/simd/integer/lanes.h"

// AVX2, AVX-512 and VNNI. portable.h says what each function does.

#ifndef __AVX512VNNI__
#define OFFRAMP_SHORT_SUMS
#endif
#ifdef __AMX_INT8__
#define OFFRAMP_STAGED
#endif

namespace offramp::kernels::OFFRAMP_ISA::integer {

#ifdef __AVX512BW__
#define OFFRAMP_X86(name) _mm512_##name
using Raw = __m512i;
constexpr int kPanelVectors = 4;

// The plain forms of several of these start from an unset vector, of which g++ 12 warns.
constexpr __mmask16 kAllLanes = 0xffff;

OFFRAMP_INLINE Raw round_to_ints(Floats x) { return _mm512_maskz_cvtps_epi32(kAllLanes, x); }
OFFRAMP_INLINE Floats min_or_second(Floats a, Floats b) { return _mm512_maskz_min_ps(kAllLanes, a, b); }
OFFRAMP_INLINE Floats max_or_second(Floats a, Floats b) { return _mm512_maskz_max_ps(kAllLanes, a, b); }
OFFRAMP_INLINE bool same(Bytes a, Bytes b) { return _mm512_cmpneq_epi32_mask(as<Raw>(a), as<Raw>(b)) == 0; }
OFFRAMP_INLINE Raw repeat_16_bytes(const uint8_t* from) {
  return _mm512_maskz_broadcast_i32x4(kAllLanes, load<__m128i>(from));
}
OFFRAMP_INLINE Bytes after_narrowing(Bytes x) {
  const Ints order{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return as<Bytes>(_mm512_maskz_permutexvar_epi32(kAllLanes, as<Raw>(order), as<Raw>(x)));
}
OFFRAMP_INLINE Bytes before_widening(Bytes x) { return after_narrowing(x); }
#else
#define OFFRAMP_X86(name) _mm256_##name
using Raw = __m256i;
constexpr int kPanelVectors = 2;

OFFRAMP_INLINE Raw round_to_ints(Floats x) { return _mm256_cvtps_epi32(x); }
OFFRAMP_INLINE Floats min_or_second(Floats a, Floats b) { return _mm256_min_ps(a, b); }
OFFRAMP_INLINE Floats max_or_second(Floats a, Floats b) { return _mm256_max_ps(a, b); }
OFFRAMP_INLINE bool same(Bytes a, Bytes b) { return _mm256_movemask_epi8(as<Raw>(a == b)) == -1; }
OFFRAMP_INLINE Raw repeat_16_bytes(const uint8_t* from) { return _mm256_broadcastsi128_si256(load<__m128i>(from)); }
OFFRAMP_INLINE Bytes after_narrowing(Bytes x) {
  return as<Bytes>(_mm256_permutevar8x32_epi32(as<Raw>(x), as<Raw>(Ints{0, 4, 1, 5, 2, 6, 3, 7})));
}
OFFRAMP_INLINE Bytes before_widening(Bytes x) {
  return as<Bytes>(_mm256_permutevar8x32_epi32(as<Raw>(x), as<Raw>(Ints{0, 2, 4, 6, 1, 3, 5, 7})));
}
#endif

constexpr int kTileRows = 6;
constexpr bool kSignedInputs = false;
constexpr int64_t kTapGroupBytes = 4 * kBytes;

OFFRAMP_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return OFFRAMP_X86(fmadd_ps)(a, b, c); }

/// Interleaved lanes, each of which has a byte of all four.
OFFRAMP_INLINE Four<Words> zip(Bytes a, Bytes b, Bytes c, Bytes d) {
  const Raw ab_low = OFFRAMP_X86(unpacklo_epi8)(as<Raw>(a), as<Raw>(b));
  const Raw ab_high = OFFRAMP_X86(unpackhi_epi8)(as<Raw>(a), as<Raw>(b));
  const Raw cd_low = OFFRAMP_X86(unpacklo_epi8)(as<Raw>(c), as<Raw>(d));
  const Raw cd_high = OFFRAMP_X86(unpackhi_epi8)(as<Raw>(c), as<Raw>(d));
  return {{as<Words>(OFFRAMP_X86(unpacklo_epi16)(ab_low, cd_low)),
           as<Words>(OFFRAMP_X86(unpackhi_epi16)(ab_low, cd_low)),
           as<Words>(OFFRAMP_X86(unpacklo_epi16)(ab_high, cd_high)),
           as<Words>(OFFRAMP_X86(unpackhi_epi16)(ab_high, cd_high))}};
}

/// Interleaved lanes, each of which has a byte of both, in 16 bits.
OFFRAMP_INLINE Four<Words> zip(Bytes a, Bytes b) {
  const Raw low = OFFRAMP_X86(unpacklo_epi8)(as<Raw>(a), as<Raw>(b));
  const Raw high = OFFRAMP_X86(unpackhi_epi8)(as<Raw>(a), as<Raw>(b));
  return {{as<Words>(OFFRAMP_X86(unpacklo_epi8)(low, Raw{})), as<Words>(OFFRAMP_X86(unpackhi_epi8)(low, Raw{})),
           as<Words>(OFFRAMP_X86(unpacklo_epi8)(high, Raw{})), as<Words>(OFFRAMP_X86(unpackhi_epi8)(high, Raw{}))}};
}

OFFRAMP_INLINE Four<Words> widen(Bytes x, uint16_t high = 0) {
  const Raw first = OFFRAMP_X86(unpacklo_epi8)(as<Raw>(x), Raw{});
  const Raw second = OFFRAMP_X86(unpackhi_epi8)(as<Raw>(x), Raw{});
  const auto top = as<Raw>(splat<Shorts>(high));
  return {{as<Words>(OFFRAMP_X86(unpacklo_epi16)(first, top)), as<Words>(OFFRAMP_X86(unpackhi_epi16)(first, top)),
           as<Words>(OFFRAMP_X86(unpacklo_epi16)(second, top)), as<Words>(OFFRAMP_X86(unpackhi_epi16)(second, top))}};
}

OFFRAMP_INLINE Floats clamped(Floats x, Floats least, Floats greatest) {
  return min_or_second(max_or_second(x, least), greatest);
}

template <bool kBounded>
OFFRAMP_INLINE Bytes narrow(const Four<Floats>& steps, Shorts zero) {
  // NaN, and whatever an int32 cannot hold, converts to the least int32.
  const auto round = [](Floats x) { return round_to_ints(kBounded ? x : min_or_second(splat<Floats>(255.0F), x)); };
  const auto half = [&](int first) {
    return OFFRAMP_X86(adds_epi16)(OFFRAMP_X86(packs_epi32)(round(steps[first]), round(steps[first + 1])),
                                   as<Raw>(zero));
  };
  return as<Bytes>(OFFRAMP_X86(packus_epi16)(half(0), half(2)));
}

#ifdef OFFRAMP_SHORT_SUMS
/// The sums of neighbouring products of uint8 inputs and int8 weights. They saturate.
OFFRAMP_INLINE Shorts byte_pairs(Bytes inputs, Bytes weights) {
  return as<Shorts>(OFFRAMP_X86(maddubs_epi16)(as<Raw>(inputs), as<Raw>(weights)));
}

/// The sums of neighbouring products of int16s.
OFFRAMP_INLINE Words short_pairs(Shorts a, Shorts b) {
  return as<Words>(OFFRAMP_X86(madd_epi16)(as<Raw>(a), as<Raw>(b)));
}

// A tile on AVX2 has no register to spare. Given plain sums, g++ copies them between registers and to the stack.
OFFRAMP_INLINE Shorts add_in_place(Shorts sum, Shorts term) {
  asm volatile("vpaddw %1, %0, %0" : "+v"(sum) : "v"(term));
  return sum;
}
OFFRAMP_INLINE Words add_in_place(Words sum, Words term) {
  asm volatile("vpaddd %1, %0, %0" : "+v"(sum) : "v"(term));
  return sum;
}

constexpr int kTapGroup = 2;

OFFRAMP_INLINE void add_taps(Four<Words>& sums, const Bytes (&x)[kTapGroup], const std::byte* weights) {
  const Four<Words> pairs = zip(x[0], x[1]);
  OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) {
    sums[v] += short_pairs(as<Shorts>(pairs[v]), load<Shorts>(weights + v * kBytes));
  }
}
#else
OFFRAMP_INLINE Words dot(Words sums, Bytes inputs, Bytes weights) {
  return as<Words>(_mm512_dpbusd_epi32(as<Raw>(sums), as<Raw>(inputs), as<Raw>(weights)));
}

#define OFFRAMP_QUAD_TAPS
#endif

OFFRAMP_INLINE Bytes look_up(const uint8_t* table, Bytes x) {
  Bytes found{};
  OFFRAMP_UNROLL for (int part = 0; part < 16; ++part, x -= 16) {
    // An index of 16 or more gets its top bit set, for which the shuffle gives zero.
    const Raw index = OFFRAMP_X86(adds_epu8)(as<Raw>(x), as<Raw>(splat<Bytes>(uint8_t{0x70})));
    found |= as<Bytes>(OFFRAMP_X86(shuffle_epi8)(repeat_16_bytes(table + 16 * part), index));
  }
  return found;
}

}  // namespace offramp::kernels::OFFRAMP_ISA::integer

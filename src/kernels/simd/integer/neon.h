#pragma once

#include <arm_neon.h>

#include "kernels/simd/integer/lanes.h"

// NEON, with and without the dot product. portable.h says what each function does.

namespace offramp::kernels::OFFRAMP_ISA::integer {

constexpr int kPanelVectors = 4;
constexpr bool kSignedInputs = true;

OFFRAMP_INLINE Floats mul_add(Floats a, Floats b, Floats c) {
  return as<Floats>(vfmaq_f32(as<float32x4_t>(c), as<float32x4_t>(a), as<float32x4_t>(b)));
}

OFFRAMP_INLINE Floats clamped(Floats x, Floats least, Floats greatest) {
  // What arithmetic gives is never a signalling NaN, which alone these would pass on.
  return as<Floats>(vminnmq_f32(vmaxnmq_f32(as<float32x4_t>(x), as<float32x4_t>(least)), as<float32x4_t>(greatest)));
}

OFFRAMP_INLINE bool same(Bytes a, Bytes b) { return vmaxvq_u32(as<uint32x4_t>(a ^ b)) == 0; }

OFFRAMP_INLINE Four<Words> widen(Bytes x, uint16_t high = 0) {
  const uint16x8x2_t first = vzipq_u16(vmovl_u8(vget_low_u8(as<uint8x16_t>(x))), vdupq_n_u16(high));
  const uint16x8x2_t second = vzipq_u16(vmovl_high_u8(as<uint8x16_t>(x)), vdupq_n_u16(high));
  return {{as<Words>(first.val[0]), as<Words>(first.val[1]), as<Words>(second.val[0]), as<Words>(second.val[1])}};
}

template <bool kBounded>
OFFRAMP_INLINE Bytes narrow(const Four<Floats>& steps, Shorts zero) {
  // The conversion saturates, but would take NaN to zero.
  const auto round = [](Floats x) {
    return vcvtnq_s32_f32(kBounded ? as<float32x4_t>(x) : vmaxnmq_f32(as<float32x4_t>(x), vdupq_n_f32(-256)));
  };
  const auto half = [&](int first) {
    return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(round(steps[first])), round(steps[first + 1])), as<int16x8_t>(zero));
  };
  return as<Bytes>(vqmovun_high_s16(vqmovun_s16(half(0)), half(2)));
}

OFFRAMP_INLINE Bytes after_narrowing(Bytes x) { return x; }
OFFRAMP_INLINE Bytes before_widening(Bytes x) { return x; }

#ifdef __ARM_FEATURE_DOTPROD
#define OFFRAMP_STAGED
constexpr int kTileRows = 6;

OFFRAMP_INLINE Words dot(Words sums, Bytes inputs, Bytes weights) {
  return as<Words>(vdotq_s32(as<int32x4_t>(sums), as<int8x16_t>(inputs), as<int8x16_t>(weights)));
}

#define OFFRAMP_QUAD_TAPS
constexpr int64_t kTapGroupBytes = 4 * kBytes;

/// Lanes that each have a byte of all four.
OFFRAMP_INLINE Four<Words> zip(Bytes a, Bytes b, Bytes c, Bytes d) {
  const uint8x16x2_t ab = vzipq_u8(as<uint8x16_t>(a), as<uint8x16_t>(b));
  const uint8x16x2_t cd = vzipq_u8(as<uint8x16_t>(c), as<uint8x16_t>(d));
  const uint16x8x2_t low = vzipq_u16(as<uint16x8_t>(ab.val[0]), as<uint16x8_t>(cd.val[0]));
  const uint16x8x2_t high = vzipq_u16(as<uint16x8_t>(ab.val[1]), as<uint16x8_t>(cd.val[1]));
  return {{as<Words>(low.val[0]), as<Words>(low.val[1]), as<Words>(high.val[0]), as<Words>(high.val[1])}};
}
#else
constexpr int kTileRows = 4;

/// Each product is widened by itself, since two of -128 by -128 would not fit 16 bits.
OFFRAMP_INLINE Words dot(Words sums, Bytes inputs, Bytes weights) {
  // Every lane's first pair goes to the low half. A tile does this once for each row and each vector of weights.
  const auto by_pairs = [](Bytes x) {
    const Bytes order{0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return vqtbl1q_s8(as<int8x16_t>(x), as<uint8x16_t>(order));
  };
  const int8x16_t x = by_pairs(inputs);
  const int8x16_t w = by_pairs(weights);
  const int32x4_t half = vpadalq_s16(as<int32x4_t>(sums), vmull_s8(vget_low_s8(x), vget_low_s8(w)));
  return as<Words>(vpadalq_s16(half, vmull_high_s8(x, w)));
}

constexpr int kTapGroup = 1;
constexpr int64_t kTapGroupBytes = 2 * kBytes;

OFFRAMP_INLINE void add_taps(Four<Words>& sums, const Bytes (&x)[kTapGroup], const std::byte* weights) {
  const int16x8_t halves[] = {vmovl_s8(vget_low_s8(as<int8x16_t>(x[0]))), vmovl_high_s8(as<int8x16_t>(x[0]))};
  OFFRAMP_UNROLL for (int half = 0; half < 2; ++half) {
    const auto w = load<int16x8_t>(weights + half * kBytes);
    sums[2 * half] = as<Words>(vmlal_s16(as<int32x4_t>(sums[2 * half]), vget_low_s16(halves[half]), vget_low_s16(w)));
    sums[2 * half + 1] = as<Words>(vmlal_high_s16(as<int32x4_t>(sums[2 * half + 1]), halves[half], w));
  }
}
#endif

OFFRAMP_INLINE Bytes look_up(const uint8_t* table, Bytes x) {
  uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), as<uint8x16_t>(x));
  OFFRAMP_UNROLL for (int part = 1; part < 4; ++part) {
    x -= 64;
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + 64 * part), as<uint8x16_t>(x));
  }
  return as<Bytes>(found);
}

}  // namespace offramp::kernels::OFFRAMP_ISA::integer

#pragma once

#if defined(HWY_COMPILE_ONLY_SCALAR)
#include "kernels/simd/integer/portable.h"
#elif defined(__x86_64__)
#include "kernels/simd/integer/x86.h"
#else
#include "kernels/simd/integer/neon.h"
#endif

namespace offramp::kernels::OFFRAMP_ISA::integer {

#ifdef OFFRAMP_STAGED
extern const StagedKernels kStagedKernels;
#endif

#ifdef OFFRAMP_SHORT_SUMS
constexpr bool kShortSums = true;
#else
constexpr bool kShortSums = false;
#endif
constexpr bool kRequantising = !kShortSums && kPanelVectors * kLanes == kStripColumns;

void multiply(const BytePanelProduct& product);
void subtract_zeros(const int32_t* row_sums, const int32_t* zeros, int32_t* sums, int64_t rows, int64_t columns);
void requantise(const Sums& sums, const Rounding& rounding, uint8_t* y, int64_t y_stride);
void requantise_and_add(const Sums& sums, const Rounding& rounding, const ByteResidual& residual, uint8_t* y,
                        int64_t stride);
void rescale(const Sums& sums, const float* addend, int64_t addend_stride, float* y, int64_t y_stride);

void depthwise(const ByteWindows& windows, const std::byte* weights);
void depthwise_3x3(const ByteWindows& windows, const std::byte* weights);
void max_pool(const ByteWindows& windows);
void average_pool(const ByteWindows& windows, const ByteAverage& average);

#ifdef OFFRAMP_QUAD_TAPS
constexpr int kTapGroup = 4;

OFFRAMP_INLINE void add_quads(Four<Words>& sums, const Four<Words>& quads, const std::byte* weights) {
  OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) {
    sums[v] = dot(sums[v], as<Bytes>(quads[v]), load<Bytes>(weights + v * kBytes));
  }
}

OFFRAMP_INLINE void add_taps(Four<Words>& sums, const Bytes (&x)[kTapGroup], const std::byte* weights) {
  add_quads(sums, zip(x[0], x[1], x[2], x[3]), weights);
}
#endif

/// The first `count` bytes, up to a whole vector of them. These touch no other memory.
#if !defined(HWY_COMPILE_ONLY_SCALAR) && defined(__AVX512BW__)
OFFRAMP_INLINE Bytes load_first(const void* from, int64_t count) {
  return count >= kBytes ? load<Bytes>(from) : as<Bytes>(_mm512_maskz_loadu_epi8((uint64_t{1} << count) - 1, from));
}
OFFRAMP_INLINE void store_first(Bytes value, void* to, int64_t count) {
  count >= kBytes ? store(value, to) : _mm512_mask_storeu_epi8(to, (uint64_t{1} << count) - 1, as<Raw>(value));
}
#else
OFFRAMP_INLINE Bytes load_first(const void* from, int64_t count) {
  if (__builtin_expect(count >= kBytes, 1)) return load<Bytes>(from);
  uint8_t bytes[kBytes] = {};
  copy_few<kBytes / 2>(static_cast<const uint8_t*>(from), bytes, count);
  return load<Bytes>(bytes);
}
OFFRAMP_INLINE void store_first(Bytes value, void* to, int64_t count) {
  if (__builtin_expect(count >= kBytes, 1)) return store(value, to);
  uint8_t bytes[kBytes];
  store(value, bytes);
  copy_few<kBytes / 2>(bytes, static_cast<uint8_t*>(to), count);
}
#endif

/// Memory to fetch, a step at a time.
struct Upcoming {
  OFFRAMP_INLINE void fetch() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    address += step;
  }

  uintptr_t address;
  uintptr_t step;
};

/// Calls `tile(first_row, upcoming)`. Each tile has its share of what is upcoming, to fetch a little of for each
/// `step_bytes` of the panel.
template <class Tile>
OFFRAMP_INLINE void for_each_tile(const BytePanelProduct& p, int64_t step_bytes, Tile tile) {
  constexpr int64_t kCacheLine = 64;
  const int64_t tiles = (p.rows + kTileRows - 1) / kTileRows;
  const int64_t share = p.upcoming_bytes > 0 && p.b_bytes > 0 ? p.upcoming_bytes / tiles : 0;
  const int64_t step = share > 0 ? smaller(share * step_bytes / p.b_bytes + 1, kCacheLine) : 0;
  Upcoming upcoming{reinterpret_cast<uintptr_t>(share > 0 ? p.upcoming : p.b), static_cast<uintptr_t>(step)};
  for (int64_t row = 0; row < p.rows; row += kTileRows, upcoming.address += share) tile(row, upcoming);
}

/// Stores the first `count` bytes of one of a vector's `kParts` equal parts.
template <int kParts>
OFFRAMP_INLINE void store_part(Bytes value, int part, uint8_t* to, int64_t count) {
  if constexpr (kParts == 1) return store_first(value, to, count);
  uint8_t bytes[kBytes];
  store(value, bytes);
  copy_few<kBytes / kParts>(bytes + part * kBytes / kParts, to, smaller(count, kBytes / kParts));
}

/// Gives bytes' distances from their zero point, interleaved.
struct Centrer {
  explicit Centrer(const Scaling& scaling)
      : flip(splat<Bytes>(scaling.flip)), zero(splat<Floats>(0x1p23F + static_cast<float>(scaling.zero))) {}

  OFFRAMP_INLINE Four<Floats> operator()(Bytes x) const {
    // Under these bits, a byte is the float 2^23 + byte.
    const Four<Words> wide = widen(x ^ flip, 0x4b00);
    Four<Floats> values;
    OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) values[v] = as<Floats>(wide[v]) - zero;
    return values;
  }

  Bytes flip;
  Floats zero;
};

/// The one way in which any of these loops turns steps into bytes.
struct Rounder {
  explicit Rounder(const Rounding& rounding)
      : zero(splat<Shorts>(static_cast<uint16_t>(rounding.zero))),
        least(splat<Bytes>(rounding.least)),
        greatest(splat<Bytes>(rounding.greatest)),
        flip(splat<Bytes>(rounding.flip)),
        only_narrows(is_plain(rounding)) {}

  /// The steps are interleaved.
  OFFRAMP_INLINE Bytes operator()(const Four<Floats>& steps) const {
    if (__builtin_expect(only_narrows, 1)) return narrow<true>(steps, zero);
    return limit(narrow<false>(steps, zero));
  }

  OFFRAMP_INLINE Bytes limit(Bytes narrowed) const { return lesser(greater(narrowed, least), greatest) ^ flip; }

  Shorts zero;
  Bytes least;
  Bytes greatest;
  Bytes flip;
  bool only_narrows;
};

}  // namespace offramp::kernels::OFFRAMP_ISA::integer

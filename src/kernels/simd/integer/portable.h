#pragma once

#include "kernels/simd/integer/lanes.h"

// What each architecture provides, in plain C++. This is their definition.

namespace offramp::kernels::OFFRAMP_ISA::integer {

constexpr int kPanelVectors = 2;
constexpr int kTileRows = 4;
constexpr bool kSignedInputs = false;
constexpr int kTapGroup = 1;

/// a * b + c, rounded once.
OFFRAMP_INLINE Floats mul_add(Floats a, Floats b, Floats c) {
  for (int i = 0; i < kLanes; ++i) c[i] = __builtin_fmaf(a[i], b[i], c[i]);
  return c;
}

/// NaN gives `least`.
OFFRAMP_INLINE Floats clamped(Floats x, Floats least, Floats greatest) {
  const Floats raised = x > least ? x : least;
  return raised < greatest ? raised : greatest;
}

OFFRAMP_INLINE bool same(Bytes a, Bytes b) { return __builtin_memcmp(&a, &b, kBytes) == 0; }

/// Interleaved. The upper half of each word is `high`.
OFFRAMP_INLINE Four<Words> widen(Bytes x, uint16_t high = 0) {
  Four<Words> wide;
  OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) wide[v] =
      Words{x[4 * v], x[4 * v + 1], x[4 * v + 2], x[4 * v + 3]} | uint32_t{high} << 16;
  return wide;
}

/// Rounds interleaved floats to even, adds a zero point from 0 to 255 and saturates. NaN gives 0.
/// `kBounded` is as in Rounding.
template <bool kBounded>
OFFRAMP_INLINE Bytes narrow(const Four<Floats>& steps, Shorts zero) {
  const auto least = splat<Floats>(-static_cast<float>(zero[0]));
  const Floats greatest = least + 255;
  Bytes bytes{};
  for (int v = 0; v < 4; ++v) {
    const Floats rounded = clamped(steps[v], least, greatest) + kNoFraction - kNoFraction - least;
    for (int i = 0; i < kLanes; ++i) bytes[v * kLanes + i] = static_cast<uint8_t>(rounded[i]);
  }
  return bytes;
}

/// What makes `narrow` of four consecutive vectors come out in order, and what makes `widen` give them.
OFFRAMP_INLINE Bytes after_narrowing(Bytes x) { return x; }
OFFRAMP_INLINE Bytes before_widening(Bytes x) { return x; }

/// Adds to each lane the four products of its inputs and its int8 weights.
OFFRAMP_INLINE Words dot(Words sums, Bytes inputs, Bytes weights) {
  using Signed = int16_t __attribute__((vector_size(kBytes)));
  const auto x = as<Shorts>(inputs);
  const auto w = as<Shorts>(weights);
  const auto pairs = [](Shorts products) {
    return as<Words>((as<Ints>(as<Words>(products) << 16) >> 16) + (as<Ints>(products) >> 16));
  };
  return sums + pairs((x & 255) * as<Shorts>(as<Signed>(w << 8) >> 8)) +
         pairs((x >> 8) * as<Shorts>(as<Signed>(w) >> 8));
}

constexpr int64_t kTapGroupBytes = 2 * kBytes;

/// Adds a group of a depthwise convolution's taps to interleaved sums.
OFFRAMP_INLINE void add_taps(Four<Words>& sums, const Bytes (&x)[kTapGroup], const std::byte* weights) {
  using Weights = int16_t __attribute__((vector_size(kBytes / 2)));
  const Four<Words> inputs = widen(x[0]);
  OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) {
    sums[v] += inputs[v] * __builtin_convertvector(load<Weights>(weights + v * sizeof(Weights)), Words);
  }
}

/// Replaces each byte by its entry in a table of 256.
OFFRAMP_INLINE Bytes look_up(const uint8_t* table, Bytes x) {
  for (int i = 0; i < kBytes; ++i) x[i] = table[x[i]];
  return x;
}

}  // namespace offramp::kernels::OFFRAMP_ISA::integer

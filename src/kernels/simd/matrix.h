#pragma once

#include "kernels/matrix.h"
#include "kernels/simd/simd.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define OFFRAMP_UNROLL _Pragma("GCC unroll 32")

namespace offramp::kernels::OFFRAMP_ISA {

constexpr int kRegisters = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SCALAR ? 16 : 32;
constexpr int64_t kCacheLine = 64;
constexpr int64_t kLineFloats = kCacheLine / sizeof(float);

/// A tile's sums, a row of b and one element of a must fit the registers: 6 x 4 + 5 of 32, or 6 x 2 + 3 of 16.
constexpr int kPanelVectors = kRegisters / 8;
constexpr int kTileRows = 6;

void multiply(const PanelProduct& product);
void depthwise(const DepthwiseBlock& block);
template <int kPoints>
void winograd_input(const WinogradInput& tiles);
template <int kPoints>
void winograd_output(const WinogradOutput& tiles);
void multiply_late(const LateProduct& product);
void attend(const AttentionTile& tile);
float magnitude(const float* x, int64_t stride, int64_t rows, int64_t columns);

/// Fetches memory into the L2 cache, a few bytes further on each time. The address need not be valid.
struct Prefetcher {
  uintptr_t address;
  uintptr_t step;

  HWY_INLINE void operator()() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    address += step;
  }
};

/// The part of an activation that is cheap enough to do in registers, whether it is needed or not.
struct Bounds {
  explicit Bounds(const Activation& activation)
      : low(splat(activation.kind == Activation::Kind::clamp ? activation.alpha : -kInfinity)),
        high(splat(activation.kind == Activation::Kind::clamp ? activation.beta : kInfinity)) {}

  HWY_INLINE Vec operator()(Vec x) const { return at_most(at_least(x, low), high); }

  static bool suffice_for(const Activation& activation) {
    return activation.kind == Activation::Kind::none || activation.kind == Activation::Kind::clamp;
  }

  Vec low;
  Vec high;
};

}  // namespace offramp::kernels::OFFRAMP_ISA

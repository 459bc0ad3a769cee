#pragma once

#include "kernels/simd/integer/loops.h"

namespace offramp::kernels::OFFRAMP_ISA::integer {

/// Rounds a product's steps as its own result would be, and adds a residual's bytes to them.
struct ResidualAdder {
  OFFRAMP_INLINE ResidualAdder(const Rounding& rounding, const ByteResidual& residual)
      : centre(residual.scaling),
        round(residual.rounding),
        least(splat<Floats>(static_cast<float>(rounding.least - rounding.zero))),
        greatest(splat<Floats>(static_cast<float>(rounding.greatest - rounding.zero))),
        own_scale(splat<Floats>(residual.product_scale)),
        other_scale(splat<Floats>(residual.scaling.scale)),
        comes_first(residual.comes_first) {}

  /// `own_steps(v)` gives a vector of the product's. `y` may be `residual`.
  template <int kVectors, class Steps>
  OFFRAMP_INLINE void add(Steps own_steps, const uint8_t* residual, uint8_t* y, int64_t columns) const {
    const Four<Floats> other = centre(before_widening(load_first(residual, columns)));
    Four<Floats> steps{};
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats own = clamped(own_steps(v), least, greatest) + kNoFraction - kNoFraction;
      steps[v] = comes_first ? mul_add(other[v], other_scale, own * own_scale)
                             : mul_add(own, own_scale, other[v] * other_scale);
    }
    const Bytes bytes = after_narrowing(round(steps));
    if (kVectors == 4 && columns == kBytes) return store(bytes, y);
    // A masked store would hold up the next row's load, where that is the same memory.
    uint8_t results[kBytes];
    store(bytes, results);
    copy_few<kVectors == 3 ? 2 * kLanes : kVectors * kLanes>(results, y, columns);
  }

  Centrer centre;
  Rounder round;
  Floats least;
  Floats greatest;
  Floats own_scale;
  Floats other_scale;
  bool comes_first;
};

}  // namespace offramp::kernels::OFFRAMP_ISA::integer

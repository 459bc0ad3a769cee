#pragma once

#include <array>

#include "base/sizes.h"
#include "kernels/integer.h"

namespace offramp::cpu {

/// Which weights of a column make up one of its quads.
struct QuadSource {
  /// In the depth, of the first byte.
  int32_t place = 0;
  std::array<int64_t, 4> offsets{};
  /// Has the bits of the bytes that are weights. The others are zero.
  uint32_t mask = 0;

  void set(int64_t byte, int64_t offset) { offsets[byte] = offset, mask |= 0xffU << (8 * byte); }
};

/// The quads of weights that lie at `rows`, in taps of `depth`. `staged` may be null.
std::vector<QuadSource> quad_sources(const Ints& rows, int64_t depth, const kernels::StagedKernels* staged);

}  // namespace offramp::cpu

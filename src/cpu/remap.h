#pragma once

#include "base/budget.h"
#include "cpu/kernel.h"

namespace offramp::cpu {

/// For each index of an axis of the output, one of the input.
using AxisSources = MeteredVector<int64_t>;

/// In `remap_kernel`, an index that takes the filler.
constexpr int64_t kOutside = -1;

/// A kernel whose output, at index i of an axis, has its first input's index `sources[axis][i]`. An empty list leaves
/// its axis as it is. The filler is `filler` or, if that is no tensor, the second input, or else zero.
Kernel remap_kernel(std::string name, const Signature& signature, std::vector<AxisSources> sources,
                    const Tensor& filler);

}  // namespace offramp::cpu

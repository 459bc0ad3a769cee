#pragma once

#include "cpu/kernel.h"

namespace offramp::cpu {

/// In `remap_kernel`, an index that takes the filler.
constexpr int64_t kOutside = -1;

/// A kernel whose output, at index i of an axis, has its first input's index `sources[axis][i]`. An empty list leaves
/// its axis as it is. The filler is `filler` or, if that is no tensor, the second input, or else zero.
Kernel remap_kernel(std::string name, const Signature& signature, std::vector<Ints> sources, const Tensor& filler);

}  // namespace offramp::cpu

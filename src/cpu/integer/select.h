#pragma once

#include "cpu/lower.h"

namespace offramp::cpu {

/// The Program's steps, with one step on integers for each group that the kernels can take. The steps that the groups
/// have made needless are still there.
std::vector<LoweredStep> select_integer_steps(const Program& program, const Constants& constants);

/// Where only integer steps write and read a tensor, and a product is among the readers, has them all use the 8-bit
/// type that the product would otherwise convert it to.
void match_signs(std::vector<LoweredStep>& steps, const Program& program, const kernels::IntegerKernels& kernels);

/// Takes each 8-bit addition of two tensors of one shape into a product that makes one of them for it alone.
void fuse_sums(std::vector<LoweredStep>& steps, const Program& program);

}  // namespace offramp::cpu

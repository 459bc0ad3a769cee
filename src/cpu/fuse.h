#pragma once

#include "cpu/lower.h"

namespace offramp::cpu {

/// Takes residuals and activations into the products whose results are floats, and joins element-wise ops.
void fuse_floats(std::vector<LoweredStep>& steps, const Program& program);

}  // namespace offramp::cpu

#pragma once

#include "cpu/lower.h"

// Joining and splitting along the last axis, without copies. A part is then some channels of a wider tensor, and has a
// Spacing. Float32 products, pools, chains and concats can write such a tensor. They can read one too, as can
// attention, slices and transposes.

namespace offramp::cpu {

/// Sets the steps' `place` and `views_channels`.
void find_channel_views(std::vector<LoweredStep>& steps, const Program& program);

}  // namespace offramp::cpu

#pragma once

#include "opencl/command.h"

namespace offramp::delegate::opencl {

/// By `signature_of`.
using Tilings = std::map<std::string, Tiling>;

/// The same for products that take the same time.
std::string signature_of(const Launch& launch);

/// Adds one for each product of the schedule that `known` lacks. The largest are timed with several tiles and
/// work-groups, for a few seconds in all, and the others follow them.
void tune(Context& context, const Schedule& schedule, const Memory& memory, Tilings& known);

/// Whether the kernel can be built and launched so.
bool is_valid(const Tiling& tiling);

}  // namespace offramp::delegate::opencl

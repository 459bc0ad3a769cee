#pragma once

#include "opencl/schedule.h"

namespace offramp::delegate::opencl {

/// The buffers that a bundle's scratch storages take turns in. They are several, since a device limits the size of one,
/// and its graphs share them, since those run one at a time.
struct Arena {
  std::vector<size_t> sizes;
  /// For each storage, its buffer, or -1 where it is not scratch.
  std::vector<int> places;
};

Arena plan_arena(const Schedule& schedule);

}  // namespace offramp::delegate::opencl

#pragma once

#include "opencl/memory.h"

namespace offramp::delegate::opencl {

/// How a product is cut up: what a work-item computes, and the work-items of a group.
struct Tiling {
  int32_t columns = 1;
  int32_t rows = 1;
  int32_t group_width = 64;
  int32_t group_height = 1;

  auto operator<=>(const Tiling&) const = default;
};

/// A launch with its arguments set, ready for any number of runs.
class Command {
 public:
  /// A work-group that is too large for the device or the kernel is halved, unless the launch counts on its size.
  Command(Context& context, const Launch& launch, const Tiling& tiling, const Memory& memory);

  const std::string& program() const { return program_; }
  const char* kernel() const { return name_; }
  int64_t node() const { return node_; }

  /// With `timed`, on a queue that times, it gives an event.
  Handle enqueue(Object queue, bool timed = false) const;

 private:
  const Api* api_;
  std::string program_;
  const char* name_;
  int64_t node_;
  Handle kernel_;
  std::array<size_t, 3> global_{};
  std::array<size_t, 3> group_{};
};

/// Of an event that has ended.
double microseconds_of(const Api& api, const Handle& event);

}  // namespace offramp::delegate::opencl

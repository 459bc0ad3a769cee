#pragma once

#include <chrono>

#include "opencl/command.h"

namespace offramp::delegate::opencl {

/// By `Launch::sizes`.
using Tilings = std::map<std::string, Tiling>;

/// Chooses how a device's products are cut up. What it finds for one bundle serves the next.
class Tuner {
 public:
  /// `context` must outlive it.
  explicit Tuner(Context& context);

  void add_known(const Tilings& tilings);
  /// One for each product of the schedule. Of those that are new, the largest are timed with several tiles and
  /// work-groups, for a few seconds in all, and the others follow them.
  Tilings tune(const Schedule& schedule, const Memory& memory);

 private:
  using Clock = std::chrono::steady_clock;
  using Sizes = std::pair<int32_t, int32_t>;

  Tiling guess(const Launch& launch) const;
  Tiling search(const Launch& launch, const Memory& memory, Clock::time_point deadline) const;
  double time(const Launch& launch, const Tiling& tiling, const Memory& memory) const;

  Context& context_;
  const std::span<const Sizes> tiles_;
  const std::span<const Sizes> groups_;
  Clock::duration time_left_;
  Tilings known_;
  /// For depthwise products and for the others, the work that each tiling has been best at.
  std::map<bool, std::map<Tiling, int64_t>> wins_;
};

/// Whether the kernel can be built and launched so.
bool is_valid(const Tiling& tiling);

}  // namespace offramp::delegate::opencl

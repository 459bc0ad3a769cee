#pragma once

#include <array>
#include <vector>

#include "opencl/api.h"

namespace offramp::delegate::opencl {

/// What a device reports of itself.
struct Hardware {
  Object platform = nullptr;
  Object device = nullptr;
  std::string name{};
  /// Of OpenCL, and of the driver.
  std::string versions{};
  bool is_gpu = false;
  bool is_cpu = false;
  /// Whether it shares the host's memory.
  bool is_unified = false;
  bool can_divide_exactly = false;
  size_t most_group_items = 0;
  std::array<size_t, 3> most_items{};
  uint64_t local_bytes = 0;
  uint64_t largest_buffer = 0;
  uint64_t global_bytes = 0;
  /// Why it cannot be used, or "".
  std::string problem{};
};

/// Those of all platforms, in the order that the `device` option counts them in.
std::vector<Hardware> find_hardware(const Api& api);

/// `wanted` is an index or a part of a name. Without it, the first GPU. Throws where there is none that can be used.
Hardware choose_hardware(const std::vector<Hardware>& all, const std::optional<std::string>& wanted);

}  // namespace offramp::delegate::opencl

#pragma once

#include <cstddef>
#include <span>

#include "base/watch.h"

namespace offramp {

namespace offload {
class Watcher;
}

/// The caller's memory for each of a program's outputs, or for none. It is empty for an output that has none, and
/// overlaps no input and no other buffer.
using Destinations = std::span<const std::span<std::byte>>;

/// What a caller asks of a run, besides its inputs.
struct RunControl {
  Destinations destinations{};
  /// If set, it runs the regions.
  offload::Watcher* watcher = nullptr;
  bool warm_up = false;
};

}  // namespace offramp

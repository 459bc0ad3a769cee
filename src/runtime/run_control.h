#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>

#include "offramp/error.h"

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
  const std::atomic<bool>* cancel = nullptr;
  /// If set, it runs the regions.
  offload::Watcher* watcher = nullptr;
  bool warm_up = false;
};

/// Ends a run for a reason that lies with the caller. It is no Error until it leaves the Session, so that no step is
/// blamed for it, and no fallback or variant is tried.
class RunStopped : public std::runtime_error {
 public:
  RunStopped(ErrorCode code, const std::string& message) : std::runtime_error(message), code(code) {}

  ErrorCode code;
};

inline void stop_if_cancelled(const std::atomic<bool>* cancel) {
  if (cancel && cancel->load(std::memory_order_relaxed)) throw RunStopped(ErrorCode::limit, "the run was cancelled");
}

}  // namespace offramp

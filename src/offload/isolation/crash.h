#pragma once

#include <stdexcept>
#include <string>

namespace offramp::offload::isolation {

/// The end of a driver's process. Its text says how, such as "died of SIGABRT".
struct Crash : std::runtime_error {
  explicit Crash(const std::string& text, bool is_certain = true, double hung_seconds = 0)
      : std::runtime_error(text), is_certain(is_certain), hung_seconds(hung_seconds) {}

  /// False where something else may have killed it, as the system does when memory runs short.
  bool is_certain;
  /// The time limit, if that is what it has passed.
  double hung_seconds;
};

}  // namespace offramp::offload::isolation

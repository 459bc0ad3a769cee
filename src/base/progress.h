#pragma once

#include <cstddef>
#include <string>

namespace offramp {

/// While it lives, a task that has taken more than a moment has a line on standard error, if that is a terminal. Of
/// several, the innermost is shown after the others.
class Progress {
 public:
  /// `task` is such as "compiling 3 regions for qnn".
  explicit Progress(std::string task);
  Progress(const Progress&) = delete;
  ~Progress();

  void advance(size_t done, size_t total);
};

}  // namespace offramp

#pragma once

#include <cstddef>
#include <string_view>

namespace offramp {

/// While it lives, a task that has taken more than a moment has a line on standard error, if that is a terminal. Of
/// several, the innermost is shown after the others.
class Progress {
 public:
  /// `task` is such as "compiling 3 regions for qnn".
  explicit Progress(std::string_view task);
  Progress(const Progress&) = delete;
  ~Progress();

  void advance(size_t done, size_t total);

 private:
  const bool shown_;
};

/// Writes whole lines to standard error. The line of progress makes way, and comes back below them.
void write_above_progress(std::string_view lines);

}  // namespace offramp

#pragma once

#include <cstdint>

namespace offramp::cpu {

/// The work, in copied floats, after which a kernel lets its run be stopped: a few milliseconds.
constexpr int64_t kWorkBetweenStops = int64_t{1} << 22;

/// For a loop whose length a model chooses, within one task or outside any. It calls `stop_if_asked` now and then.
class Pace {
 public:
  /// Counts about this many copied floats.
  void add(int64_t work) {
    left_ -= work;
    if (left_ < 0) pause();
  }

 private:
  void pause();

  int64_t left_ = kWorkBetweenStops;
};

}  // namespace offramp::cpu

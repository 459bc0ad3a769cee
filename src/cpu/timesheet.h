#pragma once

#include <chrono>
#include <utility>
#include <vector>

namespace offramp::cpu {

/// While it lives, it notes when the threads of a pool work for the thread that made it. Of several, the latest does.
class Timesheet {
 public:
  using Clock = std::chrono::steady_clock;
  /// From when a thread joined a job until it found no more tasks. One that came too late for any has no shift.
  struct Shift {
    int worker = 0;
    Clock::time_point start;
    Clock::time_point end;
  };

  Timesheet() : outer_(std::exchange(current_, this)) {}
  Timesheet(const Timesheet&) = delete;
  ~Timesheet() { current_ = outer_; }

  /// This thread's, or null.
  static Timesheet* current() { return current_; }

  /// The caller's own work is not among them.
  std::vector<Shift> shifts;

 private:
  static inline thread_local Timesheet* current_ = nullptr;
  Timesheet* const outer_;
};

}  // namespace offramp::cpu

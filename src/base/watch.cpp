#include "base/watch.h"

#include <chrono>
#include <ctime>

#include <fmt/core.h>

namespace offramp {
namespace {

constexpr double kSecondsBetweenAsking = 0.1;

double seconds_by(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

/// Several times cheaper than the exact clock, which it trails by some milliseconds. So no run is stopped too early.
double coarse_seconds() { return seconds_by(CLOCK_MONOTONIC_COARSE); }

}  // namespace

Watch::Watch(const std::atomic<bool>* cancel, double timeout, const std::function<bool()>& interrupted)
    : cancel_(cancel),
      timeout_(timeout),
      interrupted_(interrupted),
      start_(timeout > 0 ? seconds_by(CLOCK_MONOTONIC) : coarse_seconds()),
      asked_at_(start_) {}

bool Watch::should_stop() {
  if (was_interrupted_.load(std::memory_order_relaxed) || (cancel_ && cancel_->load(std::memory_order_relaxed))) {
    return true;
  }
  if (timeout_ > 0 && coarse_seconds() - start_ > timeout_) return true;
  if (!interrupted_ || std::this_thread::get_id() != caller_) return false;
  if (coarse_seconds() - asked_at_ < kSecondsBetweenAsking) return false;
  was_interrupted_ = interrupted_();
  asked_at_ = coarse_seconds();
  return was_interrupted_;
}

void Watch::stop() const {
  if (was_interrupted_) throw Stopped(ErrorCode::limit, "the call was interrupted");
  const bool is_late = timeout_ > 0 && coarse_seconds() - start_ > timeout_;
  throw Stopped(ErrorCode::limit,
                is_late ? fmt::format("the run has passed its timeout of {} s", timeout_) : "the run was cancelled");
}

std::unique_lock<std::timed_mutex> lock_unless_stopped(std::timed_mutex& mutex) {
  std::unique_lock lock(mutex, std::try_to_lock);
  // ThreadSanitizer does not see a lock that is taken by the steady clock.
  while (!lock && !lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(5)))
    stop_if_asked();
  return lock;
}

}  // namespace offramp

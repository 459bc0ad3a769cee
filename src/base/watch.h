#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

#include "offramp/error.h"

namespace offramp {

/// Ends a call for a reason that lies with the caller. It is no Error until it leaves the Session, so that no step is
/// blamed for it, and no fallback or variant is tried.
class Stopped : public std::runtime_error {
 public:
  Stopped(ErrorCode code, const std::string& message) : std::runtime_error(message), code(code) {}

  ErrorCode code;
};

/// What may end one call to a Session early: its flag, its timeout, or the application's word.
class Watch {
 public:
  /// Any of the three may be absent. `interrupted` is asked only on the thread that makes the Watch.
  Watch(const std::atomic<bool>* cancel, double timeout, const std::function<bool()>& interrupted);

  /// While one lives, `stop_if_asked` on this thread consults `watch`, which may be null.
  class Scope {
   public:
    explicit Scope(Watch* watch) : outer_(current_) { current_ = watch; }
    Scope(const Scope&) = delete;
    ~Scope() { current_ = outer_; }

   private:
    Watch* const outer_;
  };

  static Watch* current() { return current_; }

  /// Whether nothing could ever stop the call.
  bool is_idle() const { return !cancel_ && timeout_ == 0 && !interrupted_; }
  bool should_stop();
  [[noreturn]] void stop() const;

 private:
  static inline thread_local Watch* current_ = nullptr;

  const std::atomic<bool>* const cancel_;
  const double timeout_;
  const std::function<bool()>& interrupted_;
  const std::thread::id caller_ = std::this_thread::get_id();
  const double start_;
  double asked_at_;
  std::atomic<bool> was_interrupted_{false};
};

/// Throws Stopped where the call is to end. It takes a few nanoseconds. Any work whose length a model chooses calls it
/// every few milliseconds; the thread pool does before each task, and the runtime before each step.
inline void stop_if_asked() {
  if (Watch* watch = Watch::current(); watch && watch->should_stop()) watch->stop();
}

/// Waits for a lock that another caller may hold for long, unless this call is to end first.
std::unique_lock<std::timed_mutex> lock_unless_stopped(std::timed_mutex& mutex);

}  // namespace offramp

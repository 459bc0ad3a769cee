#pragma once

#include <new>

#include "base/budget.h"
#include "base/error.h"
#include "base/ration.h"
#include "base/watch.h"
#include "offramp/session.h"

namespace offramp {

/// Made beforehand, since throwing a copy needs no memory.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
inline const Error kOutOfMemory(ErrorCode::limit, "out of memory");

/// Turns what the standard library throws, where the system lacks something, into an Error.
template <class Action>
auto throwing_only_errors(const Action& action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    throw Error(kOutOfMemory);
  } catch (const std::length_error&) {
    throw Error(kOutOfMemory);
  } catch (const std::filesystem::filesystem_error& error) {
    throw Error(ErrorCode::io, error.what());
  } catch (const std::system_error& error) {
    throw Error(ErrorCode::limit, error.what());
  }
}

/// Holds each call of one Session to its memory limit, and lets the caller stop it.
class Supervisor {
 public:
  explicit Supervisor(const SessionOptions& options)
      : budget_(std::make_shared<Budget>(options.memory_limit)), interrupted_(options.interrupted) {}

  template <class Action>
  auto call(const Action& action, const RunOptions& options = {}) const {
    return throwing_only_errors([&] {
      if (!(options.timeout >= 0)) {
        fail(ErrorCode::invalid_input, "the timeout is {}; expected seconds above zero", options.timeout);
      }
      Watch watch(options.cancel, options.timeout, interrupted_);
      const Watch::Scope watched(watch.is_idle() ? nullptr : &watch);
      const Budget::Scope charged(budget_);
      const Ration ration;
      try {
        return action();
      } catch (const Stopped& stopped) {
        throw Error(stopped.code, stopped.what());
      }
    });
  }

 private:
  std::shared_ptr<Budget> budget_;
  std::function<bool()> interrupted_;
};

/// Calls `action` with a new Supervisor, under that.
template <class Action>
auto supervise(const SessionOptions& options, const Action& action) {
  const Supervisor supervisor = throwing_only_errors([&] { return Supervisor(options); });
  return supervisor.call([&] { return action(supervisor); });
}

}  // namespace offramp

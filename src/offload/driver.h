#pragma once

#include <optional>

#include "offload/call.h"
#include "offload/flat_graph.h"

namespace offramp::offload {

/// A bundle that a driver has compiled or loaded.
struct BundleHandle {
  std::string key;
  /// The delegate's own, in the delegate's process.
  void* pointer = nullptr;
  /// Which of the driver's successive processes holds it.
  int life = 0;
  /// The graph that has crashed or hung that process, if one has.
  std::optional<size_t> culprit{};
};

/// One call of a function of offramp_delegate, with those of these arguments that it takes.
struct DriverTask {
  enum Kind { open, check, compile, load, save, run, release, close };

  Kind kind;
  /// Filled in by `compile` and `load`.
  BundleHandle* handle = nullptr;
  const FlatGraph* graph = nullptr;
  offramp_bundle bundle{};
  std::string_view saved{};
  size_t graph_index = 0;
  delegate::Buffers inputs{};
  delegate::Buffers outputs{};
};

/// A delegate, wherever it runs. It gets one call at a time.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Throws as `DelegateCall::check` does, and in `open` as `find_delegate` does. `release` and `close` never throw.
  virtual void perform(const DriverTask& task, DelegateCall& call) = 0;

  // Device says what these mean.
  virtual bool has_lost(const BundleHandle&, size_t /*graph*/) { return false; }
  virtual std::optional<std::string> crash_in_run(const std::string& /*key*/, size_t /*graph*/) { return {}; }
  virtual bool has_given_up() const { return false; }
};

/// A delegate in this process.
class LocalDriver final : public Driver {
 public:
  explicit LocalDriver(Spec spec) : spec_(std::move(spec)) {}

  void perform(const DriverTask& task, DelegateCall& call) override;

 private:
  void open(DelegateCall& call);
  int32_t invoke(const DriverTask& task, DelegateCall& call);

  const Spec spec_;
  const offramp_delegate* table_ = nullptr;
  void* device_ = nullptr;
};

}  // namespace offramp::offload

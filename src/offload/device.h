#pragma once

#include <mutex>

#include "offload/driver.h"

namespace offramp::offload {

class Device;

/// Graphs that are compiled together. It points into them.
class Bundle {
 public:
  Bundle(const Device& device, const std::vector<const delegate::Graph*>& graphs);

  const std::string& key() const { return key_; }
  offramp_bundle flat() const { return {key_.c_str(), pointers_.size(), pointers_.data()}; }

 private:
  std::deque<FlatGraph> graphs_;
  std::vector<const offramp_graph*> pointers_;
  std::string key_;
};

/// A delegate's open device. Any thread may call it. What the delegate fails at throws `device`, with its reason.
class Device : public std::enable_shared_from_this<Device> {
 public:
  /// A bundle on the device, which it keeps open.
  using Compiled = std::shared_ptr<BundleHandle>;

  /// Throws `invalid_input` for a wrong name or option. Where it throws, `opening` has the name, if that is known.
  Device(std::unique_ptr<Driver> driver, const Spec& spec, DelegateCall& opening);
  Device(const Device&) = delete;
  ~Device();

  const std::string& name() const { return name_; }
  const delegate::Traits& traits() const { return traits_; }
  bool can_save() const { return can_save_; }
  /// Adds all that compiling depends on, besides the graphs.
  void add_to(Digest& digest) const;
  /// The same in words, which start with the delegate's name and " on ".
  std::string origin() const;

  void check(const FlatGraph& graph);
  Compiled compile(const Bundle& bundle, DelegateCall& call);
  Compiled load(const Bundle& bundle, std::string_view saved, DelegateCall& call);
  std::string save(const Compiled& compiled);
  void run(const Compiled& compiled, size_t graph, delegate::Buffers inputs, delegate::Buffers outputs,
           std::vector<Event>* events);

  // These three concern an isolated driver.

  /// Whether this graph has gone with the driver's process, through no fault of its own. It can be compiled again.
  bool has_lost(const Compiled& compiled, size_t graph);
  /// The reason, if running this graph is known to crash or hang the driver.
  std::optional<std::string> crash_in_run(const Bundle& bundle, size_t graph);
  /// Whether it has crashed or hung so much that it checks and compiles nothing more.
  bool has_given_up();

 private:
  struct Held;

  /// In its turn.
  void perform(const DriverTask& task, DelegateCall& call);
  /// Releases or closes, even if the caller has asked to stop.
  void clean_up(const DriverTask& task);
  Compiled create(DriverTask::Kind kind, const Bundle& bundle, std::string_view saved, DelegateCall& call);

  const std::unique_ptr<Driver> driver_;
  std::string name_;
  bool can_save_ = false;
  /// Those that the identity does not stand for.
  std::map<std::string, std::string> keyed_options_;
  delegate::Traits traits_;
  std::timed_mutex mutex_;
};

}  // namespace offramp::offload

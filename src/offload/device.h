#pragma once

#include <mutex>

#include "offload/call.h"
#include "offload/flat_graph.h"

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
  using Compiled = std::shared_ptr<void>;

  /// Throws `invalid_input` for a wrong option.
  Device(const offramp_delegate& table, Spec spec);
  Device(const Device&) = delete;
  ~Device();

  const delegate::Traits& traits() const { return traits_; }
  bool can_save() const { return table_.save && table_.load; }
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

 private:
  /// Calls one of the table's functions, in its turn.
  template <class Function, class... Arguments>
  void invoke(Function function, DelegateCall& call, Arguments... arguments);
  Compiled own(void* compiled);

  const offramp_delegate& table_;
  const Spec spec_;
  /// Those that the identity does not stand for.
  std::map<std::string, std::string> keyed_options_;
  delegate::Traits traits_;
  void* handle_ = nullptr;
  std::mutex mutex_;
};

}  // namespace offramp::offload

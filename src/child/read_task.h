#pragma once

#include <list>

#include "offload/driver.h"
#include "offload/isolation/channel.h"

namespace offramp::offload::isolation {

/// A task, and all that it points to but weights and tensors, which stay in the shared memory.
class ReceivedTask {
 public:
  explicit ReceivedTask(Reader reader);
  ReceivedTask(const ReceivedTask&) = delete;

  const DriverTask& task() const { return task_; }
  bool wants_events() const { return wants_events_; }
  /// In `open`.
  const Spec& spec() const { return spec_; }

 private:
  const FlatGraph& add_graph(Reader& reader);

  DriverTask task_{};
  bool wants_events_ = false;
  Spec spec_;
  BundleHandle handle_;
  // Lists, since an empty deque would cost each run an allocation.
  std::list<delegate::Graph> graphs_;
  std::list<FlatGraph> flat_graphs_;
  std::vector<const offramp_graph*> bundled_;
  std::vector<offramp_buffer> inputs_;
  std::vector<offramp_buffer> outputs_;
};

}  // namespace offramp::offload::isolation

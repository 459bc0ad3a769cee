#pragma once

#include "offload/device_graph.h"
#include "offramp/session.h"

namespace offramp::offload {

using Tracer = std::function<void(const DeviceEvent&)>;

/// The units that a region is made of.
struct Members {
  /// Null unless the placement was asked to keep them.
  std::shared_ptr<const Units> units;
  /// Ascending.
  std::vector<size_t> places;
};

/// Units that a device runs as one step. Any thread may run it.
class Region {
 public:
  /// `nodes` has an entry for each unit, whose name is `prefix` and then that of its first step.
  Region(int delegate, std::vector<NodeInfo> nodes, const std::string& prefix, const Description& description,
         CompiledGraph compiled, Members members, Tracer tracer);

  /// Its delegate's place in the order of preference.
  int delegate() const { return delegate_; }
  const std::vector<NodeInfo>& nodes() const { return nodes_; }
  const Members& members() const { return members_; }
  const DeviceGraph& graph() const { return graph_; }
  const CompiledGraph& compiled() const { return graph_.compiled; }
  size_t scratch_bytes() const { return graph_.scratch_bytes(); }
  /// Stands for its nodes, and is the same in any placement that groups them so.
  const std::string& signature() const { return signature_; }

  /// Adds the driver's events to `events`, unless that is null. Throws `device` where the device fails.
  void run(const cpu::Call& call, std::vector<DeviceEvent>* events) const;
  /// The same, but gives an element of the inputs that the device's floats cannot hold in place of running. That is
  /// no failure.
  std::optional<float> run_unless_misfit(const cpu::Call& call, std::vector<DeviceEvent>* events) const;
  /// The reason, once it has failed.
  std::optional<std::string> failure() const;

 private:
  void note_failure(const std::string& reason) const;

  const int delegate_;
  const std::vector<NodeInfo> nodes_;
  /// For each node of the device's graph, the one of `nodes_` that it is a part of, or null.
  std::vector<const NodeInfo*> owners_;
  std::string signature_;
  const Members members_;
  const DeviceGraph graph_;
  const Tracer tracer_;
  mutable std::mutex mutex_;
  mutable std::optional<std::string> failure_;
};

/// Stands between a run and its regions.
class Watcher {
 public:
  /// In place of `Region::run`.
  virtual void run(const Region& region, const cpu::Call& call, std::vector<DeviceEvent>* events) = 0;

 protected:
  ~Watcher() = default;
};

using Regions = std::vector<std::shared_ptr<const Region>>;

}  // namespace offramp::offload

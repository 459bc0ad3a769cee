#pragma once

#include "cpu/kernel.h"
#include "offload/describe.h"
#include "offramp/session.h"

namespace offramp::offload {

using Tracer = std::function<void(const DeviceEvent&)>;

/// One graph of a bundle on a device.
struct CompiledGraph {
  std::shared_ptr<Device> device;
  std::string key;
  Device::Compiled bundle;
  size_t index = 0;
  /// Whether it was loaded, from the cache or from an .ofr file.
  bool cached = false;
  /// Whether the driver keeps files of its own, without which what it saves is of no use.
  bool needs_folder = false;
};

/// Units that a device runs as one step. Any thread may run it.
class Region {
 public:
  /// `nodes` has an entry for each unit, whose name is `prefix` and then that of its first step.
  Region(int delegate, std::vector<NodeInfo> nodes, const std::string& prefix, const Description& description,
         CompiledGraph compiled, Tracer tracer);

  /// Its delegate's place in the order of preference.
  int delegate() const { return delegate_; }
  const std::vector<NodeInfo>& nodes() const { return nodes_; }
  const CompiledGraph& compiled() const { return compiled_; }
  size_t scratch_bytes() const;

  /// Adds the driver's events to `events`, unless that is null. Throws `device` where the device fails.
  void run(const cpu::Call& call, std::vector<DeviceEvent>* events) const;
  /// The reason, once it has failed.
  std::optional<std::string> failure() const;

 private:
  void run_on_device(const cpu::Call& call, std::vector<Event>* events) const;

  const int delegate_;
  const std::vector<NodeInfo> nodes_;
  /// For each node of the device's graph, the one of `nodes_` that it is a part of, or null.
  std::vector<const NodeInfo*> owners_;
  const std::vector<Edge> inputs_;
  const std::vector<Edge> outputs_;
  const CompiledGraph compiled_;
  const Tracer tracer_;
  mutable std::mutex mutex_;
  mutable std::optional<std::string> failure_;
};

using Regions = std::vector<std::shared_ptr<const Region>>;

}  // namespace offramp::offload

#pragma once

#include "cpu/kernel.h"
#include "offload/describe.h"

namespace offramp::offload {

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

/// A compiled graph, and the way to it from the CPU's tensors and back.
struct DeviceGraph {
  std::vector<Edge> inputs;
  std::vector<Edge> outputs;
  CompiledGraph compiled;

  size_t scratch_bytes() const;
  /// An element of these inputs that the device's floats cannot hold, if there is one.
  std::optional<float> find_misfit(const void* const* tensors) const;
  /// Throws `device` where the device fails.
  void run(const cpu::Call& call, std::vector<Event>* events = nullptr) const;
};

}  // namespace offramp::offload

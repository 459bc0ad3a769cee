#pragma once

#include "runtime/executor.h"
#include "runtime/machine.h"

// Some units of a program, run apart from the rest.

namespace offramp::checks {

using Tensors = std::map<TensorId, Tensor>;
using Places = std::vector<size_t>;

/// Views of the tensors at a region's edges.
Tensors views_of(const offload::Units& units, const std::vector<offload::Edge>& edges, const void* const* addresses);
void copy_to(const Tensors& tensors, const std::vector<offload::Edge>& edges, void* const* addresses);

class CpuPiece {
 public:
  /// With `in_halves`, its constants, inputs and results are rounded to 16 bits where they fit.
  CpuPiece(const offload::Units& units, const Places& members, Machine& machine, bool in_halves = false);

  const Program& program() const { return executor_->executable().program; }
  /// For those of its program.
  const std::vector<TensorId>& inputs() const { return inputs_; }
  const std::vector<TensorId>& outputs() const { return outputs_; }

  /// Zeros stand in for an input that is not known, as where a device's form of the units has no use for it.
  std::vector<Tensor> arguments(const Tensors& known) const;
  Tensors run(const Tensors& known);
  /// For running it again and again, with nothing allocated.
  std::function<void()> repeatable(const Tensors& known);

 private:
  const bool in_halves_;
  std::vector<TensorId> inputs_;
  std::vector<TensorId> outputs_;
  std::optional<Executor> executor_;
};

/// A graph on a device, with memory for its results.
class DeviceCall {
 public:
  /// `known` has each of its inputs. `graph` must outlive it.
  DeviceCall(const offload::Units& units, const offload::DeviceGraph& graph, const Tensors& known);

  /// Whether the device's floats can hold the inputs.
  bool fits() const { return !graph_.find_misfit(sources_.data()); }
  /// Throws `device` where the device fails.
  const Tensors& run();

 private:
  const offload::DeviceGraph& graph_;
  std::vector<Tensor> inputs_;
  Tensors outputs_;
  std::vector<const void*> sources_;
  std::vector<void*> targets_;
  std::shared_ptr<std::byte> scratch_;
};

/// A graph for each group of units, or nothing for one that the device cannot compile. Nothing is cached.
std::vector<std::optional<offload::DeviceGraph>> compile_pieces(const std::shared_ptr<offload::Device>& device,
                                                                const offload::Units& units,
                                                                const std::vector<Places>& groups);

}  // namespace offramp::checks

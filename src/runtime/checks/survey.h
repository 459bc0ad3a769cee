#pragma once

#include "offramp/diff.h"
#include "runtime/checks/accuracy.h"
#include "runtime/checks/pieces.h"

namespace offramp::checks {

/// The largest error of `found`, each of which `expected` has too.
double largest_distance(const Tensors& found, const Tensors& expected, const Standard& standard);

struct Finding {
  NodeDiff node;
  /// The run of the region's units that shows what is wrong with it.
  size_t begin;
  size_t end;
  /// Whether the device failed to run it, which may pass.
  bool failed = false;

  bool is_bad() const { return node.verdict != NodeDiff::Verdict::ok; }
};

/// Finds out why a region's answer differs from the CPU's. Each unit is compiled for the device as a graph of its own.
/// On the CPU's inputs, that shows what the unit itself gets wrong; fed by one another, they show what rounding adds up
/// to.
class Survey {
 public:
  /// All must outlive it. Unless `keeps_all`, it holds only a few units and their tensors at a time, where it can.
  Survey(const offload::Region& region, const Standard& standard, Machine& machine, bool keeps_all = false);

  /// One for each unit. `error` is that of the region itself on these inputs.
  std::vector<Finding> examine(const Tensors& inputs, double error);
  /// After `examine`, with `keeps_all`: sets each accumulated error, for a region that the steps before it have given
  /// these inputs.
  void accumulate(const Tensors& inputs, std::vector<Finding>& findings);
  /// Likewise: the CPU's value of each tensor.
  const Tensors& reference() const { return reference_; }

 private:
  struct Chain {
    Tensors values;
    /// Of the region's results.
    double error = 0;
    /// The largest error of the region itself that this accounts for.
    double explains = 0;
    bool settled_ties = false;
  };

  /// Compiles these units for both sides, in place of any others.
  void load(size_t begin, size_t end);
  /// Nothing where the device cannot be given the unit, or these inputs.
  std::optional<DeviceCall> call_for(size_t place, const Tensors& known);
  Finding examine_alone(size_t place, std::set<TensorId>& lost);
  void add_ranges(size_t place, NodeDiff& node) const;
  /// These two give "" where there is none.
  std::string find_mistake(size_t place, const Tensors& found);
  std::string find_overflow(size_t place, const NodeDiff& node, bool is_right, const std::set<TensorId>& lost) const;

  /// Looks for the cause of an error that no unit shows alone.
  void trace(const Tensors& inputs, double error, std::vector<Finding>& findings);
  /// Runs the units one after another, on the device but for those that are `on_cpu`. With `settles_ties`, a few close
  /// decisions that have gone the other way are put right.
  Chain run_chain(const Tensors& inputs, const std::vector<bool>& on_cpu, bool settles_ties);
  Tensors run_unit(size_t place, const Tensors& known, bool on_cpu);
  bool is_close_call(size_t place, const Tensors& known, const Tensors& results) const;

  bool blame_combinations(const Chain& chain, std::vector<Finding>& findings) const;
  void blame_rounding(const Tensors& inputs, double error, double target, std::vector<Finding>& findings);

  const offload::Region& region_;
  const offload::Units& units_;
  const Places& members_;
  const Standard& standard_;
  Machine& machine_;
  const bool keeps_all_;
  /// These two are by the units' places in the region.
  std::map<size_t, CpuPiece> on_cpu_;
  std::map<size_t, std::optional<offload::DeviceGraph>> on_device_;
  Tensors reference_;
  /// Whether the region itself has given the right answer.
  bool seems_right_ = false;
};

}  // namespace offramp::checks

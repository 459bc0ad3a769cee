#pragma once

#include "offload/place.h"
#include "runtime/checks/records.h"
#include "runtime/executor.h"
#include "runtime/machine.h"

namespace offramp {

/// Runs one program, on the CPU or placed on the delegates. Devices need static shapes, so there is a placement for
/// each of the latest sets of input shapes. One is replaced when a region of it fails to run, or fails a check. Any
/// thread may call it.
class Placements {
 public:
  /// Both must outlive it.
  Placements(std::string entry, const Program& program, Machine& machine);

  /// Places those whose shapes are fixed, together. Otherwise each would be placed on its first run.
  static void place_fixed(const std::vector<Placements*>& entries, Machine& machine);

  /// `inputs` are as `Executor::run` takes them.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const RunControl& control = {});
  Explanation profile(const std::vector<Tensor>& inputs, const RunControl& control = {});
  Explanation explain() const;
  /// Whether a run that has failed can start again with no trace in its answer.
  bool can_repeat() const;
  /// As `Executor::shed`, and it drops the older placements too.
  bool shed(Shedding shedding);

 private:
  using Shapes = std::vector<Ints>;
  /// What a placement is made from.
  struct Grounds {
    Shapes shapes{};
    /// Those of the verdict, and those that only this Session has met.
    offload::Faults faults{};
    checks::Verdict verdict{};
    std::vector<Measurement> measurements{};
  };
  struct Placed {
    Placed(Grounds grounds, offload::Placement placement, Placements& owner);

    Explanation explain(const StepCosts* costs = nullptr) const;

    const Grounds grounds;
    /// Its program has gone to the executor.
    offload::Placement placement;
    Executor executor;
    std::optional<checks::Verifier> verifier;
  };

  /// Calls `action` with the placement for these inputs, and again with another while that gives nothing or a region
  /// fails.
  template <class Action>
  auto with_placement(const std::vector<Tensor>& inputs, const Action& action);
  /// Nothing where the placement has failed a check.
  std::optional<std::vector<Tensor>> run_checked(Placed& placed, const std::vector<Tensor>& inputs, RunControl control,
                                                 bool checks_all);
  Grounds recall(const Shapes& shapes);
  /// Measures, where that is asked for.
  offload::Request request_for(Grounds& grounds, offload::Placer& placer);
  std::shared_ptr<Placed> find(const Shapes& shapes);
  /// In place of `failed`, which may be null, unless another thread has meanwhile made one.
  std::shared_ptr<Placed> place(const Shapes& shapes, const Placed* failed);
  void keep(const std::shared_ptr<Placed>& placed);

  const std::string entry_;
  const Program& program_;
  Machine& machine_;
  checks::Records records_;
  std::atomic<int64_t> runs_ = 0;
  RandomStreams streams_;
  /// For all shapes, where there is no delegate to use.
  std::optional<Placed> on_cpu_;
  /// Held while placing, so that threads with the same new shapes compile once.
  std::timed_mutex placing_;
  mutable std::mutex mutex_;
  /// The latest first.
  std::list<std::shared_ptr<Placed>> kept_;
};

}  // namespace offramp

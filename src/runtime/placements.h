#pragma once

#include "offload/place.h"
#include "runtime/executor.h"
#include "runtime/machine.h"

namespace offramp {

/// Runs one program, on the CPU or placed on the delegates. Devices need static shapes, so there is a placement for
/// each of the latest sets of input shapes. One is replaced when a region of it fails. Any thread may call it.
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

 private:
  using Shapes = std::vector<Ints>;
  struct Placed {
    Placed(Shapes shapes, offload::Faults faults, offload::Placement placement, Placements& owner);

    const Shapes shapes;
    const offload::Faults faults;
    /// Its program has gone to the executor.
    offload::Placement placement;
    Executor executor;
  };

  template <class Action>
  auto with_placement(const std::vector<Tensor>& inputs, const Action& action);
  offload::Request request_for(const Shapes& shapes, offload::Faults faults) const;
  std::shared_ptr<Placed> find(const Shapes& shapes);
  /// Unless another thread has meanwhile made one that is not `failed`.
  std::shared_ptr<Placed> place(const Shapes& shapes, const Placed* failed, const offload::Faults& faults);
  void keep(const std::shared_ptr<Placed>& placed);

  const std::string entry_;
  const Program& program_;
  Machine& machine_;
  RandomStreams streams_;
  /// For all shapes, where there is no delegate to use.
  std::optional<Placed> on_cpu_;
  /// Held while placing, so that threads with the same new shapes compile once.
  std::mutex placing_;
  mutable std::mutex mutex_;
  /// The latest first.
  std::list<std::shared_ptr<Placed>> kept_;
};

}  // namespace offramp

#include "runtime/placements.h"

#include "offload/specialise.h"
#include "runtime/explain.h"

namespace offramp {
namespace {

constexpr size_t kKeptPlacements = 8;

}  // namespace

Placements::Placed::Placed(Shapes shapes, offload::Faults faults, offload::Placement placement, Placements& owner)
    : shapes(std::move(shapes)),
      faults(std::move(faults)),
      placement(std::move(placement)),
      executor(std::move(this->placement.program), owner.machine_.kernels, owner.machine_.pool,
               {this->placement.regions, owner.machine_.weights.get(), &owner.streams_}) {}

Placements::Placements(std::string entry, const Program& program, Machine& machine)
    : entry_(std::move(entry)), program_(program), machine_(machine) {
  const std::string reason = machine.delegates ? machine.delegates->absence() : "";
  if (machine.delegates && reason.empty()) return;
  on_cpu_.emplace(Shapes(), offload::Faults(), offload::Placement{.program = program, .other_reason = reason}, *this);
}

offload::Request Placements::request_for(const Shapes& shapes, offload::Faults faults) const {
  return {entry_, offload::specialise(program_, shapes), std::move(faults)};
}

void Placements::place_fixed(const std::vector<Placements*>& entries, Machine& machine) {
  std::vector<Placements*> fixed;
  std::vector<offload::Request> requests;
  for (Placements* entry : entries) {
    const std::optional<Shapes> shapes = fixed_shapes(entry->program_);
    if (entry->on_cpu_ || !shapes) continue;
    fixed.push_back(entry);
    requests.push_back(entry->request_for(*shapes, {}));
  }
  if (fixed.empty()) return;
  std::vector<offload::Placement> placements = offload::place(*machine.delegates, requests);
  for (size_t i = 0; i < fixed.size(); ++i) {
    const Shapes shapes = *fixed_shapes(fixed[i]->program_);
    fixed[i]->keep(std::make_shared<Placed>(shapes, offload::Faults(), std::move(placements[i]), *fixed[i]));
  }
}

std::shared_ptr<Placements::Placed> Placements::find(const Shapes& shapes) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(kept_, shapes, &Placed::shapes);
  if (found == kept_.end()) return nullptr;
  kept_.splice(kept_.begin(), kept_, found);
  return kept_.front();
}

void Placements::keep(const std::shared_ptr<Placed>& placed) {
  const std::lock_guard lock(mutex_);
  kept_.remove_if([&](const auto& other) { return other->shapes == placed->shapes; });
  kept_.push_front(placed);
  if (kept_.size() > kKeptPlacements) kept_.pop_back();
}

std::shared_ptr<Placements::Placed> Placements::place(const Shapes& shapes, const Placed* failed,
                                                      const offload::Faults& faults) {
  const std::lock_guard lock(placing_);
  if (auto placed = find(shapes); placed && placed.get() != failed) return placed;
  std::vector<offload::Placement> placements = offload::place(*machine_.delegates, {request_for(shapes, faults)});
  auto placed = std::make_shared<Placed>(shapes, faults, std::move(placements.front()), *this);
  keep(placed);
  return placed;
}

template <class Action>
auto Placements::with_placement(const std::vector<Tensor>& inputs, const Action& action) {
  if (on_cpu_) return action(*on_cpu_);
  Shapes shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), &Tensor::shape);
  std::shared_ptr<Placed> placed = find(shapes);
  if (!placed) placed = place(shapes, nullptr, {});
  while (true) {
    try {
      return action(*placed);
    } catch (const Error& error) {
      // A run changes nothing until it ends, so it can start again.
      offload::Faults faults = placed->faults;
      if (error.code() != ErrorCode::device) throw;
      if (!offload::add_failures(*machine_.delegates, placed->placement.regions, faults)) throw;
      placed = place(shapes, placed.get(), faults);
    }
  }
}

std::vector<Tensor> Placements::run(const std::vector<Tensor>& inputs, const RunControl& control) {
  return with_placement(inputs, [&](Placed& placed) { return placed.executor.run(inputs, control); });
}

Explanation Placements::profile(const std::vector<Tensor>& inputs, const RunControl& control) {
  return with_placement(inputs, [&](Placed& placed) {
    StepCosts costs;
    placed.executor.run(inputs, control);
    placed.executor.run(inputs, control, &costs);
    return explain_steps(placed.executor.executable(), placed.placement, &costs);
  });
}

Explanation Placements::explain() const {
  if (on_cpu_) return explain_steps(on_cpu_->executor.executable(), on_cpu_->placement);
  const std::lock_guard lock(mutex_);
  if (!kept_.empty()) return explain_steps(kept_.front()->executor.executable(), kept_.front()->placement);
  return explain_steps(Executable(program_, machine_.kernels, machine_.pool),
                       {.other_reason = "the model has dynamic shapes, so it is placed when it is run"});
}

}  // namespace offramp

#include "runtime/placements.h"

#include "offload/specialise.h"
#include "runtime/explain.h"

namespace offramp {
namespace {

constexpr size_t kKeptPlacements = 8;

bool draws_at_random(const Program& program) {
  return any_step(program, [](const Program&, const Step& step) { return is_one_of<ops::Random>(step.op); });
}

}  // namespace

Placements::Placed::Placed(Grounds grounds, offload::Placement placement, Placements& owner)
    : grounds(std::move(grounds)),
      placement(std::move(placement)),
      executor(std::move(this->placement.program), owner.machine_.kernels, owner.machine_.pool,
               {this->placement.regions, owner.machine_.weights.get(), &owner.streams_}) {
  if (owner.machine_.policy.verifies) verifier.emplace(this->placement.regions, this->grounds.verdict, owner.machine_);
}

Explanation Placements::Placed::explain(const StepCosts* costs) const {
  Explanation explanation = explain_steps(executor.executable(), placement, costs);
  explanation.measurements = grounds.measurements;
  if (!verifier) return explanation;
  std::map<std::string, std::optional<double>> errors;
  for (const auto& region : placement.regions) errors[region->nodes().front().name] = verifier->error_of(*region);
  for (RegionInfo& region : explanation.regions) region.error = errors[region.nodes.front()];
  return explanation;
}

Placements::Placements(std::string entry, const Program& program, Machine& machine)
    : entry_(std::move(entry)), program_(program), machine_(machine), records_(program, machine) {
  const std::string reason = machine.delegates ? machine.delegates->absence() : "";
  if (machine.delegates && reason.empty()) return;
  on_cpu_.emplace(Grounds(), offload::Placement{.program = program, .other_reason = reason}, *this);
}

Placements::Grounds Placements::recall(const Shapes& shapes) {
  if (!machine_.policy.verifies) return {shapes};
  const checks::Verdict verdict = records_.read_verdict(shapes);
  return {shapes, verdict.faults, verdict};
}

offload::Request Placements::request_for(Grounds& grounds, offload::Placer& placer) {
  offload::Request request{.entry = entry_,
                           .program = offload::specialise(program_, grounds.shapes),
                           .faults = grounds.faults,
                           .keeps_units = machine_.policy.verifies};
  if (!machine_.policy.measured) return request;
  std::optional<checks::Measured> measured = records_.read_measured(grounds.shapes, grounds.faults);
  if (!measured)
    records_.write(grounds.shapes, grounds.faults, measured.emplace(checks::measure(request, placer, machine_)));
  measured->narrow(request);
  grounds.measurements = std::move(measured->measurements);
  return request;
}

void Placements::place_fixed(const std::vector<Placements*>& entries, Machine& machine) {
  if (!machine.delegates) return;
  offload::Placer placer(*machine.delegates);
  std::vector<std::pair<Placements*, Grounds>> fixed;
  std::vector<offload::Request> requests;
  for (Placements* entry : entries) {
    const std::optional<Shapes> shapes = fixed_shapes(entry->program_);
    if (entry->on_cpu_ || !shapes) continue;
    requests.push_back(entry->request_for(fixed.emplace_back(entry, entry->recall(*shapes)).second, placer));
  }
  if (fixed.empty()) return;
  std::vector<offload::Placement> placements = placer.place(requests);
  for (size_t i = 0; i < fixed.size(); ++i) {
    auto& [entry, grounds] = fixed[i];
    entry->keep(std::make_shared<Placed>(std::move(grounds), std::move(placements[i]), *entry));
  }
}

std::shared_ptr<Placements::Placed> Placements::find(const Shapes& shapes) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(kept_, [&](const auto& placed) { return placed->grounds.shapes == shapes; });
  if (found == kept_.end()) return nullptr;
  kept_.splice(kept_.begin(), kept_, found);
  return kept_.front();
}

void Placements::keep(const std::shared_ptr<Placed>& placed) {
  const std::lock_guard lock(mutex_);
  kept_.remove_if([&](const auto& other) { return other->grounds.shapes == placed->grounds.shapes; });
  kept_.push_front(placed);
  if (kept_.size() > kKeptPlacements) kept_.pop_back();
}

std::shared_ptr<Placements::Placed> Placements::place(const Shapes& shapes, const Placed* failed) {
  const auto lock = lock_unless_stopped(placing_);
  if (auto placed = find(shapes); placed && placed.get() != failed) return placed;
  Grounds grounds = failed ? Grounds{shapes, failed->grounds.faults} : recall(shapes);
  if (failed) offload::add_failures(*machine_.delegates, failed->placement.regions, grounds.faults);
  if (failed && failed->verifier) {
    failed->verifier->add_faults(grounds.faults);
    grounds.verdict = failed->verifier->verdict();
  }
  offload::Placer placer(*machine_.delegates);
  std::vector<offload::Placement> placements = placer.place({request_for(grounds, placer)});
  auto placed = std::make_shared<Placed>(std::move(grounds), std::move(placements.front()), *this);
  keep(placed);
  return placed;
}

template <class Action>
auto Placements::with_placement(const std::vector<Tensor>& inputs, const Action& action) {
  if (on_cpu_) return *action(*on_cpu_);
  Shapes shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), &Tensor::shape);
  std::shared_ptr<Placed> placed = find(shapes);
  // A run changes nothing until it ends, so it can start again.
  for (placed = placed ? placed : place(shapes, nullptr);; placed = place(shapes, placed.get())) {
    try {
      if (auto result = action(*placed)) return std::move(*result);
    } catch (const Error& error) {
      const auto has_failed = [](const auto& region) { return region->failure().has_value(); };
      if (error.code() != ErrorCode::device || std::ranges::none_of(placed->placement.regions, has_failed)) throw;
    }
  }
}

std::optional<std::vector<Tensor>> Placements::run_checked(Placed& placed, const std::vector<Tensor>& inputs,
                                                           RunControl control, bool checks_all) {
  if (!placed.verifier) return placed.executor.run(inputs, control);
  checks::Verifier::Run watcher(*placed.verifier, control, checks_all);
  control.watcher = &watcher;
  std::vector<Tensor> outputs = placed.executor.run(inputs, control);
  if (watcher.finish()) records_.write(placed.grounds.shapes, placed.verifier->verdict());
  if (!watcher.met_faults()) return outputs;
  // These outputs are right already. Starting again checks the regions that take the place of the wrong ones, which has
  // to wait for the next run where it would draw other random numbers.
  if (!draws_at_random(program_)) return std::nullopt;
  place(placed.grounds.shapes, &placed);
  return outputs;
}

std::vector<Tensor> Placements::run(const std::vector<Tensor>& inputs, const RunControl& control) {
  const int every = machine_.policy.verify_every;
  const bool checks_all = every > 0 && ++runs_ % every == 0;
  try {
    return with_placement(inputs, [&](Placed& placed) { return run_checked(placed, inputs, control, checks_all); });
  } catch (...) {
    if (every > 0) --runs_;  // so that the next one makes its check
    throw;
  }
}

Explanation Placements::profile(const std::vector<Tensor>& inputs, const RunControl& control) {
  return with_placement(inputs, [&](Placed& placed) -> std::optional<Explanation> {
    if (!run_checked(placed, inputs, control, false)) return std::nullopt;
    StepCosts costs;
    placed.executor.run(inputs, control, &costs);
    return placed.explain(&costs);
  });
}

Explanation Placements::explain() const {
  if (on_cpu_) return on_cpu_->explain();
  const std::lock_guard lock(mutex_);
  if (!kept_.empty()) return kept_.front()->explain();
  return explain_steps(Executable(program_, machine_.kernels, machine_.pool),
                       {.other_reason = "the model has dynamic shapes, so it is placed when it is run"});
}

bool Placements::can_repeat() const {
  return !any_step(program_, [](const Program&, const Step& step) {
    const auto* random = std::get_if<ops::Random>(&step.op);
    return random && random->seeded;
  });
}

bool Placements::shed(Shedding shedding) {
  if (on_cpu_) return on_cpu_->executor.shed(shedding);
  const std::lock_guard lock(mutex_);
  const bool had_others = kept_.size() > 1;
  if (had_others) kept_.resize(1);
  return (!kept_.empty() && kept_.front()->executor.shed(shedding)) || had_others;
}

}  // namespace offramp

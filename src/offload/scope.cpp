#include "offload/scope.h"

#include "base/error.h"
#include "base/text.h"
#include "base/watch.h"
#include "offload/connections.h"
#include "offload/reason.h"

namespace offramp::offload {
namespace {

/// Copies steps to a new program, each after the constants and the shared steps that it reads.
class Assembler {
 public:
  explicit Assembler(const Units& units) : units_(units), ids_(units.program().tensors().size(), kAbsent) {
    for (const TensorId input : units.program().inputs()) program_.add_input(define(input));
  }

  void add(Step step) {
    for (TensorId& input : step.inputs) input = use(input);
    for (TensorId& output : step.outputs) output = define(output);
    program_.add_step(std::move(step));
  }

  Program finish() {
    for (ProgramOutput output : units_.program().outputs()) {
      output.tensor = use(output.tensor);
      program_.add_output(std::move(output));
    }
    program_.assemble();
    return std::move(program_);
  }

 private:
  TensorId define(TensorId tensor) { return ids_[tensor] = program_.add_tensor(units_.program().tensors()[tensor]); }

  TensorId use(TensorId tensor) {
    if (tensor == kAbsent) return kAbsent;
    if (ids_[tensor] == kAbsent && units_.shared_step(tensor)) add(*units_.shared_step(tensor));
    return ids_[tensor] == kAbsent ? define(tensor) : ids_[tensor];
  }

  const Units& units_;
  std::vector<TensorId> ids_;
  Program program_;
};

}  // namespace

Scope::Scope(const Program& program, std::string prefix, const Request& request, const Delegates& delegates)
    : prefix_(std::move(prefix)),
      request_(request),
      delegates_(delegates),
      shared_units_(std::make_shared<Units>(program)),
      units_(*shared_units_),
      choices_(units_.size()) {
  for (const Step& step : units_.program().steps()) {
    for (size_t i = 0; i < step.bodies.size(); ++i) {
      bodies_[&step].push_back(
          std::make_unique<Scope>(*step.bodies[i], prefix_ + body_prefix(step, i), request, delegates));
    }
  }
}

void Scope::list(std::vector<Scope*>& scopes) {
  scopes.push_back(this);
  for (const auto& [step, bodies] : bodies_) {
    for (const auto& body : bodies) body->list(scopes);
  }
}

void Scope::refuse(size_t unit, const std::string& reason) {
  Choice& choice = choices_[unit];
  choice.reasons.push_back(reason);
  choice.taken = false;
}

std::string Scope::find_bar(size_t unit, int delegate) const {
  const Pairing pairing{prefix_ + units_[unit].step().name, delegate};
  if (!delegates_.all()[delegate].device) return delegates_.all()[delegate].problem;
  if (const auto fault = request_.faults.find(pairing); fault != request_.faults.end()) return fault->second;
  if (request_.only.value_or(delegate) != delegate) return "another delegate is on trial";
  return request_.allowed && !request_.allowed->contains(pairing) ? "there was no time to measure it" : "";
}

int Scope::choose(size_t unit, const Compilers& compilers) {
  Choice& choice = choices_[unit];
  while (!choice.taken && choice.reasons.size() < compilers.size() && units_[unit].obstacle.empty()) {
    const auto delegate = static_cast<int>(choice.reasons.size());
    if (const std::string bar = find_bar(unit, delegate); !bar.empty()) {
      refuse(unit, bar);
      continue;
    }
    try {
      describe(units_, {unit}, compilers[delegate]->support());
      choice.taken = true;
    } catch (const Error& error) {
      refuse(unit, as_reason(error));
    }
  }
  return choice.taken ? static_cast<int>(choice.reasons.size()) : kCpu;
}

/// Refuses the units that no chain within the part links to one that does real work. Says whether there were any.
bool Scope::refuse_light_groups(const Part& part) {
  std::map<size_t, std::vector<size_t>> neighbours;
  for (const size_t unit : part.nodes) {
    neighbours[unit];
    for (const size_t producer : units_.producers()[unit]) {
      if (!neighbours.contains(producer)) continue;
      neighbours[producer].push_back(unit);
      neighbours[unit].push_back(producer);
    }
  }
  std::vector<size_t> reached;
  std::ranges::copy_if(part.nodes, std::back_inserter(reached), [&](size_t unit) { return !units_[unit].light; });
  while (!reached.empty()) {
    const auto entry = neighbours.extract(reached.back());
    reached.pop_back();
    if (entry) reached.insert(reached.end(), entry.mapped().begin(), entry.mapped().end());
  }
  for (const auto& [unit, others] : neighbours) refuse(unit, "its region would only move data");
  return !neighbours.empty();
}

void Scope::divide(const Compilers& compilers, bool keeps_light_regions) {
  for (bool changed = true; changed;) {
    stop_if_asked();
    std::vector<int> devices(units_.size());
    for (size_t unit = 0; unit < devices.size(); ++unit) devices[unit] = choose(unit, compilers);
    parts_ = partition(units_.producers(), devices);
    changed = false;
    for (const Part& part : parts_) changed |= part.device != kCpu && !keeps_light_regions && refuse_light_groups(part);
  }
}

void Scope::add_drafts(int delegate, std::vector<Draft>& drafts) const {
  for (const Part& part : parts_) {
    if (part.device == delegate) drafts.push_back({&units_, part.nodes, request_.entry});
  }
}

void Scope::settle(int delegate, const Draft& draft) {
  std::vector<NodeInfo> nodes;
  nodes.reserve(draft.members.size());
  for (const size_t unit : draft.members) {
    const Step& step = units_[unit].step();
    nodes.push_back({prefix_ + step.name, std::string(op_name(step.op)), units_.sources(unit),
                     delegates_.all()[delegate].name, std::nullopt, units_.flops(unit)});
    list_tensors(nodes.back(), units_, unit, prefix_);
  }
  Step step{units_[draft.members.front()].step().name};
  ops::Opaque op;
  for (const Edge& edge : draft.description.inputs) step.inputs.push_back(edge.tensor);
  for (const Edge& edge : draft.description.outputs) {
    step.outputs.push_back(edge.tensor);
    op.results.push_back(units_.program().tensors()[edge.tensor].type);
  }
  step.op = std::move(op);
  Members members{request_.keeps_units ? shared_units_ : nullptr, draft.members};
  settled_[draft.members.front()] = {std::make_shared<Region>(delegate, std::move(nodes), prefix_, draft.description,
                                                              draft.compiled, std::move(members), delegates_.tracer()),
                                     std::move(step)};
}

std::string Scope::reason(size_t unit) const {
  if (!units_[unit].obstacle.empty()) return units_[unit].obstacle;
  std::vector<std::string> reasons = choices_[unit].reasons;
  for (size_t i = 0; i < reasons.size(); ++i) reasons[i].insert(0, delegates_.all()[i].name + ": ");
  return join(reasons, "; ");
}

void Scope::add_fallbacks(std::vector<std::string>& fallbacks) const {
  if (request_.only) return;
  for (size_t unit = 0; unit < units_.size(); ++unit) {
    if (choices_[unit].taken || units_[unit].light) continue;
    fallbacks.push_back(fmt::format("{}: {}", describe_step(units_[unit].step()), reason(unit)));
  }
}

Program Scope::assemble(Placement& placement) const {
  Assembler assembler(units_);
  for (const Part& part : parts_) {
    if (part.device != kCpu) {
      Settled settled = settled_.at(part.nodes.front());
      std::get<ops::Opaque>(settled.step.op).index = std::ssize(placement.regions);
      placement.regions.push_back(settled.region);
      assembler.add(settled.step);
      continue;
    }
    for (const size_t unit : part.nodes) {
      if (request_.only && units_[unit].obstacle.empty()) {
        placement.refusals[{prefix_ + units_[unit].step().name, *request_.only}] =
            choices_[unit].reasons[*request_.only];
      }
      for (const Step* original : units_[unit].steps) {
        Step step = *original;
        for (size_t i = 0; i < step.bodies.size(); ++i) {
          step.bodies[i] = std::make_shared<Program>(bodies_.at(original)[i]->assemble(placement));
        }
        placement.reasons[prefix_ + step.name] = reason(unit);
        assembler.add(std::move(step));
      }
    }
  }
  return assembler.finish();
}

}  // namespace offramp::offload

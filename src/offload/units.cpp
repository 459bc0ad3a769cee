#include "offload/units.h"

#include <set>

#include "cpu/constants.h"
#include "offload/half_hazards.h"
#include "offload/kinds.h"
#include "program/quantised.h"

namespace offramp::offload {
namespace {

/// Its inputs and outputs, but for parameters.
std::vector<const ProgramTensor*> tensors_of(const Step& step, const Program& program) {
  std::vector<const ProgramTensor*> tensors;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (step.inputs[i] != kAbsent && !is_parameter(step.op, i)) tensors.push_back(&program.tensors()[step.inputs[i]]);
  }
  for (const TensorId output : step.outputs) tensors.push_back(&program.tensors()[output]);
  return tensors;
}

bool has_constant_scale(const Step& step, const Program& program) {
  return std::all_of(step.inputs.begin() + 1, step.inputs.end(),
                     [&](TensorId id) { return static_cast<bool>(program.tensors()[id].constant); });
}

bool is_light(const Step& step, const Program& program) {
  const auto is_counter = [](const ProgramTensor* tensor) {
    return !is_float(tensor->type.dtype) && product(tensor->type.shape) == 1;
  };
  return only_moves(step.op) || is_quantisation(step.op) || is_control_flow(step.op) ||
         is_named(step.op, {"cast", "bitcast", "shape", "range", "check"}) ||
         std::ranges::all_of(tensors_of(step, program), is_counter);
}

std::string find_obstacle(const Step& step, const Program& program) {
  if (is_control_flow(step.op)) return "control flow runs on the CPU, and its bodies are placed on their own";
  if (!is_deterministic(step.op) ||
      is_named(step.op, {"bitcast", "shape", "range", "check", "non_zero", "non_max_suppression"})) {
    return std::string(op_name(step.op)) + " always runs on the CPU";
  }
  for (const ProgramTensor* tensor : tensors_of(step, program)) {
    if (!to_static(tensor->type.shape)) return "its shapes are not known before the run";
    if (product(tensor->type.shape) == 0) return "it has an empty tensor";
    if (product(tensor->type.shape).value() > INT32_MAX) return "it has a tensor of 2^31 elements or more";
  }
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (step.inputs[i] == kAbsent || !is_parameter(step.op, i) || program.tensors()[step.inputs[i]].constant) continue;
    return "its parameters are not known before the run";
  }
  return "";
}

/// How many positions an op chooses among, or nothing if it gives no positions.
std::optional<Dim> positions_among(const Step& step, const Program& program) {
  const auto shape = [&]() -> const Dims& { return program.tensors()[step.inputs[0]].type.shape; };
  if (const auto* op = std::get_if<ops::ArgReduce>(&step.op)) return shape()[op->axis];
  if (std::holds_alternative<ops::TopK>(step.op)) return shape().end()[-2];
  return std::nullopt;
}

}  // namespace

Ints index_bounds(const Step& step, const Program& program) {
  const Ints shape = *to_static(program.tensors()[step.inputs[0]].type.shape);
  const Dims& indices = program.tensors()[step.inputs[1]].type.shape;
  const auto run_from = [&](int64_t first) {
    return Ints(shape.begin() + first, shape.begin() + first + indices.back().value());
  };
  if (const auto* op = std::get_if<ops::GatherND>(&step.op)) return run_from(op->batch_axes);
  if (const auto* op = std::get_if<ops::Gather>(&step.op)) return {shape[op->axis]};
  if (const auto* op = std::get_if<ops::GatherElements>(&step.op)) return {shape[op->axis]};
  if (const auto* op = std::get_if<ops::ScatterElements>(&step.op)) return {shape[op->axis]};
  return std::holds_alternative<ops::RoiPool>(step.op) ? Ints{shape[0]} : run_from(0);
}

Units::Units(Program program)
    : program_(std::move(program)),
      masks_(program_),
      encodings_(program_, ChannelsFirst()),
      shared_steps_(program_.tensors().size()),
      makers_(shared_steps_.size()),
      readers_(shared_steps_.size()),
      outputs_(shared_steps_.size()) {
  find_shared_steps();
  const QuantisedGroups groups(program_);
  auto hazards = find_half_hazards(program_);
  std::set<const Step*> taken;
  for (const Step& step : program_.steps()) {
    if (shared_step(step.outputs[0]) || taken.contains(&step)) continue;
    Unit unit{{&step}, is_light(step, program_), find_obstacle(step, program_), hazards[&step]};
    const std::vector<const Step*> tail = groups.around(step).tail;
    const bool reads_integers = std::ranges::any_of(step.inputs, [&](TensorId id) { return shared_step(id); });
    if (reads_integers && !tail.empty() && has_constant_scale(*tail.back(), program_)) {
      unit.steps.insert(unit.steps.end(), tail.begin(), tail.end());
      taken.insert(tail.begin(), tail.end());
    }
    if (unit.obstacle.empty() && index_input(step.op)) keep_indices_checked(step);
    add_unit(std::move(unit));
  }
  for (const ProgramOutput& output : program_.outputs()) outputs_[origin(output.tensor)] = true;
}

void Units::find_shared_steps() {
  const cpu::Constants constants(program_);
  std::set<TensorId> read;
  for (const Step& step : program_.steps()) read.insert(step.inputs.begin(), step.inputs.end());
  for (const Step& step : program_.steps()) {
    const TensorId result = step.outputs[0];
    const bool dequantises = std::holds_alternative<ops::Dequantize>(step.op) && has_constant_scale(step, program_);
    if (constants.recipe(result) || (dequantises && read.contains(result))) shared_steps_[result] = &step;
  }
}

TensorId Units::origin(TensorId tensor) const {
  while (shared_step(tensor)) tensor = shared_step(tensor)->inputs[0];
  return tensor;
}

void Units::add_unit(Unit unit) {
  std::vector<size_t>& producers = producers_.emplace_back();
  bool varies = false;
  for (const TensorId input : unit.step().inputs) {
    if (input == kAbsent) continue;
    const TensorId tensor = origin(input);
    readers_[tensor].push_back(size());
    varies |= !program_.tensors()[tensor].constant;
    if (makers_[tensor]) producers.push_back(*makers_[tensor]);
  }
  if (!varies && unit.obstacle.empty()) {
    unit.light = true;
    unit.obstacle = "its inputs are all constant";
  }
  for (const TensorId output : unit.steps.back()->outputs) makers_[output] = size();
  units_.push_back(std::move(unit));
}

/// A device does not check indices, or count negative ones from the end. A region's edge does, so unless they are sure
/// to be in range, they have to come from outside.
void Units::keep_indices_checked(const Step& step) {
  const std::optional<size_t> maker = makers_[step.inputs[*index_input(step.op)]];
  constexpr int kMostViews = 16;
  std::optional<size_t> at = maker;
  for (int views = 0; at && views <= kMostViews; ++views, at = makers_[units_[*at].step().inputs[0]]) {
    const Step& before = units_[*at].step();
    const std::optional<Dim> count = positions_among(before, program_);
    const auto covers = [&](int64_t bound) { return count->is_static() && count->value() <= bound; };
    if (count && std::ranges::all_of(index_bounds(step, program_), covers)) return;
    const bool widens = std::holds_alternative<ops::Cast>(before.op) &&
                        is_integer(program_.tensors()[before.outputs[0]].type.dtype) &&
                        bit_width(program_.tensors()[before.outputs[0]].type.dtype) >= 32;
    if (!widens && !is_named(before.op, {"reshape", "transpose", "slice", "expand"})) break;
  }
  if (maker && units_[*maker].obstacle.empty()) units_[*maker].obstacle = "it gives indices, which the CPU checks";
}

std::vector<TensorId> Units::results_of(const std::vector<size_t>& members) const {
  const auto is_outside = [&](size_t unit) { return !std::ranges::binary_search(members, unit); };
  std::vector<TensorId> results;
  for (const size_t unit : members) {
    for (const TensorId output : units_[unit].steps.back()->outputs) {
      if (outputs_[output] || std::ranges::any_of(readers_[output], is_outside)) results.push_back(output);
    }
  }
  return results;
}

std::vector<std::string> Units::sources(size_t unit) const {
  std::vector<const Step*> steps = units_[unit].steps;
  for (const TensorId input : units_[unit].step().inputs) {
    if (shared_step(input)) steps.push_back(shared_step(input));
  }
  std::vector<std::string> sources;
  std::set<std::string> listed;
  for (const Step* step : steps) {
    for (const std::string& source : step->sources) {
      if (listed.insert(source).second) sources.push_back(source);
    }
  }
  return sources;
}

int64_t Units::flops(size_t unit) const {
  const Step& step = units_[unit].step();
  std::vector<Operand> inputs(step.inputs.size());
  std::vector<const Operand*> pointers(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (step.inputs[i] != kAbsent) pointers[i] = &(inputs[i] = {program_.tensors()[step.inputs[i]].type});
  }
  return offramp::flops(step.op, pointers, program_.tensors()[step.outputs[0]].type).value();
}

}  // namespace offramp::offload

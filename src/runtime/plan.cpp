#include "runtime/plan.h"

#include <algorithm>

#include "base/elements.h"
#include "base/error.h"
#include "base/watch.h"
#include "cpu/afford.h"
#include "cpu/evaluate.h"
#include "runtime/executable.h"
#include "runtime/lookahead.h"
#include "runtime/outlets.h"

namespace offramp {
namespace {

/// A step on known values is run once, while planning, if the plan then has to keep no more than this.
constexpr size_t kLargestPlannedResult = size_t{1} << 20;

size_t bytes_of(const cpu::Slot& slot) { return byte_size(slot.dtype, slot.size()); }

class Planner {
 public:
  Planner(const Executable& executable, Plan& plan)
      : executable_(executable),
        plan_(plan),
        find_([this](TensorId id) -> const PlannedTensor& { return tensor(id); }) {}

  void plan_steps() {
    while (next_step() < executable_.steps.size()) {
      stop_if_asked();
      const cpu::LoweredStep& step = executable_.steps[next_step()];
      std::vector<TensorId> awaited;
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        const TensorId input = step.inputs[i];
        if (input != kAbsent && is_parameter(step.op, i) && !tensor(input).constant) awaited.push_back(input);
      }
      if (!awaited.empty()) return end_with(Plan::End::values, awaited);
      try {
        is_control_flow(step.op) ? plan_control_flow(step) : plan_step(step);
      } catch (const Error& error) {
        blame_step(step, error);
      }
      const auto is_fixed = [](const Type& type) { return to_static(type.shape).has_value(); };
      if (!std::ranges::all_of(plan_.steps.back().results, is_fixed)) return end_with(Plan::End::shapes, step.outputs);
    }
    std::vector<TensorId> outputs;
    for (const ProgramOutput& output : executable_.program.outputs()) outputs.push_back(output.tensor);
    end_with(Plan::End::outputs, outputs);
    open_outlets(plan_, made_);
  }

 private:
  size_t next_step() const { return plan_.first_step + plan_.steps.size(); }

  PlannedTensor& tensor(TensorId id) {
    const auto [found, added] = plan_.live.try_emplace(id);
    if (!added) return found->second;
    const Tensor& constant = executable_.program.tensors()[id].constant;
    if (constant) found->second = {constant_operand(constant)};
    return found->second;
  }

  /// Asking for the address of a compiled model's constant may unpack it, so that is left until it is needed.
  Location location_of(TensorId id) {
    const Tensor& constant = executable_.program.tensors()[id].constant;
    return constant ? Location{.address = constant.data()} : tensor(id).location;
  }

  /// Counts one use as past.
  void release(TensorId id) {
    if (id == kAbsent) return;
    add_uses(tensor(id).location, -1);
    if (++tensor(id).past_uses == executable_.uses[id]) plan_.live.erase(id);
  }

  void finish(const cpu::LoweredStep& step, PlannedStep planned) {
    for (const TensorId input : step.inputs) release(input);
    plan_.scratch_bytes = std::max(plan_.scratch_bytes, planned.kernel.scratch_bytes);
    plan_.claim.grow(3 * sizeof(PlannedStep) + planned.inputs.size() * sizeof(Location));
    plan_.steps.push_back(std::move(planned));
    const auto whole = plan_.wholes.find(step.outputs[0]);
    if (whole == plan_.wholes.end()) return;
    plan_.arena.add_uses(whole->second.offset, -1);
    plan_.wholes.erase(whole);
  }

  void end_with(Plan::End end, const std::vector<TensorId>& tensors) {
    plan_.end = end;
    plan_.awaited = tensors;
    if (end == Plan::End::shapes) return;
    for (const TensorId id : tensors) {
      plan_.handed.push_back({tensor(id).dtype(), *to_static(tensor(id).shape()), location_of(id)});
    }
  }

  void plan_control_flow(const cpu::LoweredStep& step) {
    PlannedStep planned{.kernel = {std::string(op_name(step.op))}, .live_bytes = plan_.arena.live_bytes()};
    std::vector<const Operand*> operands;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const Operand* input = operands.emplace_back(&tensor(step.inputs[i]));
      planned.arguments.push_back({input->dtype(), *to_static(input->shape()), input_location(step, i, {})});
    }
    const std::vector<Operand> results = infer(step.op, operands);
    for (size_t i = 0; i < results.size(); ++i) {
      planned.results.push_back(results[i].type);
      tensor(step.outputs[i]) = {results[i], {.space = Location::Space::frame, .tensor = step.outputs[i]}};
    }
    finish(step, std::move(planned));
  }

  void plan_step(const cpu::LoweredStep& step) {
    SizedStep sized(executable_, step, find_);
    cpu::Signature& signature = sized.signature;
    const std::vector<Operand>& outputs = sized.results.outputs;
    if (cpu::Pipeline::is_large(signature.outputs[0], executable_.cache_bytes) && !can_settle(step, signature)) {
      cpu::Pipeline pipeline = find_pipeline(executable_, next_step(), find_);
      if (!pipeline.stages().empty()) return plan_pipeline(pipeline);
    }
    for (size_t i = 0; i < outputs.size(); ++i) tensor(step.outputs[i]).type = outputs[i].type;

    PlannedStep planned;
    planned.flops = sized.results.flops;
    if (step.result) {
      settle(step, {step.result}, planned);
    } else if (const std::optional<Ints> values = outputs[0].ints(); values && outputs.size() == 1) {
      settle(step, {tensor_from_ints(outputs[0].dtype(), signature.outputs[0].shape, *values)}, planned);
    } else if (const auto* op = std::get_if<ops::Opaque>(&step.op)) {
      planned.region = executable_.regions[op->index].get();
      planned.kernel.scratch_bytes = planned.region->scratch_bytes();
      locate_inputs(step, planned);
      place(step, signature, std::nullopt, planned);
    } else if (can_settle(step, signature) &&
               cpu::afford(step.op, signature.inputs, signature.outputs, planned.flops)) {
      settle(step, cpu::run_once(cpu::prepare_step(step, signature), signature), planned);
    } else {
      const std::optional<Location> location = space_output(step, signature);
      planned.kernel = cpu::prepare_step(step, signature);
      locate_inputs(step, planned);
      if (location && parts_are_in_place(step, signature, planned, *location))
        planned.kernel = {.name = "view", .view_offset = 0};
      place(step, signature, location, planned);
    }
    finish(step, std::move(planned));
  }

  void plan_pipeline(cpu::Pipeline& pipeline) {
    cpu::Pipeline::Stage& last = pipeline.stages().back();
    const cpu::Slot& output = last.signature.outputs[0];
    const std::optional<Location> location = space_output(*last.step, last.signature);
    PlannedStep whole{.kernel = pipeline.kernel(), .flops = last.flops, .stages = pipeline.stages().size()};
    for (const cpu::Pipeline::Stage& stage : pipeline.stages()) {
      for (size_t i = 0; i < stage.sources.size(); ++i)
        whole.inputs.push_back(input_location(*stage.step, i, stage.kernel));
    }
    tensor(last.step->outputs[0]).type = {output.dtype, {output.shape.begin(), output.shape.end()}};
    place(*last.step, last.signature, location, whole);
    whole.kernel.name = last.kernel.name + " in bands";
    for (const cpu::Pipeline::Stage& stage : pipeline.stages()) {
      if (&stage != &last) finish(*stage.step, {.kernel = {stage.kernel.name + " in bands"}, .flops = stage.flops});
    }
    finish(*last.step, std::move(whole));
  }

  /// Gives the output its spacing where it is part of a wider tensor. Returns its place in a concat's result, if any.
  std::optional<Location> space_output(const cpu::LoweredStep& step, cpu::Signature& signature) {
    cpu::Slot& output = signature.outputs[0];
    if (output.size() == 0) return std::nullopt;
    if (step.views_channels) {
      const cpu::Slot& input = signature.inputs[0];
      const bool slices = std::holds_alternative<ops::Slice>(step.op);
      output.spacing = slices ? cpu::Spacing{output.shape.back(), input.pitch()} : input.spacing;
    }
    if (!step.place) return std::nullopt;
    const int64_t rows = output.size() / output.shape.back();
    const auto [whole, added] = plan_.wholes.try_emplace(step.place->whole, Plan::Whole{0, rows});
    if (added) {
      const size_t bytes = byte_size(output.dtype, element_count(Ints{rows, step.place->channels}));
      whole->second.offset = give(step.place->whole, plan_.arena.allocate(bytes, 1), bytes).offset;
    }
    // The concat will then be an error, but a run may get this far before that is known.
    if (whole->second.rows != rows) return std::nullopt;
    output.spacing = {output.shape.back(), step.place->channels};
    return Location{.space = Location::Space::arena,
                    .tensor = step.place->whole,
                    .offset = whole->second.offset + byte_size(output.dtype, step.place->first)};
  }

  static bool parts_are_in_place(const Step& step, const cpu::Signature& signature, const PlannedStep& planned,
                                 Location next) {
    if (!std::holds_alternative<ops::Concat>(step.op)) return false;
    for (size_t i = 0; i < planned.inputs.size(); ++i) {
      if (planned.inputs[i].space != next.space || planned.inputs[i].offset != next.offset) return false;
      next.offset += byte_size(signature.inputs[i].dtype, signature.inputs[i].shape.back());
    }
    return true;
  }

  static bool can_settle(const Step& step, const cpu::Signature& signature) {
    const auto known = [](const cpu::Slot& input) { return !input.present || input.value; };
    const auto small = [](const cpu::Slot& output) { return bytes_of(output) <= kLargestPlannedResult; };
    return is_deterministic(step.op) && std::ranges::all_of(signature.inputs, known) &&
           std::ranges::all_of(signature.outputs, small);
  }

  /// Makes the step's results constants of this plan.
  void settle(const Step& step, const std::vector<Tensor>& results, PlannedStep& planned) {
    planned.kernel = {"planned"};
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& result = plan_.settled.emplace_back(aligned(results[i]));
      tensor(step.outputs[i]) = {constant_operand(result), {.address = result.data()}};
    }
  }

  /// Makes these bytes of the arena the result's own.
  Location give(TensorId result, size_t offset, size_t bytes) {
    made_[result] = {result, offset, bytes};
    return {.space = Location::Space::arena, .tensor = result, .offset = offset};
  }

  void add_uses(const Location& location, int change) {
    if (location.space == Location::Space::arena) plan_.arena.add_uses(location.offset, change);
  }

  Location input_location(const cpu::LoweredStep& step, size_t index, const cpu::Kernel& kernel) {
    if (step.inputs[index] == kAbsent || (index == 1 && kernel.has_own_weights)) return {};
    const PlannedTensor& input = tensor(step.inputs[index]);
    const bool as_bytes = !kernel.view_offset && std::ranges::binary_search(kernel.takes_unaligned, index);
    if (!input.constant || is_aligned(input.constant) || as_bytes) return location_of(step.inputs[index]);
    const auto copy = step.memo->get<Tensor>("aligned input " + std::to_string(index),
                                             [&] { return std::make_shared<Tensor>(aligned(input.constant)); });
    return {.address = plan_.aligned_copies.emplace_back(copy)->data()};
  }

  void locate_inputs(const cpu::LoweredStep& step, PlannedStep& planned) {
    for (size_t i = 0; i < step.inputs.size(); ++i) planned.inputs.push_back(input_location(step, i, planned.kernel));
  }

  /// The memory of an input that the first output can share, or else its place in a concat's result.
  std::optional<Location> shared_location(const cpu::Signature& signature, const std::optional<Location>& part,
                                          const PlannedStep& planned) const {
    if (planned.kernel.view_offset) {
      Location location = planned.inputs[0];
      location.offset += *planned.kernel.view_offset;
      return location;
    }
    if (part) return part;
    for (const size_t index : planned.kernel.may_overwrite) {
      if (!signature.inputs[index].is_dense()) continue;
      const Location& location = planned.inputs[index];
      if (location.space == Location::Space::arena && plan_.arena.is_last_use(location.offset)) return location;
    }
    return std::nullopt;
  }

  void place(const cpu::LoweredStep& step, const cpu::Signature& signature, const std::optional<Location>& part,
             PlannedStep& planned) {
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      // The step itself counts as a use, so that an output which nothing reads stays apart from the others.
      const int uses = executable_.uses[step.outputs[i]] + 1;
      const size_t bytes = bytes_of(signature.outputs[i]);
      Location location;
      if (const auto shared = i == 0 && bytes > 0 ? shared_location(signature, part, planned) : std::nullopt) {
        const bool overwrites = !part && !planned.kernel.view_offset;
        location = overwrites ? give(step.outputs[i], shared->offset, bytes) : *shared;
        add_uses(location, uses);
      } else if (bytes > 0) {
        location = give(step.outputs[i], plan_.arena.allocate(bytes, uses), bytes);
      }
      if (const auto made = made_.find(location.tensor); made != made_.end()) {
        made->second.alignment = std::max(made->second.alignment, byte_size(signature.outputs[i].dtype));
      }
      tensor(step.outputs[i]).location = location;
      tensor(step.outputs[i]).spacing = signature.outputs[i].spacing;
      planned.outputs.push_back(location);
    }
    planned.live_bytes = plan_.arena.live_bytes();
    for (const Location& location : planned.outputs) add_uses(location, -1);
    if (planned.kernel.view_offset) planned.kernel.run = nullptr;
  }

  const Executable& executable_;
  Plan& plan_;
  TensorFinder find_;
  /// The results that this plan, and not an earlier one, has given memory to.
  std::unordered_map<TensorId, Outlet> made_;
};

void link_openings(Plan& plan, int64_t cache_bytes) {
  static constexpr cpu::Opening kNone;
  int64_t weight_bytes = 0;
  for (const PlannedStep& step : plan.steps) weight_bytes += step.kernel.cached_bytes;
  if (weight_bytes <= cache_bytes * 3 / 4) return;
  const cpu::Opening* next = &kNone;
  for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
    step->next = next;
    if (step->kernel.opening.weights) next = &step->kernel.opening;
  }
}

}  // namespace

Plan::~Plan() {
  // Each plan releasing the one before it would overflow the stack on a long chain.
  while (previous.use_count() == 1) previous = std::shared_ptr<const Plan>(previous->previous);
}

Tensor View::clone() const { return Tensor::view(dtype, {shape.begin(), shape.end()}, data).clone(); }

Tensor View::move_to(std::byte* destination) const {
  if (data != destination) std::copy_n(data, bytes(), destination);
  return Tensor::view(dtype, {shape.begin(), shape.end()}, destination);
}

std::shared_ptr<const Plan> make_plan(const Executable& executable, const std::shared_ptr<const Plan>& previous,
                                      std::span<const View> given) {
  const auto plan = std::make_shared<Plan>();
  if (previous) {
    plan->previous = previous;
    plan->first_step = previous->first_step + previous->steps.size();
    plan->claim.grow(previous->live.size() * 2 * sizeof(PlannedTensor));
    plan->live = previous->live;
    plan->wholes = previous->wholes;
    plan->arena = previous->arena;
  }
  const std::vector<TensorId>& ids = previous ? previous->awaited : executable.program.inputs();
  for (size_t i = 0; i < ids.size(); ++i) {
    PlannedTensor& tensor = plan->live[ids[i]];
    if (previous && previous->end == Plan::End::values) {
      static_cast<Operand&>(tensor) = constant_operand(plan->settled.emplace_back(given[i].clone()));
    } else {
      tensor.type = {given[i].dtype, {given[i].shape.begin(), given[i].shape.end()}};
      tensor.location = {.space = Location::Space::frame, .tensor = ids[i]};
    }
  }
  Planner(executable, *plan).plan_steps();
  link_openings(*plan, executable.cache_bytes);
  return plan;
}

}  // namespace offramp

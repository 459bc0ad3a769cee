#include "program/quantised.h"

#include <algorithm>

#include "base/elements.h"

namespace offramp {
namespace {

template <class... T>
bool is_any(const Step* step) {
  return step && is_one_of<T...>(step->op);
}

TensorId zero_of(const Step& step) { return step.inputs.size() > 2 ? step.inputs[2] : kAbsent; }

/// Narrows the group's bounds, if the step is a clamp.
bool take_clamp(const Step* step, QuantisedGroup& group) {
  const auto* op = step ? std::get_if<ops::Unary>(&step->op) : nullptr;
  if (!op || (op->kind != ops::Unary::Kind::relu && op->kind != ops::Unary::Kind::clamp)) return false;
  const bool relu = op->kind == ops::Unary::Kind::relu;
  const float least = relu ? 0 : static_cast<float>(op->alpha);
  const float greatest = relu ? std::numeric_limits<float>::infinity() : static_cast<float>(op->beta);
  if (!(least <= greatest)) return false;
  group.least = std::clamp(group.least, least, greatest);
  group.greatest = std::clamp(group.greatest, least, greatest);
  return true;
}

}  // namespace

bool is_8_bit_integer(DType dtype) { return dtype == DType::uint8 || dtype == DType::int8; }

QuantisedGroups::QuantisedGroups(const Program& program)
    : program_(program),
      producers_(program.tensors().size()),
      only_readers_(producers_.size()),
      arguments_(producers_.size(), kAbsent) {
  std::vector<int> uses(producers_.size());
  std::vector<bool> scalars(producers_.size());
  for (const ProgramOutput& output : program.outputs()) ++uses[output.tensor];
  for (const TensorId constant : program.constants())
    scalars[constant] = program.tensors()[constant].constant.size() == 1;
  for (const Step& step : program.steps()) {
    for (const TensorId input : step.inputs) {
      if (input != kAbsent) only_readers_[input] = ++uses[input] == 1 ? &step : nullptr;
    }
    for (const TensorId output : step.outputs) producers_[output] = &step;
    follow_bytes(step, scalars);
  }
}

void QuantisedGroups::follow_bytes(const Step& step, std::vector<bool>& scalars) {
  if (!is_any<ops::Unary, ops::Binary, ops::Compare, ops::Select, ops::Cast, ops::Quantize, ops::Dequantize>(&step)) {
    return;
  }
  TensorId common = kAbsent;
  for (const TensorId input : step.inputs) {
    if (input == kAbsent || scalars[input]) continue;
    const ProgramTensor& tensor = program_.tensors()[input];
    const bool is_argument = arguments_[input] == kAbsent && is_8_bit_integer(tensor.type.dtype) && !tensor.constant;
    const TensorId argument = is_argument ? input : arguments_[input];
    if (argument == kAbsent || (common != kAbsent && argument != common)) return;
    common = argument;
  }
  const TensorId output = step.outputs[0];
  if (common == kAbsent) {
    scalars[output] = true;
  } else if (program_.tensors()[output].type.rank() == program_.tensors()[common].type.rank()) {
    arguments_[output] = common;
  }
}

std::optional<Quantised> QuantisedGroups::source_of(TensorId tensor) const {
  if (tensor == kAbsent) return std::nullopt;
  const Step* step = producers_[tensor];
  const bool cast = is_any<ops::Cast>(step) && program_.tensors()[tensor].type.dtype == DType::int32;
  if (cast) step = producers_[step->inputs[0]];
  if (!is_any<ops::Dequantize>(step)) return std::nullopt;
  const Tensor& scale = program_.tensors()[step->inputs[1]].constant;
  if (cast && (!scale || scale.size() != 1 || to_doubles(scale)[0] != 1)) return std::nullopt;
  return Quantised{step->inputs[0], step->inputs[1], zero_of(*step)};
}

QuantisedGroup QuantisedGroups::around(const Step& step) const {
  QuantisedGroup group;
  group.inputs.reserve(step.inputs.size());
  for (const TensorId input : step.inputs) group.inputs.push_back(source_of(input));
  if (step.outputs.size() != 1 || program_.tensors()[step.outputs[0]].type.dtype != DType::float32) return group;

  QuantisedGroup whole = group;
  TensorId result = step.outputs[0];
  for (; take_clamp(only_readers_[result], whole); result = only_readers_[result]->outputs[0]) {
    whole.tail.push_back(only_readers_[result]);
  }
  const Step* last = only_readers_[result];
  if (!is_any<ops::Quantize>(last) || last->inputs[0] != result) return group;
  whole.tail.push_back(last);
  whole.output = {last->outputs[0], last->inputs[1], zero_of(*last)};
  return whole;
}

bool is_statically_quantised(const Program& program) {
  return any_step(program, [](const Program& owner, const Step& step) {
    return is_one_of<ops::Quantize>(step.op) && owner.tensors()[step.inputs[1]].constant;
  });
}

}  // namespace offramp

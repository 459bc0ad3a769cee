#include "cpu/constants.h"

#include "base/budget.h"
#include "base/mapped_file.h"
#include "cpu/afford.h"
#include "cpu/evaluate.h"

namespace offramp::cpu {
namespace {

/// A recipe repeats what its inputs share, so its steps must be few, and their inputs too.
constexpr int kMostSteps = 32;
/// How many more elements than its inputs a result may have, since it is kept for good.
constexpr int64_t kMostGrowth = int64_t{1} << 18;

int64_t size_of(const ProgramTensor& tensor) { return element_count(to_static(tensor.type.shape).value_or(Ints{})); }

/// Most ops pass once over their tensors, which are charged as memory. The others have to be paid for.
bool is_affordable(const Step& step, const Program& program) {
  using namespace ops;
  if (!is_one_of<MatMul, Conv, ConvTranspose, Pool, Attention, Resize, RoiPool>(step.op)) return true;
  std::vector<Operand> operands(step.inputs.size());
  std::vector<const Operand*> inputs(operands.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (step.inputs[i] == kAbsent) continue;
    const ProgramTensor& tensor = program.tensors()[step.inputs[i]];
    inputs[i] = &(operands[i] = {tensor.type, tensor.constant});
  }
  return afford(step.op, inputs, {{program.tensors()[step.outputs[0]].type}});
}

}  // namespace

Constants::Constants(const Program& program) : program_(program), recipes_(program.tensors().size()) {
  std::vector<int> steps_behind(recipes_.size());
  // As float32, one program grows so by a sixteenth of the memory limit at most.
  auto spare = static_cast<int64_t>(Account().limit() / 64);
  for (const Step& step : program.steps()) {
    if (step.outputs.size() != 1 || !step.bodies.empty() || !is_deterministic(step.op)) continue;
    if (step.inputs.size() > kMostSteps) continue;
    std::vector<Recipe> inputs;
    int steps = 1;
    int64_t read = 0;
    for (const TensorId input : step.inputs) {
      const Tensor constant = input == kAbsent ? Tensor() : program.tensors()[input].constant;
      if (input != kAbsent && !constant && !recipes_[input]) break;
      inputs.push_back(input == kAbsent || constant ? [constant] { return Tensor(constant); } : recipes_[input]);
      if (input == kAbsent) continue;
      steps += steps_behind[input];
      read += size_of(program.tensors()[input]);
    }
    const ProgramTensor& output = program.tensors()[step.outputs[0]];
    const auto* binary = std::get_if<ops::Binary>(&step.op);
    const bool scales = binary && binary->kind == ops::Binary::Kind::mul;
    const bool unfolded = steps > 1 || scales || std::holds_alternative<ops::Dequantize>(step.op);
    if (inputs.size() < step.inputs.size() || !unfolded || steps > kMostSteps) continue;
    const int64_t growth = std::max<int64_t>(size_of(output) - read, 0);
    if (!to_static(output.type.shape) || growth > std::min(kMostGrowth, spare) || !is_affordable(step, program))
      continue;
    spare -= growth;
    steps_behind[step.outputs[0]] = steps;
    recipes_[step.outputs[0]] = [op = step.op, inputs = std::move(inputs)] {
      std::vector<Tensor> values;
      values.reserve(inputs.size());
      for (const Recipe& input : inputs) values.push_back(input());
      Tensor result = evaluate(op, values);
      release_mapped_pages(values[0].data(), values[0].byte_size());
      return result;
    };
  }
}

Tensor Constants::value(TensorId tensor) const {
  if (tensor == kAbsent) return {};
  return recipes_[tensor] ? recipes_[tensor]() : program_.tensors()[tensor].constant;
}

Tensor evaluate(const Op& op, const std::vector<Tensor>& inputs) {
  std::vector<Operand> operands(inputs.size());
  std::vector<const Operand*> pointers(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) pointers[i] = &(operands[i] = constant_operand(inputs[i]));
  }
  return evaluate(op, pointers, infer(op, pointers)).front();
}

}  // namespace offramp::cpu

#include "runtime/compile/sample_plan.h"

#include <set>

#include "base/error.h"
#include "runtime/lookahead.h"

namespace offramp {
namespace {

/// About as long as a picture's side, or a passage of text.
constexpr int64_t kSampleSize = 224;

std::set<std::string> batch_symbols(const Program& program) {
  std::set<std::string> symbols;
  for (const TensorId input : program.inputs()) {
    const Dims& shape = program.tensors()[input].type.shape;
    if (const auto symbol = shape.size() > 1 ? shape[0].symbol_name() : std::nullopt) symbols.insert(*symbol);
  }
  return symbols;
}

bool has_weights(const cpu::LoweredStep& step, const Program& program) {
  return (is_product(step.op) || std::holds_alternative<ops::Recurrent>(step.op)) && step.inputs.size() > 1 &&
         step.inputs[1] != kAbsent && program.tensors()[step.inputs[1]].constant;
}

/// Whether the kernel has packed its weights.
bool packs(const Executable& executable, const cpu::LoweredStep& step, const std::set<std::string>& batches) {
  std::map<TensorId, PlannedTensor> samples;
  const auto sample = [&](TensorId id) -> const PlannedTensor& {
    const ProgramTensor& tensor = executable.program.tensors()[id];
    PlannedTensor& own = samples[id] = {tensor.constant ? constant_operand(tensor.constant) : Operand{tensor.type}};
    for (Dim& size : own.type.shape) {
      size = size.substitute([&](const std::string& name) { return batches.contains(name) ? 1 : kSampleSize; });
    }
    return own;
  };
  try {
    return cpu::prepare_step(step, SizedStep(executable, step, sample).signature).has_own_weights;
  } catch (const Error&) {
    return false;  // the guess does not suit this step
  }
}

}  // namespace

std::vector<Tensor> prepare_for_sample_sizes(const Executable& executable) {
  const Program& program = executable.program;
  const std::set<std::string> batches = batch_symbols(program);
  std::vector<Tensor> plain;
  const auto note = [&](TensorId id) {
    if (id != kAbsent && program.tensors()[id].constant) plain.push_back(program.tensors()[id].constant);
  };
  for (size_t index = 0; index < executable.steps.size(); ++index) {
    const cpu::LoweredStep& step = executable.steps[index];
    const bool packed = has_weights(step, program) && packs(executable, step, batches);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (i != 1 || !packed) note(step.inputs[i]);
    }
    for (const auto& body : executable.bodies[index]) {
      const std::vector<Tensor> more = prepare_for_sample_sizes(*body);
      plain.insert(plain.end(), more.begin(), more.end());
    }
  }
  for (const ProgramOutput& output : program.outputs()) note(output.tensor);
  return plain;
}

}  // namespace offramp

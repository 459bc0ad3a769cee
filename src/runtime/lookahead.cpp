#include "runtime/lookahead.h"

#include "cpu/evaluate.h"
#include "runtime/executable.h"

namespace offramp {

SizedStep::SizedStep(const Executable& executable, const cpu::LoweredStep& step, const TensorFinder& find)
    : signature{{}, {}, executable.kernels, executable.pool.size(), *step.memo, executable.pool} {
  std::vector<const Operand*> operands;
  for (const TensorId input : step.inputs) {
    const PlannedTensor* tensor = input == kAbsent ? nullptr : &find(input);
    operands.push_back(tensor);
    signature.inputs.push_back(cpu::to_slot(tensor, tensor && executable.program.tensors()[input].constant));
    if (tensor) signature.inputs.back().spacing = tensor->spacing;
  }
  cpu::add_own_constants(step, signature);
  results = cpu::infer_step(step, operands);
  for (const Operand& output : results.outputs) signature.outputs.push_back(cpu::to_slot(&output, false));
}

cpu::Pipeline find_pipeline(const Executable& executable, size_t first, const TensorFinder& find) {
  struct Result {
    PlannedTensor tensor;
    int stage;
    int uses_left;
  };
  std::map<TensorId, Result> results;
  const TensorFinder find_ahead = [&](TensorId id) -> const PlannedTensor& {
    return results.contains(id) ? results.at(id).tensor : find(id);
  };
  cpu::Pipeline pipeline(executable.cache_bytes);
  for (size_t index = first; index < executable.steps.size(); ++index) {
    const cpu::LoweredStep& step = executable.steps[index];
    if (!cpu::may_work_by_lines(step)) break;
    std::vector<int> sources;
    for (const TensorId input : step.inputs) {
      const auto found = results.find(input);
      sources.push_back(found == results.end() ? cpu::Pipeline::kOutside : found->second.stage);
      if (found != results.end()) --found->second.uses_left;
    }
    const bool can_end = std::ranges::all_of(results, [](const auto& entry) { return entry.second.uses_left == 0; });
    try {
      const SizedStep sized(executable, step, find_ahead);
      const TensorId output = step.outputs[0];
      results[output] = {{sized.results.outputs[0]}, static_cast<int>(index - first), executable.uses[output]};
      if (!pipeline.offer({&step, sized.signature, sized.results.flops, sources, can_end})) break;
    } catch (const Error&) {
      break;  // planning will come to this step, and blame it
    }
  }
  pipeline.trim();
  return pipeline;
}

}  // namespace offramp

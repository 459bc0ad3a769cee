#include "cpu/lower.h"

#include <algorithm>
#include <set>

#include "cpu/channel_views.h"
#include "cpu/fuse.h"
#include "cpu/integer/select.h"
#include "program/quantised.h"

namespace offramp::cpu {
namespace {

/// Has a float product compute its own weights, where they are dequantised or scaled constants.
void defer_weights(LoweredStep& step, const Program& program, const Constants& constants) {
  if (!is_product(step.op) || step.integers || !constants.recipe(step.inputs[1]) || constants.recipe(step.outputs[0]))
    return;
  const Type& type = program.tensors()[step.inputs[1]].type;
  if (type.dtype != DType::float32) return;
  step.weights = constants.recipe(step.inputs[1]);
  step.weights_type = type;
  step.inputs[1] = kAbsent;
}

/// Computes the dequantised constants that are still read, and drops the steps whose results no longer are. Their
/// sources go to the step that does their work.
void drop_needless(std::vector<LoweredStep>& steps, const Program& program, const Constants& constants) {
  std::vector<bool> read(program.tensors().size());
  std::vector<Step*> heirs(read.size());
  for (const ProgramOutput& output : program.outputs()) read[output.tensor] = true;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const bool needed = std::ranges::any_of(step->outputs, [&](TensorId output) { return read[output]; });
    Step* const heir = needed ? &*step : heirs[step->outputs[0]];
    for (const TensorId input : program.find_step(step->name)->inputs) {
      if (input != kAbsent && heir) heirs[input] = heir;
    }
    if (!needed) {
      if (heir) add_sources(*heir, step->sources);
      step->outputs.clear();
      continue;
    }
    if (constants.recipe(step->outputs[0])) {
      step->result = constants.value(step->outputs[0]);
      step->inputs.clear();
    }
    for (size_t i = 0; i < step->inputs.size(); ++i) {
      if (step->inputs[i] == kAbsent) continue;
      read[step->inputs[i]] = true;
      if (constants.recipe(step->inputs[i])) step->dequantised_inputs.push_back(i);
    }
  }
  std::erase_if(steps, [](const LoweredStep& step) { return step.outputs.empty(); });
}

void drop_repeated_sources(Step& step) {
  if (step.sources.size() < 2) return;
  std::set<std::string> seen;
  std::erase_if(step.sources, [&](const std::string& source) { return !seen.insert(source).second; });
}

}  // namespace

void add_sources(Step& step, const std::vector<std::string>& sources) {
  step.sources.insert(step.sources.end(), sources.begin(), sources.end());
}

std::vector<int> count_uses(const std::vector<LoweredStep>& steps, const Program& program) {
  std::vector<int> uses(program.tensors().size());
  for (const Step& step : steps) {
    for (const TensorId input : step.inputs) {
      if (input != kAbsent) ++uses[input];
    }
  }
  for (const ProgramOutput& output : program.outputs()) ++uses[output.tensor];
  return uses;
}

std::vector<LoweredStep> lower(const Program& program, const kernels::Table& kernels) {
  const Constants constants(program);
  const bool reproducible = is_statically_quantised(program);
  std::vector<LoweredStep> steps = select_integer_steps(program, constants);
  for (LoweredStep& step : steps) {
    step.reproducible = reproducible;
    defer_weights(step, program, constants);
  }
  take_in_mask_steps(steps, program);
  drop_needless(steps, program, constants);
  match_signs(steps, program, kernels.integer);
  fuse_sums(steps, program);
  fuse_floats(steps, program);
  for (Step& step : steps) drop_repeated_sources(step);
  // Constants would otherwise stand between the steps of a pipeline.
  std::stable_partition(steps.begin(), steps.end(),
                        [](const LoweredStep& step) { return static_cast<bool>(step.result); });
  find_channel_views(steps, program);
  return steps;
}

}  // namespace offramp::cpu

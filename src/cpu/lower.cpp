#include "cpu/lower.h"

#include <algorithm>

#include "cpu/channel_views.h"
#include "cpu/integer/select.h"
#include "program/quantised.h"

namespace offramp::cpu {
namespace {

/// Has a float product compute its own weights, where they are dequantised or scaled constants.
void defer_weights(LoweredStep& step, const Program& program, const Constants& constants) {
  if (!is_product(step) || step.integers || !constants.recipe(step.inputs[1]) || constants.recipe(step.outputs[0]))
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

/// Takes residuals and activations into the products whose results are floats, and joins element-wise ops.
class Fuser {
 public:
  Fuser(const Program& program, const std::vector<LoweredStep>& steps)
      : program_(program), uses_(count_uses(steps, program)), open_(uses_.size(), -1) {}

  void add(LoweredStep step) {
    if (!step.result && !step.integers && (fuse_residual(step) || fuse_activation(step) || extend_chain(step))) return;
    const bool open = (is_product(step) || (can_chain(step.op) && !step.integers)) && !step.result &&
                      type_of(step.outputs[0]).dtype == DType::float32;
    push(std::move(step), open);
  }

  std::vector<LoweredStep> take() {
    std::erase_if(steps_, [](const LoweredStep& step) { return step.outputs.empty(); });
    return std::move(steps_);
  }

 private:
  const Type& type_of(TensorId tensor) const { return program_.tensors()[tensor].type; }

  bool is_open_product(TensorId tensor) const { return open_[tensor] >= 0 && is_product(steps_[open_[tensor]]); }

  void push(LoweredStep step, bool open) {
    if (open && uses_[step.outputs[0]] == 1) open_[step.outputs[0]] = static_cast<int>(steps_.size());
    steps_.push_back(std::move(step));
  }

  /// Takes out the step that makes `tensor`, to run in place of `next`, where all that `next` needs is ready.
  LoweredStep absorb(TensorId tensor, const Step& next) {
    LoweredStep product = std::move(steps_[open_[tensor]]);
    steps_[open_[tensor]].outputs.clear();
    product.outputs = next.outputs;
    add_sources(product, next.sources);
    return product;
  }

  bool fuse_residual(const Step& step) {
    const auto* binary = std::get_if<ops::Binary>(&step.op);
    if (!binary || binary->kind != ops::Binary::Kind::add || type_of(step.inputs[0]) != type_of(step.inputs[1])) {
      return false;
    }
    const auto place = [&](TensorId tensor) {
      return is_open_product(tensor) && !steps_[open_[tensor]].epilogue.residual ? open_[tensor] : -1;
    };
    // Of two products, the later one has the shorter way to move.
    const size_t side = place(step.inputs[0]) > place(step.inputs[1]) ? 0 : 1;
    if (place(step.inputs[side]) < 0) return false;
    LoweredStep product = absorb(step.inputs[side], step);
    product.inputs.resize(std::max(product.inputs.size(), kResidualInput + 1), kAbsent);
    product.inputs[kResidualInput] = step.inputs[1 - side];
    product.epilogue.residual = true;
    push(std::move(product), true);
    return true;
  }

  bool fuse_activation(const LoweredStep& step) {
    const auto* unary = std::get_if<ops::Unary>(&step.op);
    if (!unary || !is_open_product(step.inputs[0])) return false;
    const std::optional<kernels::Activation> activation = as_activation(*unary);
    if (!activation || (step.reproducible && activation->kind != kernels::Activation::Kind::clamp)) return false;
    LoweredStep product = absorb(step.inputs[0], step);
    product.epilogue.activation = *activation;
    push(std::move(product), false);
    return true;
  }

  bool extend_chain(const Step& step) {
    if (!can_chain(step.op)) return false;
    for (size_t side = 0; side < step.inputs.size(); ++side) {
      const TensorId input = step.inputs[side];
      if (open_[input] < 0 || is_open_product(input) || type_of(input) != type_of(step.outputs[0]) ||
          steps_[open_[input]].inputs.size() + step.inputs.size() - 1 > kMostChainInputs) {
        continue;
      }
      LoweredStep chain = absorb(input, step);
      chain.links.push_back({step.op, side == 1});
      if (step.inputs.size() == 2) chain.inputs.push_back(step.inputs[1 - side]);
      push(std::move(chain), true);
      return true;
    }
    return false;
  }

  const Program& program_;
  std::vector<int> uses_;
  /// For a tensor with one use, made by a chain or by a product that has no activation yet: that step's place.
  /// Otherwise -1.
  std::vector<int> open_;
  std::vector<LoweredStep> steps_;
};

}  // namespace

bool is_product(const Step& step) {
  return std::holds_alternative<ops::Conv>(step.op) || std::holds_alternative<ops::MatMul>(step.op) ||
         std::holds_alternative<ops::ConvTranspose>(step.op);
}

void add_sources(Step& step, const std::vector<std::string>& sources) {
  for (const std::string& source : sources) {
    if (std::ranges::count(step.sources, source) == 0) step.sources.push_back(source);
  }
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

  Fuser fuser(program, steps);
  for (LoweredStep& step : steps) fuser.add(std::move(step));
  steps = fuser.take();
  // Constants would otherwise stand between the steps of a pipeline.
  std::stable_partition(steps.begin(), steps.end(),
                        [](const LoweredStep& step) { return static_cast<bool>(step.result); });
  find_channel_views(steps, program);
  return steps;
}

}  // namespace offramp::cpu

#include "cpu/fuse.h"

#include <algorithm>

namespace offramp::cpu {
namespace {

class Fuser {
 public:
  Fuser(const Program& program, const std::vector<LoweredStep>& steps)
      : program_(program), uses_(count_uses(steps, program)), open_(uses_.size(), -1) {}

  void add(LoweredStep step) {
    if (!step.result && !step.integers && (fuse_residual(step) || fuse_activation(step) || extend_chain(step))) return;
    const bool open = (is_product(step.op) || (can_chain(step.op) && !step.integers)) && !step.result &&
                      type_of(step.outputs[0]).dtype == DType::float32;
    push(std::move(step), open);
  }

  std::vector<LoweredStep> take() {
    std::erase_if(steps_, [](const LoweredStep& step) { return step.outputs.empty(); });
    return std::move(steps_);
  }

 private:
  const Type& type_of(TensorId tensor) const { return program_.tensors()[tensor].type; }

  bool is_open_product(TensorId tensor) const { return open_[tensor] >= 0 && is_product(steps_[open_[tensor]].op); }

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
          steps_[open_[input]].inputs.size() + step.inputs.size() - 1 > kMostChainInputs ||
          steps_[open_[input]].links.size() == kMostChainLinks) {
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

void fuse_floats(std::vector<LoweredStep>& steps, const Program& program) {
  Fuser fuser(program, steps);
  for (LoweredStep& step : steps) fuser.add(std::move(step));
  steps = fuser.take();
}

}  // namespace offramp::cpu

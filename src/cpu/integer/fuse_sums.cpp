#include <algorithm>

#include "cpu/integer/select.h"
#include "program/quantised.h"

namespace offramp::cpu {
namespace {

bool can_take_a_sum(const LoweredStep& step, const Program& program) {
  if (!step.integers || step.integers->weight_scales.empty() || step.integers->sum) return false;
  const bool may_be_depthwise =
      std::holds_alternative<ops::Conv>(step.op) && program.tensors()[step.inputs[1]].type.shape[1] == 1;
  return is_8_bit_integer(step.integers->output.dtype) && !may_be_depthwise;
}

bool is_sum_of_like_shapes(const LoweredStep& step, const Program& program) {
  const auto* binary = std::get_if<ops::Binary>(&step.op);
  return step.integers && binary && binary->kind == ops::Binary::Kind::add &&
         program.tensors()[step.inputs[0]].type.shape == program.tensors()[step.inputs[1]].type.shape;
}

/// The product, which makes input `side` of the sum, is to run in the sum's place.
LoweredStep fused(LoweredStep product, const LoweredStep& sum, size_t side) {
  const IntegerGroup& added = sum.integers.value();
  product.integers.value().sum = {
      added.inputs[1 - side], added.inputs[side].scale, side == 1, added.output, added.least, added.greatest};
  product.epilogue.residual = true;
  product.inputs.resize(kResidualInput + 1, kAbsent);
  product.inputs[kResidualInput] = sum.inputs[1 - side];
  product.outputs = sum.outputs;
  add_sources(product, sum.sources);
  return product;
}

}  // namespace

void fuse_sums(std::vector<LoweredStep>& steps, const Program& program) {
  const std::vector<int> uses = count_uses(steps, program);
  // For a tensor with one use, the place of the product that makes it and could take a sum.
  std::vector<int> makers(uses.size(), -1);
  for (int i = 0; i < steps.size(); ++i) {
    LoweredStep& step = steps[i];
    if (can_take_a_sum(step, program) && uses[step.outputs[0]] == 1) makers[step.outputs[0]] = i;
    if (!is_sum_of_like_shapes(step, program)) continue;
    const size_t side = makers[step.inputs[0]] > makers[step.inputs[1]] ? 0 : 1;
    if (makers[step.inputs[side]] < 0) continue;
    LoweredStep& product = steps[makers[step.inputs[side]]];
    // The sum may read the product's bytes with another zero point than they were made with.
    if (product.integers.value().output.unsigned_zero() != step.integers.value().inputs[side].unsigned_zero()) continue;
    step = fused(product, step, side);
    product.outputs.clear();
  }
  std::erase_if(steps, [](const LoweredStep& step) { return step.outputs.empty(); });
}

}  // namespace offramp::cpu

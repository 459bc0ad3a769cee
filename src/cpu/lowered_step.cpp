#include "base/error.h"
#include "cpu/lower.h"
#include "cpu/prepare.h"
#include "cpu/traits.h"
#include "kernels/reproducible.h"

namespace offramp::cpu {
namespace {

void expect_equal(const Dims& a, const Dims& b) {
  if (a != b) fail(ErrorCode::invalid_input, "the shapes {} and {} were to be equal", to_string(a), to_string(b));
}

StepResults infer_chain(const LoweredStep& step, Operands inputs) {
  size_t next = std::holds_alternative<ops::Binary>(step.op) ? 2 : 1;
  StepResults results{infer(step.op, inputs.first(next))};
  const Type& type = results.outputs[0].type;
  results.flops = flops(step.op, inputs.first(next), type).value();
  for (const Link& link : step.links) {
    std::vector<const Operand*> operands{results.outputs.data()};
    if (std::holds_alternative<ops::Binary>(link.op)) operands.push_back(inputs[next++]);
    expect_equal(infer(link.op, operands)[0].shape(), type.shape);
    results.flops += flops(link.op, operands, type).value();
  }
  return results;
}

}  // namespace

StepResults infer_step(const LoweredStep& step, Operands inputs) {
  if (step.result) return {{constant_operand(step.result)}};
  if (!step.links.empty()) return infer_chain(step, inputs);
  const IntegerGroup* group = step.integers ? &*step.integers : nullptr;
  if (group && !group->table.empty()) {
    return {{{{group->output.dtype, inputs[0]->shape()}}}, product(inputs[0]->shape()).value()};
  }

  // The op sees the real numbers, and only its own inputs.
  std::vector<const Operand*> operands(inputs.begin(), inputs.end());
  if (step.epilogue.residual || (group && group->dynamic)) operands.resize(kResidualInput);
  std::vector<Operand> masks;
  if (step.mask_steps) operands = attention_operands(*step.mask_steps, inputs, masks);
  std::array<Operand, 2> reals;
  for (size_t i = 0; group && i < group->inputs.size(); ++i) {
    operands[i] = &(reals[i] = {{DType::float32, inputs[i]->shape()}});
  }
  if (step.weights) operands[1] = &(reals[1] = {step.weights_type});

  StepResults results{infer(step.op, operands)};
  Type& type = results.outputs[0].type;
  if (step.epilogue.residual) expect_equal(type.shape, inputs[kResidualInput]->shape());
  if (to_static(type.shape)) results.flops = flops(step.op, operands, type).value();
  if (group) type.dtype = (group->sum ? group->sum->output : group->output).dtype;
  return results;
}

void add_own_constants(const LoweredStep& step, Signature& signature) {
  for (const size_t input : step.dequantised_inputs) signature.inputs[input].constant = true;
  if (step.weights) {
    signature.inputs[1] = {.present = true,
                           .shape = to_static(step.weights_type.shape).value(),
                           .constant = true,
                           .compute = step.weights};
  }
}

Kernel prepare_step(const LoweredStep& step, Signature signature) {
  const kernels::Table& table = step.reproducible ? kernels::reproducible(signature.kernels) : signature.kernels;
  const Signature chosen{std::move(signature.inputs),
                         std::move(signature.outputs),
                         table,
                         signature.threads,
                         signature.memo,
                         signature.pool,
                         signature.whole};
  const bool is_plain = step.links.empty() && !step.mask_steps && !step.integers;
  if (is_plain || chosen.outputs[0].size() == 0) return prepare_op(step.op, step.epilogue, chosen);
  check_kernel_sizes(chosen);
  if (step.mask_steps) return prepare_banded_attention(std::get<ops::Attention>(step.op), *step.mask_steps, chosen);
  return step.integers ? prepare_integers(step.op, *step.integers, step.epilogue, chosen)
                       : prepare_chain(step.op, step.links, chosen);
}

}  // namespace offramp::cpu

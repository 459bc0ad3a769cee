#include "base/error.h"
#include "cpu/lower.h"
#include "cpu/prepare.h"
#include "kernels/reproducible.h"

namespace offramp::cpu {

StepResults infer_step(const LoweredStep& step, Operands inputs) {
  if (step.result) return {{constant_operand(step.result)}};
  const IntegerGroup* group = step.integers ? &*step.integers : nullptr;
  if (group && !group->table.empty()) {
    return {{{{group->output.dtype, inputs[0]->shape()}}}, product(inputs[0]->shape()).value()};
  }

  // The op sees the real numbers, and only its own inputs.
  std::vector<const Operand*> operands(inputs.begin(), inputs.end());
  if (step.epilogue.residual || (group && group->dynamic)) operands.resize(kResidualInput);
  std::array<Operand, 2> reals;
  for (size_t i = 0; group && i < group->inputs.size(); ++i) {
    operands[i] = &(reals[i] = {{DType::float32, inputs[i]->shape()}});
  }
  if (step.weights) operands[1] = &(reals[1] = {step.weights_type});

  StepResults results{infer(step.op, operands)};
  Type& type = results.outputs[0].type;
  if (step.epilogue.residual && inputs[kResidualInput]->shape() != type.shape) {
    fail(ErrorCode::invalid_input, "the shapes {} and {} were to be equal", to_string(type.shape),
         to_string(inputs[kResidualInput]->shape()));
  }
  if (to_static(type.shape)) results.flops = flops(step.op, operands, type).value();
  if (group) type.dtype = (group->sum ? group->sum->output : group->output).dtype;
  return results;
}

Kernel prepare_step(const LoweredStep& step, Signature signature) {
  for (const size_t input : step.dequantised_inputs) signature.inputs[input].constant = true;
  if (step.weights) {
    signature.inputs[1] = {.present = true,
                           .shape = to_static(step.weights_type.shape).value(),
                           .constant = true,
                           .compute = step.weights};
  }
  const kernels::Table& table = step.reproducible ? kernels::reproducible(signature.kernels) : signature.kernels;
  const Signature chosen{std::move(signature.inputs),
                         std::move(signature.outputs),
                         table,
                         signature.threads,
                         signature.memo,
                         signature.pool,
                         signature.whole};
  return step.integers ? prepare_integers(step.op, *step.integers, step.epilogue, chosen)
                       : prepare_op(step.op, step.epilogue, chosen);
}

}  // namespace offramp::cpu

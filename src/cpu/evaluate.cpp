#include "cpu/evaluate.h"

#include <algorithm>

#include "base/elements.h"
#include "base/error.h"
#include "base/memory.h"
#include "cpu/prepare.h"
#include "kernels/reproducible.h"

namespace offramp::cpu {

Slot to_slot(const Operand* operand, bool constant) {
  if (!operand) return {};
  std::optional<Ints> shape = to_static(operand->shape());
  if (!shape) fail(ErrorCode::limit, "a size overflows");
  return {true, operand->dtype(), std::move(*shape), operand->constant, constant};
}

std::vector<Tensor> run_once(const Kernel& kernel, const Signature& signature) {
  if (kernel.view_offset) {
    const auto whole = std::make_shared<Tensor>(signature.inputs[0].value);
    const Slot& output = signature.outputs[0];
    return {
        Tensor::view(output.dtype, output.shape, static_cast<const char*>(whole->data()) + *kernel.view_offset, whole)};
  }
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<const void*> sources;
  std::vector<void*> targets;
  targets.reserve(signature.outputs.size());
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const Tensor& value = signature.inputs[i].value;
    const bool as_it_is = !value || std::ranges::binary_search(kernel.takes_unaligned, i);
    sources.push_back(inputs.emplace_back(as_it_is ? value : aligned(value)).data());
  }
  for (const Slot& slot : signature.outputs)
    targets.push_back(outputs.emplace_back(slot.dtype, slot.shape).mutable_data());
  const auto scratch = allocate(kernel.scratch_bytes);
  kernel.run({sources.data(), targets.data(), scratch.get(), ThreadPool::alone()});
  return outputs;
}

std::vector<Tensor> evaluate(const Op& op, Operands inputs, const std::vector<Operand>& outputs) {
  Memo memo;
  Signature signature{{}, {}, kernels::reproducible(kernels::chosen_table()), 1, memo};
  for (const Operand* input : inputs) signature.inputs.push_back(to_slot(input, true));
  for (const Operand& output : outputs) signature.outputs.push_back(to_slot(&output, false));
  return run_once(prepare_op(op, {}, signature), signature);
}

}  // namespace offramp::cpu

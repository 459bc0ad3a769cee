#include "cpu/evaluate.h"

#include <algorithm>

#include "base/elements.h"
#include "base/error.h"
#include "base/memory.h"
#include "cpu/prepare.h"
#include "cpu/traits.h"
#include "cpu/unpacked.h"
#include "kernels/reproducible.h"

namespace offramp::cpu {
namespace {

/// Whether the op's kernel works on packed elements as they are. The others see each in a byte of its own.
bool takes_packed(const Op& op, const Signature& signature) {
  if (const auto* gather = std::get_if<ops::Gather>(&op)) {
    const Slot& table = signature.inputs[0];
    return around_axis(table.shape, gather->axis).inner * bit_width(table.dtype) % 8 == 0;
  }
  return std::holds_alternative<ops::Cast>(op) || std::holds_alternative<ops::Bitcast>(op) ||
         std::holds_alternative<ops::Reshape>(op);
}

}  // namespace

Kernel prepare_op(const Op& op, const Epilogue& epilogue, const Signature& signature) {
  const auto is_empty = [](const Slot& output) { return output.size() == 0; };
  if (std::ranges::all_of(signature.outputs, is_empty) && !std::holds_alternative<ops::Check>(op)) {
    return {"empty", [](const Call&) {}};
  }
  return std::visit(
      [&]<class T>(const T& concrete) -> Kernel {
        if constexpr (std::is_same_v<T, ops::Shape>) {
          // Inference works out its values, which is all that running it would do.
          fail(ErrorCode::limit, "a size overflows, or is divided by zero");
        } else if constexpr (requires { T::arguments_from; } || std::is_same_v<T, ops::Opaque>) {
          fail(ErrorCode::unsupported, "it has no kernel: the runtime runs bodies and regions");
        } else if constexpr (requires { prepare(concrete, epilogue, signature); }) {
          return prepare(concrete, epilogue, signature);
        } else {
          if (!has_packed(signature) || takes_packed(op, signature)) return prepare(concrete, signature);
          return unpacked_kernel(signature, [&](const Signature& bytes) { return prepare(concrete, bytes); });
        }
      },
      op);
}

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
    const bool as_it_is = !value || std::ranges::count(kernel.takes_unaligned, i) > 0;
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

#include "passes/folder.h"

#include "base/error.h"
#include "base/ration.h"
#include "cpu/afford.h"
#include "cpu/evaluate.h"

namespace offramp::passes {
namespace {

bool is_worth_folding(const Op& op, Operands inputs, const std::vector<Operand>& outputs) {
  // Quantised weights stay as they are, for whatever can compute in integers.
  if (std::holds_alternative<ops::Dequantize>(op)) return false;
  // Room for a table or a mask, and for widening 8-bit weights to floats.
  size_t room = size_t{1} << 20;
  for (const Operand* input : inputs) room += input ? 4 * input->constant.byte_size() : 0;
  return std::ranges::all_of(outputs, [&](const Operand& output) {
    const std::optional<Ints> shape = to_static(output.shape());
    return shape && byte_size(output.dtype(), element_count(*shape)) <= room;
  });
}

}  // namespace

std::vector<Tensor> fold_within_ration(const Op& op, Operands inputs, const std::vector<Operand>& outputs) {
  if (!is_worth_folding(op, inputs, outputs) || !cpu::afford(op, inputs, outputs)) return {};
  try {
    return cpu::evaluate(op, inputs, outputs);
  } catch (const Error& error) {
    // Bad data, such as an index out of range, is an error only if the node is ever run.
    if (error.code() != ErrorCode::invalid_input) throw;
    return {};
  }
}

std::vector<Tensor> fold_if_cheap(const Op& op, Operands inputs, const std::vector<Operand>& outputs) {
  const Ration own(1 << 24);
  for (const Operand* input : inputs) Ration::earn(input ? input->constant.byte_size() : 0);
  return fold_within_ration(op, inputs, outputs);
}

Folder sparing_weights(Folder folder) {
  return [folder = std::move(folder)](const Op& op, Operands inputs, const std::vector<Operand>& outputs) {
    constexpr size_t kLeastBytes = size_t{1} << 17;
    const auto* binary = std::get_if<ops::Binary>(&op);
    const bool scales_weights = binary && binary->kind == ops::Binary::Kind::mul && inputs[0]->rank() > 1 &&
                                inputs[0]->constant.byte_size() >= kLeastBytes;
    return scales_weights ? std::vector<Tensor>() : folder(op, inputs, outputs);
  };
}

}  // namespace offramp::passes

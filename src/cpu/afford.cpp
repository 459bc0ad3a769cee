#include "cpu/afford.h"

#include <algorithm>

#include "base/budget.h"
#include "base/ration.h"
#include "cpu/evaluate.h"

namespace offramp::cpu {
namespace {

double bytes_in(std::span<const Slot> slots) {
  double bytes = 0;
  for (const Slot& slot : slots) bytes += static_cast<double>(byte_size(slot.dtype, slot.size()));
  return bytes;
}

double work_of(const Op& op, std::span<const Slot> inputs, std::span<const Slot> outputs, int64_t flops) {
  const bool is_packed_product = is_one_of<ops::MatMul, ops::Conv>(op) && outputs[0].dtype == DType::float32;
  const bool reads_part = is_one_of<ops::Slice, ops::Gather, ops::GatherElements, ops::GatherND>(op) && !inputs.empty();
  const double work = static_cast<double>(flops) / (is_packed_product ? 16 : 1) +
                      bytes_in(inputs.subspan(reads_part ? 1 : 0)) + bytes_in(outputs);
  return is_one_of<ops::TopK, ops::DFT, ops::Resize, ops::GridSample>(op) ? 16 * work : work;
}

/// Folded weights take as much again once they are packed, and half of the limit is kept for the run. Shapes and other
/// small results always fit.
bool has_room_for(double bytes) {
  constexpr double kSmall = 1 << 14;
  const Account account;
  return bytes <= kSmall || static_cast<double>(account.taken()) + bytes <= static_cast<double>(account.limit()) / 4;
}

}  // namespace

bool afford(const Op& op, const std::vector<Slot>& inputs, const std::vector<Slot>& outputs, int64_t flops) {
  // Their data decides how long they take.
  if (is_one_of<ops::NonMaxSuppression, ops::RoiPool>(op)) return false;
  if (is_one_of<ops::Reshape>(op)) return true;
  return has_room_for(bytes_in(outputs)) && Ration::spend(work_of(op, inputs, outputs, flops));
}

bool afford(const Op& op, Operands inputs, const std::vector<Operand>& outputs) {
  std::vector<Slot> read(inputs.size());
  std::vector<Slot> written(outputs.size());
  std::ranges::transform(inputs, read.begin(), [](const Operand* input) { return to_slot(input, true); });
  std::ranges::transform(outputs, written.begin(), [](const Operand& output) { return to_slot(&output, false); });
  const Dim arithmetic = flops(op, inputs, outputs[0].type);
  return arithmetic.is_static() && afford(op, read, written, arithmetic.value());
}

}  // namespace offramp::cpu

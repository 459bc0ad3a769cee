#include "cpu/allowance.h"

#include <algorithm>
#include <limits>

#include "base/stored_tensor.h"
#include "cpu/evaluate.h"

namespace offramp::cpu {
namespace {

constexpr size_t kLeastEarning = 4096;
constexpr double kEarnedByAByte = 64;

double work_of(const Op& op, std::span<const Slot> inputs, std::span<const Slot> outputs, int64_t flops) {
  // Their data decides.
  if (is_one_of<ops::NonMaxSuppression, ops::RoiPool>(op)) return std::numeric_limits<double>::infinity();
  const bool is_packed_product = is_one_of<ops::MatMul, ops::Conv>(op) && outputs[0].dtype == DType::float32;
  const bool reads_part = is_one_of<ops::Slice, ops::Gather, ops::GatherElements, ops::GatherND>(op);
  double work = static_cast<double>(flops) / (is_packed_product ? 16 : 1);
  for (const std::span<const Slot> slots : {inputs.subspan(reads_part && !inputs.empty() ? 1 : 0), outputs}) {
    for (const Slot& slot : slots) work += static_cast<double>(byte_size(slot.dtype, slot.size()));
  }
  return is_one_of<ops::TopK, ops::DFT, ops::Resize, ops::GridSample>(op) ? 16 * work : work;
}

/// Asking for the address of a compiled model's constant may unpack it.
const void* identity_of(const Tensor& tensor) {
  const StoredTensor* stored = StoredTensor::of(tensor);
  return stored ? stored : tensor.data();
}

}  // namespace

bool Allowance::spend(const Op& op, const std::vector<Slot>& inputs, const std::vector<Slot>& outputs, int64_t flops) {
  for (const Slot& input : inputs) {
    const size_t bytes = input.value.byte_size();
    if (bytes >= kLeastEarning && seen_.insert(identity_of(input.value)).second) {
      left_ += kEarnedByAByte * static_cast<double>(bytes);
    }
  }
  const double work = work_of(op, inputs, outputs, flops);
  if (work > left_) return false;
  left_ -= work;
  return true;
}

bool Allowance::spend(const Op& op, Operands inputs, const std::vector<Operand>& outputs) {
  std::vector<Slot> read(inputs.size());
  std::vector<Slot> written(outputs.size());
  std::ranges::transform(inputs, read.begin(), [](const Operand* input) { return to_slot(input, true); });
  std::ranges::transform(outputs, written.begin(), [](const Operand& output) { return to_slot(&output, false); });
  const Dim arithmetic = flops(op, inputs, outputs[0].type);
  return arithmetic.is_static() && spend(op, read, written, arithmetic.value());
}

void Allowance::note_results(const std::vector<Tensor>& results) {
  for (const Tensor& result : results) {
    if (result.byte_size() >= kLeastEarning) seen_.insert(identity_of(result));
  }
}

}  // namespace offramp::cpu

#pragma once

#include <unordered_set>

#include "cpu/kernel.h"
#include "ops/op.h"

namespace offramp::cpu {

/// How much may be computed ahead of a run, where no timeout applies. It is some seconds' work, and more in proportion
/// to the model's weights. What it cannot pay for is left to the run.
class Allowance {
 public:
  /// Says whether the op, whose inputs are known, may be computed now. If so, it pays.
  bool spend(const Op& op, const std::vector<Slot>& inputs, const std::vector<Slot>& outputs, int64_t flops);
  bool spend(const Op& op, Operands inputs, const std::vector<Operand>& outputs);
  /// These came of spending, so they are no weights, and earn nothing when they are read.
  void note_results(const std::vector<Tensor>& results);

 private:
  /// In bytes read or written, or in arithmetic that takes about as long.
  double left_ = 1 << 30;
  std::unordered_set<const void*> seen_;
};

}  // namespace offramp::cpu

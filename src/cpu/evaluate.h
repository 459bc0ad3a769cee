#pragma once

#include "cpu/epilogue.h"
#include "cpu/kernel.h"
#include "ops/op.h"

namespace offramp::cpu {

/// A Slot for an operand of static shape, or for an absent one.
Slot to_slot(const Operand* operand, bool constant);

/// Runs a prepared kernel once, outside any plan: every input of `signature` has its value.
std::vector<Tensor> run_once(const Kernel& kernel, const Signature& signature);

/// Computes an op on constants, on the calling thread. `outputs` are as `infer` gives them.
std::vector<Tensor> evaluate(const Op& op, Operands inputs, const std::vector<Operand>& outputs);

}  // namespace offramp::cpu

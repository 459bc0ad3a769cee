#pragma once

#include "cpu/kernel.h"
#include "ops/op.h"

namespace offramp::cpu {

/// Says whether an op may be computed now, ahead of any run, and if so takes its work from the Ration. Otherwise it is
/// left to the run, as it also is where its results would crowd the memory limit.
bool afford(const Op& op, const std::vector<Slot>& inputs, const std::vector<Slot>& outputs, int64_t flops);
/// The same for operands of fixed shapes.
bool afford(const Op& op, Operands inputs, const std::vector<Operand>& outputs);

}  // namespace offramp::cpu

#pragma once

#include "cpu/kernel.h"
#include "program/program.h"

// A bias or a mask has an element for each query and key, but is nearly always made, element by element, from vectors
// of positions and of padding. An attention takes in the steps that do so, and runs them for a band of queries at a
// time, so that its memory grows only linearly with the sequence.

namespace offramp::cpu {

struct LoweredStep;

/// Operands are numbered: the attention's inputs, and then the result of each of these steps.
struct MaskSteps {
  struct Step {
    Op op;
    std::vector<size_t> inputs;
  };

  std::vector<Step> steps;
  /// The operands that take the place of the bias and the mask, where those are made here.
  std::array<std::optional<size_t>, 2> results;
};

/// Sets the attentions' `mask_steps`, whose inputs then follow the op's own. It leaves the steps that it has copied.
void take_in_mask_steps(std::vector<LoweredStep>& steps, const Program& program);

/// The five operands of the attention itself. `made` keeps those that the steps make.
std::vector<const Operand*> attention_operands(const MaskSteps& masks, Operands inputs, std::vector<Operand>& made);

Kernel prepare_banded_attention(const ops::Attention& op, const MaskSteps& masks, const Signature& signature);

}  // namespace offramp::cpu

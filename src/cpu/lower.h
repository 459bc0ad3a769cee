#pragma once

#include <memory>
#include <vector>

#include "cpu/attention/mask_steps.h"
#include "cpu/chain.h"
#include "cpu/constants.h"
#include "cpu/integer/group.h"

namespace offramp::cpu {

/// Some channels of the result of a concat along the last axis.
struct ChannelPlace {
  TensorId whole;
  int64_t channels;
  int64_t first;

  bool operator==(const ChannelPlace&) const = default;
};

/// A step of the Program, with the steps around it that it has taken in.
struct LoweredStep : Step {
  Epilogue epilogue;
  /// Of an element-wise op, those that follow it in the same pass.
  std::vector<Link> links;
  /// Set if the step runs on integers. Its inputs and its output are then those before each Dequantize and after the
  /// Quantize.
  std::optional<IntegerGroup> integers;
  /// Of an attention that makes its own bias or mask.
  std::optional<MaskSteps> mask_steps;
  /// Whether its floats must round alike on every instruction set.
  bool reproducible = false;

  /// Of a step that only dequantises constants, which then has no inputs.
  Tensor result;
  /// The inputs that are such results.
  std::vector<size_t> dequantised_inputs;
  /// A float product dequantises its weights only while it packs them. Its input 1 is then absent.
  Constants::Recipe weights;
  Type weights_type;

  /// Where it should write its result, so that a concat finds it there.
  std::optional<ChannelPlace> place;
  /// Of a slice or a reshape: whether its result may be left where it is, as some channels of a wider tensor.
  bool views_channels = false;

  std::shared_ptr<Memo> memo = std::make_shared<Memo>();
};

/// The Program's steps as the CPU runs them. They refer to its tensors, though no longer to all.
std::vector<LoweredStep> lower(const Program& program, const kernels::Table& kernels);

/// How often the steps and the outputs refer to each tensor.
std::vector<int> count_uses(const std::vector<LoweredStep>& steps, const Program& program);

/// Repeats are dropped when lowering ends.
void add_sources(Step& step, const std::vector<std::string>& sources);

struct StepResults {
  std::vector<Operand> outputs;
  int64_t flops = 0;
};

/// `infer`, `flops` and `prepare_op` for a lowered step, whose inputs have static shapes.
StepResults infer_step(const LoweredStep& step, Operands inputs);
/// Marks the inputs that are computed from constants as such. A signature needs this before it is prepared.
void add_own_constants(const LoweredStep& step, Signature& signature);
Kernel prepare_step(const LoweredStep& step, Signature signature);

}  // namespace offramp::cpu

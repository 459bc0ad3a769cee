#include "cpu/attention/mask_steps.h"

#include <algorithm>
#include <set>

#include "cpu/attention/attention.h"
#include "cpu/lower.h"

namespace offramp::cpu {
namespace {

/// Up to this many elements, it is better to make a mask once for all the layers.
constexpr int64_t kSmallMask = int64_t{1} << 18;
constexpr size_t kMostMaskSteps = 32;

bool spans_queries_and_keys(const Dims& shape) {
  return shape.size() >= 2 && shape.end()[-2] != 1 && shape.back() != 1;
}

class MaskTracer {
 public:
  MaskTracer(const std::vector<LoweredStep>& steps, const Program& program)
      : steps_(steps), program_(program), makers_(program.tensors().size(), -1) {
    for (size_t index = 0; index < steps.size(); ++index) {
      for (const TensorId output : steps[index].outputs) makers_[output] = static_cast<int>(index);
    }
  }

  /// Adds the places of the steps that make `tensor`. False unless they start from vectors and constants alone.
  bool trace(TensorId tensor, std::set<int>& places) const {
    if (!spans_queries_and_keys(shape_of(tensor)) || program_.tensors()[tensor].constant) return true;
    const int place = makers_[tensor];
    if (place < 0 || !works_by_rows(steps_[place])) return false;
    if (!places.insert(place).second) return true;
    return places.size() <= kMostMaskSteps &&
           std::ranges::all_of(steps_[place].inputs, [&](TensorId input) { return trace(input, places); });
  }

  bool is_small(TensorId tensor) const {
    const std::optional<Ints> shape = to_static(shape_of(tensor));
    return shape && element_count(*shape) <= kSmallMask;
  }

 private:
  const Dims& shape_of(TensorId tensor) const { return program_.tensors()[tensor].type.shape; }

  bool follows_from_shapes(TensorId tensor) const {
    const int place = makers_[tensor];
    return place < 0 ? bool{program_.tensors()[tensor].constant} : std::holds_alternative<ops::Shape>(steps_[place].op);
  }

  bool works_by_rows(const LoweredStep& step) const {
    const auto has_whole_bytes = [&](TensorId tensor) {
      return tensor != kAbsent && bit_width(program_.tensors()[tensor].type.dtype) >= 8;
    };
    if (step.integers || !std::ranges::all_of(step.inputs, has_whole_bytes) || !has_whole_bytes(step.outputs[0])) {
      return false;
    }
    const Op& op = step.op;
    // A plan waits for the parameters of a step, but not for those of the steps that it has taken in.
    if (is_parameter(op, 1) && !follows_from_shapes(step.inputs[1])) return false;
    if (std::holds_alternative<ops::Reshape>(op)) {
      const Dims& before = shape_of(step.inputs[0]);
      return before.size() >= 2 && std::equal(before.end() - 2, before.end(), shape_of(step.outputs[0]).end() - 2);
    }
    return std::holds_alternative<ops::Unary>(op) || std::holds_alternative<ops::Binary>(op) ||
           std::holds_alternative<ops::Compare>(op) || std::holds_alternative<ops::Select>(op) ||
           std::holds_alternative<ops::Cast>(op) || std::holds_alternative<ops::Expand>(op);
  }

  const std::vector<LoweredStep>& steps_;
  const Program& program_;
  std::vector<int> makers_;
};

}  // namespace

void take_in_mask_steps(std::vector<LoweredStep>& steps, const Program& program) {
  const MaskTracer tracer(steps, program);
  for (LoweredStep& attention : steps) {
    if (!std::holds_alternative<ops::Attention>(attention.op)) continue;
    std::vector<TensorId>& inputs = attention.inputs;
    std::set<int> places;
    for (size_t input = kScoreBias; input < inputs.size(); ++input) {
      std::set<int> more = places;
      if (inputs[input] != kAbsent && !tracer.is_small(inputs[input]) && tracer.trace(inputs[input], more))
        places = more;
    }
    if (places.empty()) continue;

    std::vector<TensorId> made;
    inputs.resize(kScoreMask + 1, kAbsent);
    for (const int place : places) {
      for (const TensorId input : steps[place].inputs) {
        if (std::ranges::count(made, input) == 0) inputs.push_back(input);
      }
      made.push_back(steps[place].outputs[0]);
    }
    const auto made_operand = [&](TensorId tensor) -> std::optional<size_t> {
      const auto found = std::ranges::find(made, tensor);
      return found == made.end() ? std::nullopt : std::optional(inputs.size() + (found - made.begin()));
    };
    MaskSteps& masks = attention.mask_steps.emplace();
    size_t next_input = kScoreMask + 1;
    for (const int place : places) {
      masks.steps.push_back({steps[place].op});
      for (const TensorId input : steps[place].inputs) {
        const std::optional<size_t> operand = made_operand(input);
        masks.steps.back().inputs.push_back(operand ? *operand : next_input++);
      }
    }
    for (size_t i = 0; i < masks.results.size(); ++i) {
      masks.results[i] = made_operand(inputs[kScoreBias + i]);
      if (masks.results[i]) inputs[kScoreBias + i] = kAbsent;
    }
  }
}

std::vector<const Operand*> attention_operands(const MaskSteps& masks, Operands inputs, std::vector<Operand>& made) {
  std::vector<const Operand*> operands(inputs.begin(), inputs.end());
  made.reserve(masks.steps.size());
  for (const MaskSteps::Step& step : masks.steps) {
    std::vector<const Operand*> arguments;
    arguments.reserve(step.inputs.size());
    for (const size_t input : step.inputs) arguments.push_back(operands[input]);
    operands.push_back(&made.emplace_back(infer(step.op, arguments)[0]));
  }
  for (size_t i = 0; i < masks.results.size(); ++i) {
    operands[kScoreBias + i] = operands[masks.results[i].value_or(kScoreBias + i)];
  }
  operands.resize(kScoreMask + 1);
  return operands;
}

}  // namespace offramp::cpu

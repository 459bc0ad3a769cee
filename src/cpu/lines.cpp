#include "cpu/lines.h"

namespace offramp::cpu {
namespace {

/// `AnyOp` may be const. Null unless it is a convolution or a pool.
template <class AnyOp>
auto* window_of(AnyOp& op) {
  auto* conv = std::get_if<ops::Conv>(&op);
  auto* pool = std::get_if<ops::Pool>(&op);
  return conv ? &conv->window : pool ? &pool->window : nullptr;
}

int64_t kernel_size(const Op& op, const Signature& signature, size_t axis) {
  const auto* pool = std::get_if<ops::Pool>(&op);
  return pool ? pool->kernel[axis] : signature.inputs[1].shape[axis + 2];
}

ops::Margins margins_of(const Op& op, const Signature& signature, size_t axis) {
  return ops::window_margins(*window_of(op), axis, signature.inputs[0].shape[axis + 1],
                             kernel_size(op, signature, axis));
}

bool broadcasts_inputs(const Op& op) {
  return std::holds_alternative<ops::Unary>(op) || std::holds_alternative<ops::Binary>(op) ||
         std::holds_alternative<ops::Quantize>(op) || std::holds_alternative<ops::Dequantize>(op);
}

bool has_fixed_weights(const LoweredStep& step, const Signature& signature) {
  const bool multiplies = std::holds_alternative<ops::MatMul>(step.op);
  if (!multiplies && !std::holds_alternative<ops::Conv>(step.op)) return true;
  return signature.inputs[1].constant && (!multiplies || signature.inputs[1].rank() == 2);
}

}  // namespace

bool may_work_by_lines(const LoweredStep& step) {
  if (step.result) return false;
  if (const auto* norm = std::get_if<ops::LayerNorm>(&step.op)) return norm->axis > 1;
  if (const auto* softmax = std::get_if<ops::Softmax>(&step.op)) return softmax->axis > 1;
  return broadcasts_inputs(step.op) || window_of(step.op) || std::holds_alternative<ops::MatMul>(step.op);
}

LineStrides line_strides(const Slot& slot, int64_t rank) {
  const Ints strides = slot.strides();
  const auto along = [&](int64_t axis) -> int64_t {
    axis -= rank - slot.rank();
    return axis >= 0 && slot.shape[axis] > 1 ? static_cast<int64_t>(byte_size(slot.dtype, strides[axis])) : 0;
  };
  return {along(0), along(1)};
}

LineRange LineRule::reach(size_t input, LineRange lines) const {
  if (input > 0) return lines;
  return {std::clamp<int64_t>(lines.begin * stride - margins.before, 0, input_lines),
          std::clamp<int64_t>((lines.end - 1) * stride - margins.before + extent, 0, input_lines)};
}

ops::Margins LineRule::padding(LineRange lines) const {
  // A pool's last window may reach beyond the padding.
  return {std::max<int64_t>(margins.before - lines.begin * stride, 0),
          std::clamp<int64_t>((lines.end - 1) * stride - margins.before + extent - input_lines, 0, margins.after)};
}

std::optional<LineRule> line_rule(const LoweredStep& step, const Signature& signature) {
  const Slot& output = signature.outputs[0];
  if (!may_work_by_lines(step) || output.rank() < 3 || output.size() == 0 || output.shape[1] == 1 ||
      !has_fixed_weights(step, signature) || signature.inputs[0].size() == 0) {
    return std::nullopt;
  }
  if (bit_width(output.dtype) < 8 || bit_width(signature.inputs[0].dtype) < 8) return std::nullopt;
  LineRule rule{.input_lines = output.shape[1], .inputs = std::vector<LineStrides>(signature.inputs.size())};
  for (size_t i = 0; i < rule.inputs.size(); ++i) {
    const bool has_lines = i == 0 || i == kResidualInput || broadcasts_inputs(step.op);
    if (has_lines && signature.has_input(i)) rule.inputs[i] = line_strides(signature.inputs[i], output.rank());
  }
  const ops::Window* window = window_of(step.op);
  if (!window) return rule;
  rule.input_lines = signature.inputs[0].shape[1];
  rule.extent = (kernel_size(step.op, signature, 0) - 1) * window->dilation(0) + 1;
  rule.stride = window->stride(0);
  rule.margins = margins_of(step.op, signature, 0);
  // Otherwise some lines would have no input at all.
  if (rule.margins.before >= rule.extent || rule.margins.after >= rule.extent) return std::nullopt;
  return rule;
}

Kernel prepare_lines(const LoweredStep& step, const Signature& whole, const LineRule& rule, LineRange lines) {
  Signature band{whole.inputs, whole.outputs, whole.kernels, 1, whole.memo, whole.pool, &whole};
  const int64_t rank = whole.outputs[0].rank();
  band.outputs[0].shape[0] = 1;
  band.outputs[0].shape[1] = lines.size();
  for (size_t i = 0; i < band.inputs.size(); ++i) {
    Slot& input = band.inputs[i];
    if (rule.inputs[i].image > 0) input.shape.end()[-rank] = 1;
    if (rule.inputs[i].line > 0) input.shape.end()[1 - rank] = rule.reach(i, lines).size();
    if (input.shape != whole.inputs[i].shape) input.value = {};
  }
  LoweredStep part = step;
  if (ops::Window* window = window_of(part.op)) {
    const size_t axes = rank - 2;
    window->padding = ops::Window::Padding::given;
    window->pads.resize(2 * axes);
    for (size_t axis = 0; axis < axes; ++axis) {
      const ops::Margins margins = axis == 0 ? rule.padding(lines) : margins_of(step.op, whole, axis);
      window->pads[axis] = margins.before;
      window->pads[axes + axis] = margins.after;
    }
  }
  return prepare_step(part, std::move(band));
}

}  // namespace offramp::cpu

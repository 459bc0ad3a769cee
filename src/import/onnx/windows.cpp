#include "import/onnx/windows.h"

#include <algorithm>

#include "ops/geometry.h"

namespace offramp::onnx {
namespace {

/// Empty where every entry is the least, so that equal windows are written alike.
Ints per_axis(const Call& call, std::string_view name, size_t length, int64_t least) {
  const Ints values = call.integers(name);
  require(values.empty() || values.size() == length, "it has {} {}; expected {}", values.size(), name, length);
  for (const int64_t value : values) {
    require(value >= least, "its {} include {}; expected at least {}", name, value, least);
    if (value > INT32_MAX) fail(ErrorCode::limit, "its {} include {}, more than any axis has", name, value);
  }
  return values == Ints(length, least) ? Ints{} : values;
}

}  // namespace

ops::Window read_window(const Call& call, size_t axes) {
  enum class AutoPad { given, same_upper, same_lower, valid };
  const auto mode = call.choice<AutoPad>("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
  ops::Window window{per_axis(call, "strides", axes, 1), per_axis(call, "dilations", axes, 1)};
  if (mode == AutoPad::given) window.pads = per_axis(call, "pads", 2 * axes, 0);
  if (mode == AutoPad::same_upper) window.padding = ops::Window::Padding::same_upper;
  if (mode == AutoPad::same_lower) window.padding = ops::Window::Padding::same_lower;
  return window;
}

void check_kernel_shape(const Call& call) {
  const Dims kernel = spatial_sizes(call.input(1, 3));
  const Dims declared = to_dims(call.integers("kernel_shape"));
  if (!declared.empty() && !std::ranges::equal(kernel, declared, may_equal)) {
    fail(ErrorCode::invalid_model, "its kernel_shape is {}; its weights have {}", to_string(declared),
         to_string(kernel));
  }
}

Dim margin_before(const ops::Window& window, size_t axis, const Dim& input, const Dim& kernel) {
  if (window.padding == ops::Window::Padding::given) return window.pads.empty() ? 0 : window.pads[axis];
  const Dim last_start = (ops::window_output(window, axis, input, kernel) - 1) * window.stride(axis);
  const Dim total = max(last_start + (kernel - 1) * window.dilation(axis) + 1 - input, 0);
  return floor_div(window.padding == ops::Window::Padding::same_upper ? total : total + 1, 2);
}

Value* tap_positions(const Call& call, const ops::Window& window, size_t axis, const Dims& kernel, const Dims& output,
                     const Dim& first) {
  const auto axes = static_cast<int64_t>(kernel.size());
  const int64_t after = axes - 1 - static_cast<int64_t>(axis);
  Value* taps = call.mul(call.positions(call.dim(kernel[axis]), axes + after), call.dim(window.dilation(axis)));
  Value* starts = call.mul(call.positions(call.dim(output[axis]), after), call.dim(window.stride(axis)));
  return call.add(taps, call.add(starts, call.dim(first)));
}

}  // namespace offramp::onnx

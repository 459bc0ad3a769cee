#include "import/formulas.h"
#include "import/onnx/lowerings.h"
#include "import/onnx/windows.h"
#include "ops/geometry.h"

// ONNX has the channels first. Each op here lies between two transposes, which the passes cancel.

namespace offramp::onnx {
namespace {

Values convolve(const Call& call, const Op& op) {
  Value* weights = call.input(1, 3);
  check_kernel_shape(call);
  return {call.channels_first(call.emit(op, {call.channels_last(call.input(0)), weights, call.optional_input(2)}))};
}

Values conv(const Call& call) {
  return convolve(call, ops::Conv{read_window(call, call.input(0, 3)->rank() - 2), call.integer("group", 1)});
}

Values conv_transpose(const Call& call) {
  ops::ConvTranspose op{read_window(call, call.input(0, 3)->rank() - 2), call.integer("group", 1)};
  const int64_t rank = call.input(0)->rank();
  op.output_padding = call.integers("output_padding");
  if (op.output_padding == Ints(rank - 2, 0)) op.output_padding.clear();
  op.output_sizes = call.integers("output_shape");
  // Some writers include the batch and the channels.
  if (op.output_sizes.size() == rank) op.output_sizes.erase(op.output_sizes.begin(), op.output_sizes.begin() + 2);
  return convolve(call, op);
}

Values causal_conv(const Call& call) {
  Value* x = call.input(0, 3, 3);
  Value* weights = call.input(1, 3, 3);
  const Dims& in = x->shape();
  const Dim channels = in[1].is_static() ? in[1] : weights->shape()[0];
  require_supported(channels.is_static(), "its number of channels is known only when the model runs");
  const Dim kept = weights->shape()[2] - 1;
  Value* past = call.optional_input(3) ? call.input(3, 3, 3) : call.expand(call.like(x, 0), {in[0], in[1], kept});
  require(may_equal(past->shape()[2], kept), "its state holds {} steps; expected {}", to_string(past->shape()[2]),
          to_string(kept));
  Value* all = call.concat({past, x}, 2);
  Value* y =
      call.emit(ops::Conv{.groups = channels.value()}, {call.channels_last(all), weights, call.optional_input(2)});
  if (call.choice("activation", {"none", "silu", "swish"}) > 0) y = call.unary(UnaryKind::silu, y);
  return {call.channels_first(y), call.slice(all, 2, in[2], in[2] + kept)};
}

/// Adds each tap of each window to its pixel of a padded image, with the batch and the channels as rows.
Values col2im(const Call& call) {
  Value* x = call.input(0, 3, 3);
  Value* image = call.as_list(call.input(1));
  Value* block = call.as_list(call.input(2));
  const int64_t axes = length_of(image);
  require(axes > 0 && axes <= kMostRank && length_of(block) == axes, "its image has {} sizes, and its blocks {}", axes,
          length_of(block));
  const ops::Window window = read_window(call, axes);
  Dims sizes(axes), kernel(axes), output(axes), padded(axes);
  for (int64_t i = 0; i < axes; ++i) {
    sizes[i] = as_size(call, call.gather(image, call.dim(i)));
    kernel[i] = as_size(call, call.gather(block, call.dim(i)));
    output[i] = ops::window_output(window, i, sizes[i], kernel[i]);
    padded[i] = window.pads.empty() ? sizes[i] : sizes[i] + window.pads[i] + window.pads[axes + i];
  }
  Value* places = call.dim(0);
  for (int64_t i = 0; i < axes; ++i) {
    places = call.add(call.mul(places, call.dim(padded[i])), tap_positions(call, window, i, kernel, output, 0));
  }
  const Dims planes{x->shape()[0], floor_div(x->shape()[1], product(kernel))};
  places = call.to_matrix(places, places->rank());
  Value* updates = call.transpose(call.reshape(call.widen_bits(x), {product(planes), places->shape()[0]}), {1, 0});
  Value* zeros = call.to_matrix(call.expand(call.like(updates, 0), joined(padded, planes)), axes);
  Value* sums = call.emit(ops::ScatterND{ops::Combine::add}, {zeros, places, updates});
  Value* y = call.reshape(call.transpose(sums, {1, 0}), joined(planes, padded));
  for (int64_t i = 0; i < axes; ++i) {
    const Dim margin = margin_before(window, i, sizes[i], kernel[i]);
    y = call.slice(y, 2 + i, margin, margin + sizes[i]);
  }
  return {call.cast(y, x->dtype())};
}

}  // namespace

Lowerings convolution_lowerings() {
  return {
      {"CausalConvWithState", in_float32<causal_conv>, 4, "activation"},
      {"Col2Im", col2im, 3, "dilations pads strides"},
      {"Conv", in_float32<conv>, 3, "auto_pad dilations group kernel_shape pads strides"},
      {"ConvTranspose", in_float32<conv_transpose>, 3,
       "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
  };
}

}  // namespace offramp::onnx

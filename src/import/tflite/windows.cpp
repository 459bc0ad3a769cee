#include <algorithm>
#include <utility>

#include "import/tflite/lowerings.h"

// Convolution and pooling.

namespace offramp::tflite {
namespace {

using Padding = ops::Window::Padding;

/// The options `stem`_d, `stem`_h and `stem`_w, of as many axes as there are.
Ints by_axis(const Options& options, std::string_view stem, int64_t axes, int32_t fallback) {
  Ints values;
  for (const char axis : std::string_view("dhw").substr(3 - axes)) {
    values.push_back(options.integer(fmt::format("{}_{}", stem, axis), fallback));
  }
  return values;
}

ops::Window window_of(const Options& options, int64_t axes) {
  return {by_axis(options, "stride", axes, 0),
          by_axis(options, "dilation", axes, 1),
          {},
          options.choice("padding", 2) == 0 ? Padding::same_upper : Padding::given};
}

/// Even where inference has lost their number, since it decides the groups.
int64_t input_channels(const Call& call) {
  const Dim& channels = call.stored(0, 1)->shape().back();
  if (channels.is_static()) return channels.value();
  const Ints declared = call.input_tensor(0).signature;
  return declared.empty() ? -1 : declared.back();
}

Values convolve(const Call& call, const Ints& order, int64_t groups) {
  const int64_t rank = std::ssize(order);
  return {call.activated(call.emit(ops::Conv{window_of(call.options(), rank - 2), groups},
                                   {call.input(0, rank, rank), call.weights(1, 0, order), call.bias(2, 0, 1)}))};
}

Values conv_2d(const Call& call) {
  const Dim& each = call.stored(1, 4, 4)->shape().back();
  const int64_t groups = each.is_static() && each != 0 ? input_channels(call) / each.value() : 1;
  return convolve(call, {0, 3, 1, 2}, std::max<int64_t>(groups, 1));
}

Values conv_3d(const Call& call) { return convolve(call, {4, 3, 0, 1, 2}, 1); }

Values depthwise_conv_2d(const Call& call) {
  const Dim& outputs = call.stored(1, 4, 4)->shape().back();
  int64_t channels = input_channels(call);
  const int64_t multiplier = call.options().integer("depth_multiplier");
  if (channels < 0 && outputs.is_static() && multiplier > 0) channels = outputs.value() / multiplier;
  require_supported(channels >= 0, "its number of channels is known only when the model runs");
  return convolve(call, {3, 0, 1, 2}, channels);
}

/// The gradient of the convolution that `window` makes of an input with these spatial `sizes`.
Value* convolve_transposed(const Call& call, ops::Window window, const Values& inputs, const Dims& sizes) {
  const size_t axes = sizes.size();
  const bool same = std::exchange(window.padding, Padding::given) == Padding::same_upper;
  Dims cuts(2 * axes);
  for (size_t i = 0; i < axes; ++i) {
    const int64_t stride = window.stride(i);
    require(stride > 0, "its strides include {}; expected at least 1", stride);
    const Dim extent = (inputs[1]->shape()[2 + i] - 1) * window.dilation(i) + 1;
    if (same) cuts[i] = floor_div(max(floor_div(sizes[i] - 1, stride) * stride + extent - sizes[i], 0), 2);
    cuts[axes + i] = (inputs[0]->shape()[1 + i] - 1) * stride + extent - cuts[i] - sizes[i];
  }
  if (const std::optional<Ints> known = to_static(cuts)) {
    ops::ConvTranspose op{.window = std::move(window), .output_padding = Ints(axes)};
    op.window.pads = *known;
    for (size_t i = 0; i < axes; ++i) {
      // A negative cut adds elements. The least int64 has no opposite, and inference refuses far less.
      int64_t& cut = op.window.pads[axes + i];
      if (cut < 0) op.output_padding[i] = -std::max(std::exchange(cut, 0), -INT64_MAX);
    }
    return call.emit(op, inputs);
  }
  Dims pads(2 * (axes + 2));
  for (size_t i = 0; i < 2 * axes; ++i) pads[i + (i < axes ? 1 : 3)] = Dim(0) - cuts[i];
  Value* whole = call.emit(ops::ConvTranspose{std::move(window)}, {inputs[0], inputs[1]});
  Value* y = call.emit(ops::Pad{}, {whole, nullptr, call.dims(pads)});
  return inputs[2] ? call.add(y, inputs[2]) : y;
}

Values transposed(const Call& call, const Ints& order) {
  const int64_t rank = std::ssize(order);
  const Dims shape = call.sizes(call.list(0));
  require(std::ssize(shape) == rank, "its output shape has {} sizes; expected {}", shape.size(), rank);
  const Values inputs{call.input(2, rank, rank), call.weights(1, 2, order), call.bias(3, 2, 1)};
  return {call.activated(
      convolve_transposed(call, window_of(call.options(), rank - 2), inputs, part_of(shape, 1, rank - 1)))};
}

Values transpose_conv(const Call& call) { return transposed(call, {3, 0, 1, 2}); }
Values conv_3d_transpose(const Call& call) { return transposed(call, {4, 3, 0, 1, 2}); }

Value* pooled(const Call& call, ops::Pool::Kind kind, Value* x) {
  const Ints kernel{call.options().integer("filter_height"), call.options().integer("filter_width")};
  return call.emit(ops::Pool{kind, kernel, window_of(call.options(), 2)}, {x});
}

template <ops::Pool::Kind kind>
Values pool(const Call& call) {
  return {call.activated(pooled(call, kind, call.input(0, 4, 4)))};
}

Values l2_pool(const Call& call) {
  Value* x = call.input(0, 4, 4);
  return {call.activated(call.unary(UnaryKind::sqrt, pooled(call, ops::Pool::Kind::average, call.mul(x, x))))};
}

// MediaPipe's ops have a C struct of int32 for their options: the padding, then the strides and sizes, width first.

Ints struct_fields(const Call& call, size_t count) {
  const std::string_view bytes = call.custom_options();
  require(bytes.size() >= count * sizeof(int32_t), "its options have {} bytes; expected {}", bytes.size(),
          count * sizeof(int32_t));
  Ints fields(count);
  for (size_t i = 0; i < count; ++i) fields[i] = load_unaligned<int32_t>(bytes.data(), i);
  require(fields[0] == 1 || fields[0] == 2, "its padding is {}; expected 1 or 2", fields[0]);
  return fields;
}

Values transposed_with_bias(const Call& call) {
  const Ints fields = struct_fields(call, 3);
  const bool same = fields[0] == 1;
  const ops::Window window{{fields[2], fields[1]}, {}, {}, same ? Padding::same_upper : Padding::given};
  const Values inputs{call.input(0, 4, 4), call.weights(1, 0, {3, 0, 1, 2}), call.bias(2, 0, 1)};
  Dims sizes(2);
  for (size_t i = 0; i < 2; ++i) {
    const Dim& length = inputs[0]->shape()[1 + i];
    sizes[i] = same ? length * window.stride(i) : (length - 1) * window.stride(i) + inputs[1]->shape()[2 + i];
  }
  return {convolve_transposed(call, window, inputs, sizes)};
}

/// The height and width of windows that tile a picture.
Ints tile_of(const Call& call) {
  const Ints fields = struct_fields(call, 6);
  require(fields[3] > 0 && fields[4] > 0, "its window is {} by {}", fields[4], fields[3]);
  require_supported(fields[1] == fields[3] && fields[2] == fields[4], "its strides differ from its window's sizes");
  require_supported(fields[5] == 0, "it has an activation");
  return {fields[4], fields[3]};
}

/// The second output has each greatest element's row-major place in its window.
Values max_pool_with_argmax(const Call& call) {
  const Ints tile = tile_of(call);
  Value* x = call.input(0, 4, 4);
  const Dims& shape = x->shape();
  const Dim rows = floor_div(shape[1], tile[0]);
  const Dim columns = floor_div(shape[2], tile[1]);
  require_supported(may_equal(rows * tile[0], shape[1]) && may_equal(columns * tile[1], shape[2]),
                    "its windows do not tile its input");
  Value* tiles =
      call.transpose(call.reshape(x, {shape[0], rows, tile[0], columns, tile[1], shape[3]}), {0, 1, 3, 2, 4, 5});
  tiles = call.reshape(tiles, {shape[0], rows, columns, tile[0] * tile[1], shape[3]});
  const Dims result{shape[0], rows, columns, shape[3]};
  Value* places = call.reshape(call.emit(ops::ArgReduce{ops::ArgReduce::Kind::max, 3}, {tiles}), result);
  return {call.reshape(call.reduce(ReduceKind::max, tiles, {3}), result),
          call.cast(places, call.output_tensor(1).dtype())};
}

Values max_unpool(const Call& call) {
  const Ints tile = tile_of(call);
  Value* x = call.input(0, 4, 4);
  const Dims shape = x->shape();
  const Dims spread{shape[0], shape[1], 1, shape[2], 1, shape[3]};
  Value* places = call.reshape(call.cast(call.stored(1), DType::int64), spread);
  Value* all = call.reshape(call.positions(call.dim(tile[0] * tile[1])), {tile[0], 1, tile[1], 1});
  Value* y = call.select(call.equal(places, all), call.reshape(x, spread), call.like(x, 0));
  return {call.reshape(y, {shape[0], shape[1] * tile[0], shape[2] * tile[1], shape[3]})};
}

}  // namespace

Lowerings window_lowerings() {
  return {
      {"AVERAGE_POOL_2D", pool<ops::Pool::Kind::average>, 1, kPool2DOptions},
      {"CONV_2D", conv_2d, 3, kConv2DOptions},
      {"CONV_3D", conv_3d, 3, kConv3DOptions},
      {"CONV_3D_TRANSPOSE", conv_3d_transpose, 4, kConv3DOptions},
      {"Convolution2DTransposeBias", transposed_with_bias, 3},
      {"DEPTHWISE_CONV_2D", depthwise_conv_2d, 3, kDepthwiseConv2DOptions},
      {"L2_POOL_2D", l2_pool, 1, kPool2DOptions},
      {"MAX_POOL_2D", pool<ops::Pool::Kind::max>, 1, kPool2DOptions},
      {"MaxPoolingWithArgmax2D", max_pool_with_argmax},
      {"MaxUnpooling2D", max_unpool, 2},
      {"TRANSPOSE_CONV", transpose_conv, 4, kTransposeConvOptions},
  };
}

}  // namespace offramp::tflite

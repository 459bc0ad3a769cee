#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "import/onnx/lowerings.h"

namespace offramp::onnx {
namespace {

using ops::Resize;

/// Opset 11 has an empty tensor stand for an absent input.
Value* given_input(const Call& call, size_t index) {
  Value* x = call.optional_input(index);
  return x && product(x->shape()) != 0 ? x : nullptr;
}

Value* floats(const Call& call, const std::vector<float>& values) {
  return call.graph().add_constant(Tensor::from<float>({static_cast<int64_t>(values.size())}, values));
}

/// floor(size * scale), in float32 as ONNX's shape inference has it. Unknown where a Dim cannot say that.
Dim scaled_size(const Dim& size, float scale) {
  require(scale > 0 && std::isfinite(scale), "a scale is {}; expected a positive number", scale);
  if (scale == 1) return size;
  if (size.is_static()) return convert<int64_t>(static_cast<float>(size.value()) * scale);
  constexpr int64_t kDenominator = 256;
  const float numerator = scale * kDenominator;
  return numerator == std::floor(numerator) ? floor_div(size * convert<int64_t>(numerator), kDenominator)
                                            : Dim::unknown();
}

void check_scales(const Value* x, const Value* scales) {
  require(scales->dtype() == DType::float32 && length_of(scales) == x->rank(),
          "its scales are {}; expected float32[{}]", to_string(scales->type), x->rank());
}

/// The output's sizes. Those that can be written in the input's stay symbolic, and the rest are computed.
Value* scaled_sizes(const Call& call, const Value* x, Value* scales) {
  check_scales(x, scales);
  const std::vector<double> known = scales->constant ? to_doubles(scales->constant) : std::vector<double>{};
  Ints axes;
  Dims sizes;
  for (size_t axis = 0; axis < known.size(); ++axis) {
    const Dim size = scaled_size(x->shape()[axis], static_cast<float>(known[axis]));
    if (size.is_unknown()) continue;
    axes.push_back(static_cast<int64_t>(axis));
    sizes.push_back(size);
  }
  if (sizes.size() == x->rank()) return call.dims(sizes);
  Value* computed = call.cast(call.mul(call.cast(call.dims(x->shape()), DType::float32), scales), DType::int64);
  return call.spread(call.dims(sizes), call.ints(axes), computed);
}

Value* resize_by(const Call& call, const Resize& op, Value* x, Value* scales, Value* region = nullptr) {
  // PyTorch aligns the corners of the whole pixels. The standard's cases align those of the size before it is rounded.
  const bool by_sizes = op.coordinates == Resize::Coordinates::align_corners && call.producer() == "pytorch";
  return call.emit(op, {x, scaled_sizes(call, x, scales), by_sizes ? nullptr : scales, region});
}

/// Only `nearest` takes other types than float32.
Value* resized_input(const Call& call, const Resize& op) {
  Value* x = call.input(0);
  if (op.mode == Resize::Mode::nearest) return x;
  const bool fits_float32 = is_integer(x->dtype()) && bit_width(x->dtype()) <= 16;
  require_supported(is_float(x->dtype()) || fits_float32, "it does not interpolate {}", to_string(x->dtype()));
  return call.cast(x, DType::float32);
}

/// Back in the input's type. Integers round and saturate.
Value* resized_output(const Call& call, Value* y) {
  const DType dtype = call.input(0)->dtype();
  if (y->dtype() == dtype || is_float(dtype)) return call.cast(y, dtype);
  return call.emit(ops::Quantize{dtype}, {y, call.like(y, 1)});
}

Value* old_scales(const Call& call) {
  if (call.has("height_scale")) return floats(call, {1, 1, call.real("height_scale"), call.real("width_scale")});
  return call.has("scales") ? floats(call, call.reals("scales")) : call.input(1);
}

/// Upsample, and Resize in opset 10. Nearest rounds down on an axis that grows, and up on one that shrinks.
Values old_resize(const Call& call) {
  const bool linear = call.choice("mode", {"nearest", "linear", "bilinear"}) > 0;
  Resize op{linear ? Resize::Mode::linear : Resize::Mode::nearest, Resize::Coordinates::asymmetric,
            Resize::Rounding::floor};
  Value* x = resized_input(call, op);
  Value* scales = old_scales(call);
  check_scales(x, scales);
  const auto shrinks = [](double scale) { return scale < 1; };
  if (linear || (scales->constant && std::ranges::none_of(to_doubles(scales->constant), shrinks))) {
    return {resized_output(call, resize_by(call, op, x, scales))};
  }
  Value* grown = resize_by(call, op, x, call.binary(BinaryKind::max, scales, call.like(scales, 1)));
  op.rounding = Resize::Rounding::ceil;
  return {resize_by(call, op, grown, call.binary(BinaryKind::min, scales, call.like(scales, 1)))};
}

Resize read_resize(const Call& call) {
  return {
      call.choice<Resize::Mode>("mode", {"nearest", "linear", "cubic"}),
      call.choice<Resize::Coordinates>("coordinate_transformation_mode",
                                       {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      call.choice<Resize::Rounding>("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      call.real("cubic_coeff_a", -0.75F),
      call.flag("exclude_outside"),
      call.flag("antialias"),
      call.real("extrapolation_value", 0),
  };
}

Value* resize_to(const Call& call, const Resize& op, Value* x, Value* axes, Value* sizes, Value* region) {
  enum class Policy { stretch, not_larger, not_smaller };
  const auto policy = call.choice<Policy>("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  Value* shape = call.dims(x->shape());
  if (policy == Policy::stretch) return call.emit(op, {x, call.spread(sizes, axes, shape), nullptr, region});

  Value* before = call.cast(call.gather(shape, axes), DType::float64);
  Value* ratios = call.div(call.cast(sizes, DType::float64), before);
  Value* scale = call.reduce(policy == Policy::not_larger ? ReduceKind::min : ReduceKind::max, ratios, {0});
  Value* after = call.cast(call.add(call.mul(before, scale), call.like(scale, 0.5)), DType::int64);
  Value* scales = call.cast(call.expand(scale, axes->shape()), DType::float32);
  Value* ones = floats(call, std::vector<float>(x->rank(), 1));
  return call.emit(op, {x, call.spread(after, axes, shape), call.spread(scales, axes, ones), region});
}

Values resize(const Call& call) {
  if (call.opset() < 11) return old_resize(call);
  const Resize op = read_resize(call);
  Value* x = resized_input(call, op);
  Value* axes = call.ints(call.has("axes") ? call.integers("axes") : iota(x->rank()));
  const auto on_every_axis = [&](Value* values, float elsewhere) {
    return call.spread(call.cast(values, DType::float32), axes, floats(call, std::vector<float>(x->rank(), elsewhere)));
  };
  Value* region = nullptr;
  if (op.coordinates == Resize::Coordinates::crop) {
    Value* given = call.input(1, 1, 1);
    const int64_t count = length_of(axes);
    require(length_of(given) == 2 * count, "its roi has {} elements; expected {}", length_of(given), 2 * count);
    region = call.concat(
        {on_every_axis(call.slice(given, 0, 0, count), 0), on_every_axis(call.slice(given, 0, count, 2 * count), 1)});
  }
  Value* scales = given_input(call, 2);
  Value* sizes = given_input(call, 3);
  require(scales || sizes, "it has neither scales nor sizes");
  Value* y = sizes ? resize_to(call, op, x, axes, call.as_list(sizes), region)
                   : resize_by(call, op, x, on_every_axis(scales, 1), region);
  return {resized_output(call, y)};
}

}  // namespace

Lowerings resize_lowerings() {
  return {
      {"Resize", resize, 4,
       "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
       "keep_aspect_ratio_policy mode nearest_mode"},
      {"Upsample", old_resize, 2, "height_scale mode scales width_scale"},
  };
}

}  // namespace offramp::onnx

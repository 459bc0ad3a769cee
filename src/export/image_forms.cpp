#include <algorithm>

#include "base/elements.h"
#include "base/error.h"
#include "export/forms.h"
#include "graph/build.h"
#include "ops/geometry.h"

namespace offramp::exporter {
namespace {

/// A Resize has no layout of its own. Converters want the two axes that it leaves alone to come first.
bool resizes_image(const Ints& from, const Ints& to) {
  return from.size() > 2 && from[1] != to[1] && from.back() == to.back();
}

Ints kernel_of(const Builder& step) {
  const Ints weights = step.shape(1);
  return {weights.begin() + 2, weights.end()};
}

/// Pads are always written out, for runtimes refuse `auto_pad` with dilations, and differ on a transposed one.
Attributes window_attributes(const ops::Window& window, const Ints& kernel, const Ints& pads) {
  Attributes attributes{{"kernel_shape", kernel}, {"pads", pads}};
  if (!window.strides.empty()) attributes.emplace_back("strides", window.strides);
  if (!window.dilations.empty()) attributes.emplace_back("dilations", window.dilations);
  return attributes;
}

Ints pads_of(const ops::Window& window, const Ints& image, const Ints& kernel) {
  Ints pads(2 * kernel.size());
  for (size_t i = 0; i < kernel.size(); ++i) {
    const ops::Margins margins = ops::window_margins(window, i, image[1 + i], kernel[i]);
    pads[i] = margins.before;
    pads[kernel.size() + i] = margins.after;
  }
  return pads;
}

/// Pixel i of n lies at (2 i + 1) / n - 1 between the edges.
std::string grid_from_pixels(const Builder& step) {
  const Ints image = step.shape(0);
  const std::string sizes = step.floats({image.rbegin() + 1, image.rend() - 1});
  const std::string halves = step.node("Add", {step.node("Mul", {step.input(1), step.scalar(2)}), step.scalar(1)});
  return step.node("Sub", {step.node("Div", {halves, sizes}), step.scalar(1)});
}

/// Its roi, scales and sizes, with their axes in `order`. ONNX takes scales or sizes, and not both.
Names resize_parameters(const Builder& step, const Ints& order) {
  const Ints sizes = permuted(step.result_shape(), order);
  std::string roi;
  if (step.has(3)) {
    Ints both = order;
    for (const int64_t axis : order) both.push_back(std::ssize(order) + axis);
    roi = step.floats(permuted(to_doubles(step.constant_of(3)), both));
  }
  if (!step.has(2)) return {roi, "", step.ints(sizes)};
  const std::vector<double> scales = permuted(to_doubles(step.constant_of(2)), order);
  const Ints from = permuted(step.shape(0), order);
  for (size_t i = 0; i < sizes.size(); ++i) {
    require_supported(convert<int64_t>(static_cast<float>(from[i]) * static_cast<float>(scales[i])) == sizes[i],
                      "it scales {} by {} to get {}, and Resize rounds down", from[i], scales[i], sizes[i]);
  }
  return {roi, step.floats(scales), ""};
}

}  // namespace

bool has_image_form(const Step& step, const Program& program) {
  const auto shape = [&](TensorId id) { return *to_static(program.tensors()[id].type.shape); };
  if (std::holds_alternative<ops::Resize>(step.op)) return resizes_image(shape(step.inputs[0]), shape(step.outputs[0]));
  return std::holds_alternative<ops::Conv>(step.op) || std::holds_alternative<ops::ConvTranspose>(step.op) ||
         std::holds_alternative<ops::Pool>(step.op) || std::holds_alternative<ops::GroupNorm>(step.op) ||
         std::holds_alternative<ops::GridSample>(step.op) || std::holds_alternative<ops::RoiPool>(step.op);
}

std::string form(const ops::Conv& op, const Builder& step) {
  const Ints kernel = kernel_of(step);
  Attributes attributes = window_attributes(op.window, kernel, pads_of(op.window, step.shape(0), kernel));
  attributes.emplace_back("group", op.groups);
  return step.main("Conv", step.inputs(), attributes);
}

std::string form(const ops::ConvTranspose& op, const Builder& step) {
  const Ints kernel = kernel_of(step);
  const size_t axes = kernel.size();
  const ops::ConvTranspose uncut{{op.window.strides, op.window.dilations}};
  Ints pads(2 * axes);
  Ints extra = op.output_padding.empty() ? Ints(axes) : op.output_padding;
  for (size_t i = 0; i < axes; ++i) {
    const int64_t size = step.shape(0)[1 + i];
    pads[i] = ops::transposed_margin(op, i, size, kernel[i]);
    const int64_t after =
        ops::transposed_output(uncut, i, size, kernel[i]).value() - pads[i] - step.result_shape()[1 + i];
    extra[i] = std::max(extra[i], -after);
    pads[axes + i] = after + extra[i];
  }
  Attributes attributes = window_attributes(op.window, kernel, pads);
  attributes.emplace_back("group", op.groups);
  if (extra != Ints(axes)) attributes.emplace_back("output_padding", extra);
  return step.main("ConvTranspose", step.inputs(), attributes);
}

std::string form(const ops::Pool& op, const Builder& step) {
  Attributes attributes = window_attributes(op.window, op.kernel, pads_of(op.window, step.shape(0), op.kernel));
  // Before opset 22, ONNX counts a last window that lies wholly in the padding, so an idle ceil_mode is left out.
  bool rounds_up = false;
  for (size_t i = 0; i < op.kernel.size(); ++i) {
    rounds_up |= ops::window_output(op.window, i, step.shape(0)[1 + i], op.kernel[i]) != step.result_shape()[1 + i];
  }
  attributes.emplace_back("ceil_mode", rounds_up);
  if (op.kind == ops::Pool::Kind::average) attributes.emplace_back("count_include_pad", op.count_padding);
  return step.main(spelling(op.kind, {"MaxPool", "AveragePool"}), step.inputs(), attributes);
}

std::string form(const ops::GroupNorm& op, const Builder& step) {
  const Ints shape = step.shape(0);
  const auto given_or = [&](size_t index, double value) {
    return step.has(index) ? step.input(index) : step.filled(DType::float32, {shape.back()}, value);
  };
  const Names inputs{step.input(0), given_or(1, 1), given_or(2, 0)};
  if (op.groups == shape.back() && shape.size() > 2) {
    return step.main("InstanceNormalization", inputs, {{"epsilon", op.epsilon}});
  }
  return step.main("GroupNormalization", inputs, {{"epsilon", op.epsilon}, {"num_groups", op.groups}});
}

std::string form(const ops::Resize& given, const Builder& step) {
  using ops::Resize;
  Resize op = given;
  if (op.coordinates == Resize::Coordinates::shifted) {
    require_supported(op.mode == Resize::Mode::nearest && op.rounding == Resize::Rounding::floor,
                      "opset 21 has no tf_half_pixel_for_nn coordinates");
    op.coordinates = Resize::Coordinates::half_pixel;
    op.rounding = Resize::Rounding::half_up;
  }
  const auto rank = std::ssize(step.shape(0));
  const bool image = resizes_image(step.shape(0), step.result_shape());
  Names inputs = resize_parameters(step, image ? build::channels_first_order(rank) : iota(rank));
  inputs.insert(inputs.begin(), step.input(0));
  const Names coordinates{"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                          "",           "tf_crop_and_resize"};
  return step.main(
      "Resize", inputs,
      {{"mode", spelling(op.mode, {"nearest", "linear", "cubic"})},
       {"coordinate_transformation_mode", spelling(op.coordinates, coordinates)},
       {"nearest_mode", spelling(op.rounding, {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})},
       {"cubic_coeff_a", op.cubic_a},
       {"exclude_outside", op.exclude_outside},
       {"antialias", op.antialias},
       {"extrapolation_value", op.outside_value}});
}

std::string form(const ops::GridSample& op, const Builder& step) {
  using Coordinates = ops::GridSample::Coordinates;
  require_supported(step.shape(1).size() == step.shape(0).size(), "GridSample needs a grid of its image's rank");
  require_supported(op.coordinates != Coordinates::pixels || op.outside != ops::GridSample::Outside::reflection,
                    "GridSample does not reflect a grid that is given in pixels");
  const std::string grid = op.coordinates == Coordinates::pixels ? grid_from_pixels(step) : step.input(1);
  return step.main("GridSample", {step.input(0), grid},
                   {{"mode", spelling(op.mode, {"nearest", "linear", "cubic"})},
                    {"align_corners", op.coordinates == Coordinates::centres},
                    {"padding_mode", spelling(op.outside, {"zeros", "border", "reflection"})}});
}

std::string form(const ops::RoiPool& op, const Builder& step) {
  if (op.kind == ops::RoiPool::Kind::max) {
    const std::string images = step.reshape(step.input_as(2, DType::float32), {step.shape(2)[0], 1});
    return step.main("MaxRoiPool", {step.input(0), step.node("Concat", {images, step.input(1)}, {{"axis", 1}})},
                     {{"pooled_shape", Ints{op.height, op.width}}, {"spatial_scale", op.scale}});
  }
  return step.main("RoiAlign", step.inputs(),
                   {{"mode", spelling(op.kind, {"avg", "max"})},
                    {"output_height", op.height},
                    {"output_width", op.width},
                    {"spatial_scale", op.scale},
                    {"sampling_ratio", op.samples},
                    {"coordinate_transformation_mode", op.half_pixel ? "half_pixel" : "output_half_pixel"}});
}

}  // namespace offramp::exporter

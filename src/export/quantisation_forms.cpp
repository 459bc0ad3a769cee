#include <algorithm>

#include "base/elements.h"
#include "base/error.h"
#include "export/forms.h"

namespace offramp::exporter {
namespace {

/// How ONNX gives scales and zero points: one for the tensor, a list along an axis, or one for each block of an axis.
struct Granularity {
  /// What they broadcast to, in the tensor's rank, and the shape in which those elements are written.
  Ints spread;
  Ints shape;
  Attributes attributes;
};

Granularity granularity_of(const Builder& step) {
  const Ints whole = step.shape(0);
  Dims common = broadcast_shapes(Dims(whole.size(), 1), to_dims(step.shape(1)));
  if (step.has(2)) common = broadcast_shapes(common, to_dims(step.shape(2)));
  const Ints spread = *to_static(common);
  const int64_t count = element_count(spread);
  if (count == 1) return {spread, {}, {}};
  if (const auto axis = std::ranges::find(spread, count); axis != spread.end()) {
    return {spread, {count}, {{"axis", int64_t{axis - spread.begin()}}}};
  }
  // One block is the whole of the last axis along which they are the same.
  int64_t axis = std::ssize(whole) - 1;
  while (axis > 0 && spread[axis] == whole[axis]) --axis;
  Ints blocks = whole;
  blocks[axis] = spread[axis];
  return {blocks, blocks, {{"axis", axis}, {"block_size", whole[axis] / blocks[axis]}}};
}

std::vector<double> broadcast_values(const Tensor& tensor, const Ints& shape) {
  Ints own = tensor.shape();
  own.insert(own.begin(), shape.size() - own.size(), 1);
  const std::vector<double> values = to_doubles(tensor);
  const Ints from = dense_strides(own);
  const Ints to = dense_strides(shape);
  std::vector<double> result(element_count(shape));
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    int64_t source = 0;
    for (size_t axis = 0; axis < own.size(); ++axis) source += i / to[axis] % own[axis] * from[axis];
    result[i] = values[source];
  }
  return result;
}

std::string linear_form(const Builder& step, std::string_view type, const std::string& x, DType integers) {
  const Granularity by = granularity_of(step);
  const auto parameter = [&](size_t index, DType dtype) {
    if (!step.has(index)) return step.filled(dtype, by.shape, 0);
    if (const Tensor& given = step.constant_of(index)) {
      return step.constant(tensor_from_doubles(dtype, by.shape, broadcast_values(given, by.spread)));
    }
    if (element_count(step.shape(index)) == element_count(by.shape)) return step.input_as(index, by.shape);
    return step.reshape(step.node("Expand", {step.input(index), step.ints(by.spread)}), by.shape);
  };
  // Only a Quantize needs a zero point, for its type.
  const bool has_zero = step.has(2) || type == "QuantizeLinear";
  return step.main(type, {x, parameter(1, DType::float32), has_zero ? parameter(2, integers) : ""}, by.attributes);
}

}  // namespace

std::string form(const ops::Quantize& op, const Builder& step) {
  require_supported(bit_width(op.to) <= 16, "ONNX does not quantise to {}", to_string(op.to));
  return linear_form(step, "QuantizeLinear", step.input(0), op.to);
}

std::string form(const ops::Dequantize&, const Builder& step) {
  DType integers = step.dtype(0);
  // The opset has no integers of 2 bits.
  if (bit_width(integers) == 2) integers = integers == DType::int2 ? DType::int4 : DType::uint4;
  const auto is_zero = [](const Tensor& zero) { return zero && to_ints(zero) == Ints(zero.size(), 0); };
  if (bit_width(integers) <= 16 || (integers == DType::int32 && (!step.has(2) || is_zero(step.constant_of(2))))) {
    return linear_form(step, "DequantizeLinear", step.input_as(0, integers), integers);
  }
  std::string x = step.input_as(0, DType::int64);
  if (step.has(2)) x = step.node("Sub", {x, step.input_as(2, DType::int64)});
  return step.main("Mul", {step.cast(x, DType::float32), step.input(1)});
}

}  // namespace offramp::exporter

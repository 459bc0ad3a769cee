#include "offload/narrow.h"

#include <cmath>

#include "base/error.h"
#include "offload/edge.h"
#include "offload/masks.h"

namespace offramp::offload {
namespace {

bool is_one_of(const delegate::Node& node, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, node.op) > 0;
}

DType stand_in(const delegate::Tensor& tensor, const delegate::Traits& traits) {
  if (traits.takes(tensor.dtype)) return tensor.dtype;
  // Whether it takes weights with a scale for each channel, only the delegate can say.
  if (tensor.scales.size() > 1) return tensor.dtype;
  const DType other = tensor.dtype == DType::int64                           ? DType::int32
                      : tensor.dtype == DType::float32                       ? DType::float16
                      : tensor.dtype == DType::int8 && tensor.is_quantised() ? DType::uint8
                                                                             : tensor.dtype;
  require_supported(traits.takes(other), "it does not take {}", to_string(tensor.dtype));
  return other;
}

void require_half_holds(std::span<const float> values, bool is_factor) {
  float largest = 0;
  for (const float value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  require_supported(largest <= kLargestHalf, "the constant {} is too large for 16-bit floats", largest);
  // Below this, fewer than 7 bits are left.
  constexpr float kLeastFactor = 0x1p-17F;
  require_supported(!is_factor || largest == 0 || largest >= kLeastFactor,
                    "the factor {} is too small for 16-bit floats", largest);
}

/// Of a node between integers and floats.
void require_half_spans(const delegate::Node& node) {
  if (node.input().is_quantised() && node.output().is_quantised()) return;
  const delegate::Tensor& integers = node.input().is_quantised() ? node.input() : node.output();
  const IntegerRange range = integer_range(integers.dtype);
  const int64_t zero = integers.zero_points[0];
  const double largest = integers.scales[0] * static_cast<double>(std::max(range.greatest - zero, zero - range.least));
  // Below this, 16-bit floats lie further apart than 8-bit steps do.
  constexpr double kLeastSpan = 0x1p-15;
  if (largest > kLargestHalf || largest < kLeastSpan) {
    throw DeadEnd(fmt::format("16-bit floats cannot hold its real values, which reach {:g}", largest));
  }
}

/// Drivers take strides and the like in 32 bits.
void require_small_parameters(const delegate::Node& node) {
  for (const auto& [name, parameter] : node.parameters) {
    const auto* integers = std::get_if<Ints>(&parameter);
    if (integers &&
        std::ranges::any_of(*integers, [](int64_t value) { return value != static_cast<int32_t>(value); })) {
      throw DeadEnd(fmt::format("its parameter {} does not fit 32 bits", name));
    }
  }
}

/// Whether a node's integers fit int32 wherever those of its inputs do.
bool stays_in_range(const delegate::Node& node) {
  if (node.op == "cast") return !is_float(node.input().dtype) && node.input().dtype != DType::uint32;
  if (node.parameters.contains("combine")) return node.text("combine") != "add" && node.text("combine") != "mul";
  return !is_one_of(node, {"add", "sub", "mul", "pow", "prelu", "matmul", "shift_left", "shift_right", "cum_sum",
                           "reduce_sum", "reduce_mean", "reduce_product"});
}

void narrow_tensor(delegate::Tensor& tensor, const delegate::Traits& traits) {
  const DType dtype = tensor ? stand_in(tensor, traits) : tensor.dtype;
  if (dtype == tensor.dtype) return;
  if (tensor.data) {
    const Edge edge{kAbsent, tensor.size(), tensor.dtype, dtype};
    const auto held = std::make_shared<Tensor>(edge.convert(Tensor::view(tensor.dtype, tensor.shape, tensor.data)));
    tensor.data = held->data();
    tensor.owner = held;
  }
  if (dtype == DType::uint8) tensor.zero_points[0] += 128;
  tensor.dtype = dtype;
}

}  // namespace

void narrow(delegate::Node& node, const delegate::Traits& traits) {
  require_small_parameters(node);
  const DType result = node.output().dtype;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const delegate::Tensor& input = node.inputs[i];
    if (traits.half_precision && input.data && input.dtype == DType::float32) {
      require_half_holds(input.values<float>(), i < 2 && is_one_of(node, {"mul", "div", "matmul", "conv"}));
    }
    narrow_tensor(node.inputs[i], traits);
  }
  for (delegate::Tensor& output : node.outputs) narrow_tensor(output, traits);

  const bool narrowed = node.output().dtype != result;
  require_supported(!narrowed || result != DType::int64 || stays_in_range(node),
                    "it does not take int64, and int32 could overflow");
  if (traits.half_precision && is_one_of(node, {"quantize", "dequantize"})) require_half_spans(node);
  if (node.op == "cast" && node.input().dtype == node.output().dtype) node.op = "reshape";
  if (node.op != "pad") return;
  const double value = node.real("value");
  if (traits.half_precision && result == DType::float32) require_half_holds(std::array{convert<float>(value)}, false);
  require_supported(result != DType::int64 || std::abs(value) < 0x1p31, "the value that it pads with is too large");
  if (narrowed && result == DType::int8) node.parameters["value"] = std::vector{value + 128};
}

}  // namespace offramp::offload

#include <cmath>
#include <limits>

#include "import/onnx/lowerings.h"

namespace offramp::onnx {
namespace {

template <UnaryKind kind>
Values plain(const Call& call) {
  Value* x = call.input(0);
  return {call.cast(call.unary(kind, call.widen(x)), x->dtype())};
}

Values absolute(const Call& call) {
  return call.input(0)->dtype() == DType::uint64 ? Values{call.input(0)} : plain<UnaryKind::abs>(call);
}

Values sign(const Call& call) {
  if (call.input(0)->dtype() != DType::uint64) return plain<UnaryKind::sign>(call);
  return {call.cast(call.cast(call.input(0), DType::boolean), DType::uint64)};
}

Values bit_not(const Call& call) {
  Value* x = call.input(0);
  return {call.cast(call.unary(UnaryKind::bit_not, x->dtype() == DType::boolean ? x : call.widen_bits(x)), x->dtype())};
}

Values is_nan(const Call& call) { return {call.unary(UnaryKind::is_nan, call.widen(call.input(0)))}; }

Values is_inf(const Call& call) {
  Value* x = call.widen(call.input(0));
  const bool positive = call.flag("detect_positive", true);
  const bool negative = call.flag("detect_negative", true);
  // Nothing equals NaN.
  const double sought = positive ? INFINITY : negative ? -INFINITY : NAN;
  return {call.equal(positive && negative ? call.unary(UnaryKind::abs, x) : x, call.like(x, sought))};
}

Values clip(const Call& call) {
  call.require_one_type();
  const DType dtype = call.input(0)->dtype();
  Value* x = call.widen_ordered(call.input(0));
  const auto bound = [&](std::string_view name, size_t index, double sign) -> Value* {
    if (call.has(name)) return call.like(x, call.real(name));
    if (call.optional_input(index)) return call.widen_ordered(call.as_scalar(call.input(index)));
    if (dtype == DType::float64) return call.like(x, sign * std::numeric_limits<double>::max());
    return is_float(dtype) ? call.like(x, sign * std::numeric_limits<float>::max()) : nullptr;
  };
  Value* low = bound("min", 1, -1);
  Value* high = bound("max", 2, 1);
  if (is_float(dtype) && low->scalar().value_or(NAN) <= high->scalar().value_or(NAN)) {
    return {call.cast(call.unary(UnaryKind::clamp, x, *low->scalar(), *high->scalar()), dtype)};
  }
  if (low) x = call.binary(BinaryKind::max, x, low);
  if (high) x = call.binary(BinaryKind::min, x, high);
  return {call.narrow_ordered(x, dtype)};
}

Values leaky_relu(const Call& call) {
  return {call.unary(UnaryKind::leaky_relu, call.input(0), call.real("alpha", 0.01F))};
}

Values elu(const Call& call) { return {call.unary(UnaryKind::elu, call.input(0), call.real("alpha", 1))}; }

Values selu(const Call& call) {
  Value* y = call.unary(UnaryKind::elu, call.input(0), call.real("alpha", 1.67326319F));
  return {call.scaled(y, call.real("gamma", 1.05070102F))};
}

Values celu(const Call& call) {
  Value* x = call.input(0);
  Value* alpha = call.like(x, call.real("alpha", 1));
  Value* below = call.mul(call.sub(call.unary(UnaryKind::exp, call.div(x, alpha)), call.like(x, 1)), alpha);
  return {call.select(call.less(x, call.like(x, 0)), below, x)};
}

Values hard_sigmoid(const Call& call) {
  return {call.unary(UnaryKind::hard_sigmoid, call.input(0), call.real("alpha", 0.2F), call.real("beta", 0.5F))};
}

Values hard_swish(const Call& call) { return {call.unary(UnaryKind::hard_swish, call.input(0), 1.0F / 6, 0.5)}; }

Values gelu(const Call& call) {
  const bool approximate = call.choice<bool>("approximate", {"none", "tanh"});
  return {call.unary(approximate ? UnaryKind::gelu_tanh : UnaryKind::gelu, call.input(0))};
}

Values swish(const Call& call) {
  Value* x = call.input(0);
  const float alpha = call.real("alpha", 1);
  if (alpha == 1) return {call.unary(UnaryKind::silu, x)};
  return {call.mul(x, call.unary(UnaryKind::sigmoid, call.scaled(x, alpha)))};
}

Values mish(const Call& call) {
  Value* x = call.input(0);
  return {call.mul(x, call.unary(UnaryKind::tanh, call.unary(UnaryKind::softplus, x)))};
}

Values softsign(const Call& call) {
  Value* x = call.input(0);
  return {call.div(x, call.add(call.unary(UnaryKind::abs, x), call.like(x, 1)))};
}

Values thresholded_relu(const Call& call) {
  Value* x = call.input(0);
  return {call.select(call.less(call.like(x, call.real("alpha", 1)), x), x, call.like(x, 0))};
}

Values shrink(const Call& call) {
  Value* x = call.input(0);
  if (!is_float(x->dtype())) x = call.cast(x, DType::float64);
  const float limit = call.real("lambd", 0.5F);
  Value* bias = call.like(x, call.real("bias", 0));
  Value* not_below = call.select(call.less(call.like(x, limit), x), call.sub(x, bias), call.like(x, 0));
  return {call.select(call.less(x, call.like(x, -limit)), call.add(x, bias), not_below)};
}

}  // namespace

Lowerings unary_lowerings() {
  return {
      {"Abs", absolute},
      {"Acos", plain<UnaryKind::acos>},
      {"Acosh", plain<UnaryKind::acosh>},
      {"Asin", plain<UnaryKind::asin>},
      {"Asinh", plain<UnaryKind::asinh>},
      {"Atan", plain<UnaryKind::atan>},
      {"Atanh", plain<UnaryKind::atanh>},
      {"BitwiseNot", bit_not},
      {"Ceil", plain<UnaryKind::ceil>},
      {"Celu", widened<celu>, 1, "alpha"},
      {"Clip", clip, 3, "min max"},
      {"Cos", plain<UnaryKind::cos>},
      {"Cosh", plain<UnaryKind::cosh>},
      {"Elu", widened<elu>, 1, "alpha"},
      {"Erf", plain<UnaryKind::erf>},
      {"Exp", plain<UnaryKind::exp>},
      {"Floor", plain<UnaryKind::floor>},
      {"Gelu", widened<gelu>, 1, "approximate"},
      {"HardSigmoid", widened<hard_sigmoid>, 1, "alpha beta"},
      {"HardSwish", widened<hard_swish>},
      {"IsInf", is_inf, 1, "detect_negative detect_positive"},
      {"IsNaN", is_nan},
      {"LeakyRelu", widened<leaky_relu>, 1, "alpha"},
      {"Log", plain<UnaryKind::log>},
      {"Mish", widened<mish>},
      {"Neg", plain<UnaryKind::neg>},
      {"Not", bit_not},
      {"Reciprocal", plain<UnaryKind::reciprocal>},
      {"Relu", plain<UnaryKind::relu>},
      {"Round", plain<UnaryKind::round>},
      {"Selu", widened<selu>, 1, "alpha gamma"},
      {"Shrink", widened<shrink>, 1, "bias lambd"},
      {"Sigmoid", plain<UnaryKind::sigmoid>},
      {"Sign", sign},
      {"Sin", plain<UnaryKind::sin>},
      {"Sinh", plain<UnaryKind::sinh>},
      {"Softplus", plain<UnaryKind::softplus>},
      {"Softsign", widened<softsign>},
      {"Sqrt", plain<UnaryKind::sqrt>},
      {"Swish", widened<swish>, 1, "alpha"},
      {"Tan", plain<UnaryKind::tan>},
      {"Tanh", plain<UnaryKind::tanh>},
      {"ThresholdedRelu", widened<thresholded_relu>, 1, "alpha"},
  };
}

}  // namespace offramp::onnx

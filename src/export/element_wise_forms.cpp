#include "export/forms.h"

namespace offramp::exporter {
namespace {

/// ONNX's Mod takes floats only as fmod, whose result has the sign of a.
std::string float_modulo(const Builder& step) {
  const std::string b = step.input(1);
  const std::string rest = step.main("Mod", step.inputs(), {{"fmod", true}});
  const std::string opposed = step.node("Less", {step.node("Mul", {rest, step.node("Sign", {b})}), step.scalar(0)});
  return step.node("Where", {opposed, step.node("Add", {rest, b}), rest});
}

/// BitShift takes only unsigned integers.
std::string bit_shift(const Builder& step, const std::string& direction) {
  const DType bits = step.dtype(0) == DType::int32 ? DType::uint32 : DType::uint64;
  return step.cast(step.main("BitShift", {step.input_as(0, bits), step.input_as(1, bits)}, {{"direction", direction}}),
                   step.dtype(0));
}

/// PRelu broadcasts only its slope.
std::string prelu(const Builder& step) {
  std::string x = step.input(0);
  if (step.shape(0) != step.result_shape()) x = step.node("Expand", {x, step.ints(step.result_shape())});
  return step.main("PRelu", {x, step.input(1)});
}

}  // namespace

std::string form(const ops::Unary& op, const Builder& step) {
  using Kind = ops::Unary::Kind;
  const std::string x = step.input(0);
  const Attributes line{{"alpha", op.alpha}, {"beta", op.beta}};
  switch (op.kind) {
    case Kind::bit_not: return step.main(step.dtype(0) == DType::boolean ? "Not" : "BitwiseNot", {x});
    case Kind::clamp: return step.main("Clip", {x, step.scalar(op.alpha), step.scalar(op.beta)});
    case Kind::silu: return step.node("Mul", {x, step.main("Sigmoid", {x})});
    case Kind::gelu_tanh: return step.main("Gelu", {x}, {{"approximate", "tanh"}});
    case Kind::leaky_relu: return step.main("LeakyRelu", {x}, {{"alpha", op.alpha}});
    case Kind::elu: return step.main("Elu", {x}, {{"alpha", op.alpha}});
    case Kind::hard_sigmoid: return step.main("HardSigmoid", {x}, line);
    case Kind::hard_swish:
      if (static_cast<float>(op.alpha) == 1.0F / 6 && op.beta == 0.5) return step.main("HardSwish", {x});
      return step.node("Mul", {x, step.main("HardSigmoid", {x}, line)});
    default: return plain_form(step);
  }
}

std::string form(const ops::Binary& op, const Builder& step) {
  using Kind = ops::Binary::Kind;
  const bool logical = step.dtype(0) == DType::boolean;
  switch (op.kind) {
    case Kind::mod: return is_float(step.dtype(0)) ? float_modulo(step) : step.main("Mod", step.inputs());
    case Kind::fmod: return step.main("Mod", step.inputs(), {{"fmod", true}});
    case Kind::prelu: return prelu(step);
    case Kind::bit_and: return step.main(logical ? "And" : "BitwiseAnd", step.inputs());
    case Kind::bit_or: return step.main(logical ? "Or" : "BitwiseOr", step.inputs());
    case Kind::bit_xor: return step.main(logical ? "Xor" : "BitwiseXor", step.inputs());
    case Kind::shift_left: return bit_shift(step, "LEFT");
    case Kind::shift_right: return bit_shift(step, "RIGHT");
    default: return plain_form(step);
  }
}

std::string form(const ops::Cast& op, const Builder& step) {
  Attributes attributes{{"to", data_type(op.to)}};
  if (is_tiny_float(op.to)) attributes.emplace_back("saturate", false);
  return step.main("Cast", step.inputs(), attributes);
}

}  // namespace offramp::exporter

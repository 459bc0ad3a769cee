#include <cmath>

#include "qnn/builder.h"
#include "qnn/constants.h"

namespace offramp::delegate::qnn {
namespace {

/// The ops that need nothing but their QNN type.
const std::map<std::string_view, const char*>& plain_types() {
  static const std::map<std::string_view, const char*> types{{"abs", "ElementWiseAbs"},
                                                             {"neg", "ElementWiseNeg"},
                                                             {"sign", "ElementWiseSign"},
                                                             {"ceil", "ElementWiseCeil"},
                                                             {"floor", "ElementWiseFloor"},
                                                             {"round", "ElementWiseRound"},
                                                             {"sqrt", "ElementWiseSquareRoot"},
                                                             {"log", "ElementWiseLog"},
                                                             {"sin", "ElementWiseSin"},
                                                             {"cos", "ElementWiseCos"},
                                                             {"asin", "ElementWiseAsin"},
                                                             {"relu", "Relu"},
                                                             {"tanh", "Tanh"},
                                                             {"sigmoid", "Sigmoid"},
                                                             {"gelu", "Gelu"},
                                                             {"is_nan", "IsNan"},
                                                             {"add", "ElementWiseAdd"},
                                                             {"sub", "ElementWiseSubtract"},
                                                             {"mul", "ElementWiseMultiply"},
                                                             {"div", "ElementWiseDivide"},
                                                             {"pow", "ElementWisePower"},
                                                             {"mod", "ElementWiseMod"},
                                                             {"min", "ElementWiseMinimum"},
                                                             {"max", "ElementWiseMaximum"},
                                                             {"bit_not", "ElementWiseNot"},
                                                             {"bit_and", "ElementWiseAnd"},
                                                             {"bit_or", "ElementWiseOr"},
                                                             {"bit_xor", "ElementWiseXor"},
                                                             {"equal", "ElementWiseEqual"},
                                                             {"less", "ElementWiseLess"},
                                                             {"less_equal", "ElementWiseLessEqual"},
                                                             {"select", "ElementWiseSelect"},
                                                             {"dequantize", "Dequantize"}};
  return types;
}

/// What the op ElementWiseNeuron computes. It also has a softplus, which is wrong for a convolution that reads it.
constexpr uint32_t kHardSigmoid = 2;

/// The shape of an operand of `y`, with all but the last three axes as one. The host would merge them all, and the
/// compiler can hang on one long axis.
Ints with_merged_batch(const Tensor& operand, const Tensor& y) {
  constexpr int64_t kKept = kMostArithmeticAxes - 1;
  if (y.rank() <= kMostArithmeticAxes || operand.rank() <= kKept) return operand.shape;
  const auto batch = [](const Tensor& x) { return x.like({x.shape.begin(), x.shape.end() - kKept}).size(); };
  require(batch(operand) == 1 || batch(operand) == batch(y), "the HTP broadcasts along at most 4 axes");
  Ints shape(operand.shape.end() - kMostArithmeticAxes, operand.shape.end());
  shape[0] = batch(operand);
  return shape;
}

void add_element_wise(Builder& graph, const char* type, const Node& node, Builder::Parameters parameters = {}) {
  const Tensor& y = node.output();
  std::vector<Tensor> inputs = node.inputs;
  for (Tensor& input : inputs) {
    require(input.scales.size() <= 1, "QNN takes a scale for each channel only in the weights of a product");
    input = graph.reshape(input, with_merged_batch(input, y));
  }
  graph.add_reshaped(type, std::move(inputs), with_merged_batch(y, y), y, std::move(parameters));
}

float real_parameter(const Node& node, const char* key) { return static_cast<float>(node.real(key)); }

void plain(Builder& graph, const Node& node) { add_element_wise(graph, plain_types().at(node.op), node); }

void arithmetic(Builder& graph, const Node& node) {
  require(is_real(node.input()), "the HTP's integers saturate where they should wrap");
  plain(graph, node);
}

void logic(Builder& graph, const Node& node) {
  require(node.input().dtype == DType::boolean, "QNN has no bitwise ops on integers");
  plain(graph, node);
}

/// a / b is (a / r) / (b / r), and where r is the root of |b|, neither divisor is extreme.
void divide_by_roots(Builder& graph, const Node& node) {
  const Tensor &a = node.input(0), &b = node.input(1), &y = node.output();
  require_axes(node, kMostArithmeticAxes);
  require(!b.data, "the divisor's reciprocal is out of the range of 16-bit floats");
  const Tensor size = graph.add("ElementWiseAbs", {b}, b.like(b.shape));
  const Tensor root = graph.add("ElementWiseSquareRoot", {size}, b.like(b.shape));
  const Tensor above = graph.add("ElementWiseDivide", {a, root}, y.like(y.shape));
  graph.add("ElementWiseDivide", {above, graph.add("ElementWiseDivide", {b, root}, b.like(b.shape))}, y);
}

void division(Builder& graph, const Node& node) {
  const Tensor& divisor = node.input(1);
  if (!is_real(divisor)) {
    // Dividing by zero must be an error, and dividing by -1 may overflow.
    require(divisor.data && std::ranges::none_of(numbers_of(divisor), [](double n) { return n == 0 || n == -1; }),
            "the HTP cannot check an integer divisor");
    const auto is_shift = [](double n) { return n > 1 && std::has_single_bit(static_cast<uint64_t>(n)); };
    require(node.op != "div" || std::ranges::none_of(numbers_of(divisor), is_shift),
            "the HTP divides by a power of two with a shift, which rounds negative numbers down");
  } else if (node.op == "mod") {
    throw std::runtime_error("QNN has a remainder only for integers");
  } else if (divisor.dtype == DType::float16) {
    // The HTP multiplies by the reciprocal, which 16 bits hold only for these.
    const auto is_tame = [](double n) { return std::abs(n) >= 0x1p-15 && std::abs(n) <= 0x1p14; };
    if (!divisor.data || !std::ranges::all_of(numbers_of(divisor), is_tame)) return divide_by_roots(graph, node);
  }
  plain(graph, node);
}

void clamp(Builder& graph, const Node& node) {
  require(is_real(node.input()), "QNN clamps no integers");
  const float most = real_parameter(node, "beta");
  add_element_wise(graph, "ReluMinMax", node,
                   {{"min_value", std::min(real_parameter(node, "alpha"), most)}, {"max_value", most}});
}

void exponential(Builder& graph, const Node& node) {
  require_axes(node, kMostArithmeticAxes);
  graph.add("ElementWiseExp", {graph.bounded(node.input(), -20)}, node.output());
}

void arc_tangent(Builder& graph, const Node& node) {
  require_axes(node, kMostArithmeticAxes);
  graph.add("ElementWiseAtan", {graph.bounded(node.input(), -8192, 8192)}, node.output());
}

void logarithm(Builder& graph, const Node& node) {
  require(is_float(node.input()), "the HTP's quantised logarithm is wrong near zero");
  plain(graph, node);
}

void elu(Builder& graph, const Node& node) {
  require(node.real("alpha") >= 0, "the HTP's elu needs an alpha that is not negative");
  add_element_wise(graph, "Elu", node, {{"alpha", real_parameter(node, "alpha")}});
}

void hard_sigmoid(Builder& graph, const Node& node) {
  add_element_wise(
      graph, "ElementWiseNeuron", node,
      {{"operation", kHardSigmoid}, {"alpha", real_parameter(node, "alpha")}, {"beta", real_parameter(node, "beta")}});
}

void hard_swish(Builder& graph, const Node& node) {
  require(std::abs(node.real("alpha") * 6 - 1) < 1e-5 && node.real("beta") == 0.5,
          "QNN's hard swish has a slope of 1/6 and an offset of 1/2");
  add_element_wise(graph, "HardSwish", node);
}

void leaky_relu(Builder& graph, const Node& node) {
  require_axes(node, kMostArithmeticAxes);
  graph.add("Prelu", {node.input(), filled(node.input(), {1}, node.real("alpha"))}, node.output());
}

void prelu(Builder& graph, const Node& node) {
  require(node.input().shape == node.output().shape, "QNN broadcasts only the slopes of a prelu");
  add_element_wise(graph, "Prelu", node);
}

void cast(Builder& graph, const Node& node) {
  require_axes(node, kMostArithmeticAxes);
  const Tensor &x = node.input(), &y = node.output();
  const auto is_wide = [](const Tensor& tensor) { return is_float(tensor) || tensor.dtype == DType::int32; };
  require(!x.is_quantised() && !y.is_quantised(), "QNN casts no quantised tensor");
  if (x.dtype == y.dtype) {
    graph.add("Reshape", node);
  } else if (y.dtype == DType::boolean && is_wide(x)) {
    // The HTP's own cast makes negative numbers and fractions false.
    graph.add("ElementWiseNotEqual", {x, filled(x, {1}, 0)}, y);
  } else if (is_wide(x) || x.dtype == DType::boolean) {
    require(is_wide(y), "the HTP's casts to narrow integers saturate where they should wrap");
    graph.add("Cast", node);
  } else {
    require(is_float(y), "QNN casts narrow integers only to floats");
    graph.add("Dequantize", node);
  }
}

void quantize(Builder& graph, const Node& node) {
  const Tensor &x = node.input(), &y = node.output();
  if (x.is_quantised() || y.dtype != DType::uint8) {
    return add_element_wise(graph, x.is_quantised() ? "Convert" : "Quantize", node);
  }
  // Straight to 8 bits, the HTP is a step out for up to a fifth of the elements. By way of 16, hardly ever.
  require_axes(node, kMostArithmeticAxes);
  const Tensor fine{.dtype = DType::uint16,
                    .shape = y.shape,
                    .scales = {y.scales.at(0) / 256},
                    .zero_points = {y.zero_points.at(0) * 256}};
  graph.add("Convert", {graph.add("Quantize", {x}, fine)}, y);
}

}  // namespace

Emitters element_wise_emitters() {
  Emitters emitters{{"add", arithmetic},
                    {"sub", arithmetic},
                    {"mul", arithmetic},
                    {"pow", arithmetic},
                    {"div", division},
                    {"mod", division},
                    {"bit_not", logic},
                    {"bit_and", logic},
                    {"bit_or", logic},
                    {"bit_xor", logic},
                    {"clamp", clamp},
                    {"elu", elu},
                    {"hard_sigmoid", hard_sigmoid},
                    {"hard_swish", hard_swish},
                    {"leaky_relu", leaky_relu},
                    {"prelu", prelu},
                    {"cast", cast},
                    {"quantize", quantize},
                    {"log", logarithm},
                    {"exp", exponential},
                    {"atan", arc_tangent}};
  for (const auto& [op, type] : plain_types()) emitters.emplace(op, plain);
  return emitters;
}

}  // namespace offramp::delegate::qnn

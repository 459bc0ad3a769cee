#include "faulty/compute.h"

#include <cmath>

#include "loops/arithmetic.h"
#include "loops/images.h"
#include "loops/movement.h"

namespace faulty {
namespace {

using delegate::Node;
using delegate::require;
using loops::Tensor;
using offramp::DType;

// An absent input has no shape.
using Values = std::vector<Tensor>;
using Compute = std::function<Tensor(const Node& node, const Values& x)>;

loops::Element element_of(DType dtype) {
  using enum loops::Element;
  static const std::map<DType, loops::Element> elements{
      {DType::float32, f32}, {DType::float16, f16}, {DType::int8, i8},        {DType::uint8, u8},
      {DType::int32, i32},   {DType::int64, i64},   {DType::boolean, boolean}};
  return elements.at(dtype);
}

bool is_float(const delegate::Tensor& type) { return type.dtype == DType::float32 || type.dtype == DType::float16; }

Compute unary(double (*function)(double)) {
  return [=](const Node&, const Values& x) { return loops::map(x[0], function); };
}

Compute binary(double (*function)(double, double)) {
  return [=](const Node&, const Values& x) { return loops::zip(x[0], x[1], function); };
}

Compute reduction(loops::Reduction kind) {
  return [=](const Node& node, const Values& x) { return loops::reduce(x[0], kind, node.integers("axes"), true); };
}

Tensor with_bias(const Tensor& product, const Values& x) {
  return x.size() > 2 && x[2].rank() > 0 ? loops::add(product, x[2]) : product;
}

loops::Sweep sweep(const Node& node, size_t axis) {
  const loops::Ints& pads = node.integers("pads");
  return {node.integers("strides")[axis], node.integers("dilations")[axis], pads[axis], pads[axis + 2]};
}

const std::map<std::string, Compute>& computations() {
  using In = const Values&;
  const Compute same = [](const Node&, In x) { return x[0]; };
  static const std::map<std::string, Compute> table{
      {"relu", unary([](double x) { return x < 0 ? 0 : x; })},
      {"neg", unary([](double x) { return -x; })},
      {"abs", unary([](double x) { return std::abs(x); })},
      {"exp", unary([](double x) { return std::exp(x); })},
      {"sin", unary([](double x) { return std::sin(x); })},
      {"cos", unary([](double x) { return std::cos(x); })},
      {"tanh", unary([](double x) { return std::tanh(x); })},
      {"sigmoid", unary([](double x) { return 1 / (1 + std::exp(-x)); })},
      {"sqrt", unary([](double x) { return std::sqrt(x); })},
      {"div", binary([](double a, double b) { return a / b; })},
      {"add", binary([](double a, double b) { return a + b; })},
      {"sub", binary([](double a, double b) { return a - b; })},
      {"mul", binary([](double a, double b) { return a * b; })},
      {"less", binary([](double a, double b) { return a < b ? 1.0 : 0.0; })},
      {"select", [](const Node&, In x) { return loops::select(x[0], x[1], x[2]); }},
      {"cast", same},
      {"quantize", same},
      {"dequantize", same},
      {"reduce_sum", reduction(loops::Reduction::sum)},
      {"reduce_mean", reduction(loops::Reduction::mean)},
      {"arg_max", [](const Node& node, In x) { return loops::arg_max(x[0], node.integer("axis"), true); }},
      {"softmax", [](const Node& node, In x) { return loops::softmax(x[0], node.integer("axis")); }},
      {"matmul",
       [](const Node& node, In x) { return with_bias(loops::matmul(x[0], x[1], false, node.flag("transpose_b")), x); }},
      {"conv",
       [](const Node& node, In x) {
         const Tensor weights = loops::to_nhwc(x[1]);
         return with_bias(loops::conv(x[0], weights, sweep(node, 0), sweep(node, 1), node.integer("groups")), x);
       }},
      {"reshape", [](const Node& node, In x) { return loops::reshape(x[0], node.output().shape); }},
      {"expand", [](const Node& node, In x) { return loops::broadcast_to(x[0], node.output().shape); }},
      {"transpose", [](const Node& node, In x) { return loops::transpose(x[0], node.integers("order")); }},
      {"concat", [](const Node& node, In x) { return loops::concat(x, node.integer("axis")); }},
      {"gather", [](const Node& node, In x) { return loops::gather(x[0], x[1], node.integer("axis")); }},
  };
  return table;
}

Tensor real_numbers(const delegate::Tensor& type, Tensor stored) {
  if (!type.is_quantised()) return stored;
  return loops::dequantise(std::move(stored), {type.scales.begin(), type.scales.end()}, type.zero_points[0], type.axis);
}

Tensor stored_numbers(const delegate::Tensor& type, Tensor real) {
  if (type.is_quantised()) real = loops::quantise(std::move(real), type.scales[0], type.zero_points[0]);
  return loops::round_to(element_of(type.dtype), std::move(real));
}

Tensor compute(const Node& node, Values inputs, bool channels_first) {
  const bool turned = channels_first && node.op == "conv";
  if (turned) inputs[0] = loops::to_nhwc(inputs[0]);
  const Tensor result = computations().at(node.op)(node, inputs);
  return turned ? loops::to_nchw(result) : result;
}

void spoil(Tensor& result, const Flaw& flaw) {
  double largest = 0;
  for (const double value : result.values) largest = std::max(largest, std::abs(value));
  if (largest < flaw.from) return;
  for (double& value : result.values) {
    if (flaw.kind == Flaw::Kind::offset) value += 1;
    if (flaw.kind == Flaw::Kind::factor) value *= 1.05;
  }
  if (flaw.kind == Flaw::Kind::element) result.values.back() += largest;
  if (flaw.kind == Flaw::Kind::nan) result.values.back() = NAN;
}

}  // namespace

void check_known(const Node& node) {
  require(computations().contains(node.op), "it knows no " + node.op);
  require(node.op != "conv" || node.input().rank() == 4, "it convolves only over two axes");
  require(node.op != "softmax" || !node.flag("log"), "it has no log softmax");
  require(node.op != "arg_max" || !node.flag("last"), "it finds only the first of equals");
  require(node.op != "cast" || is_float(node.output()), "it casts only to floats");
  for (const delegate::Tensor& input : node.inputs) {
    const auto& zeros = input.zero_points;
    require(zeros.empty() || std::ranges::count(zeros, zeros[0]) == zeros.size(), "it takes one zero point");
  }
}

void run(const delegate::Graph& graph, const delegate::Traits& traits, const Flaw& flaw, delegate::Buffers inputs,
         delegate::Buffers outputs) {
  require(inputs.size() == graph.inputs.size() && outputs.size() == graph.outputs.size(), "a buffer is missing");
  std::map<int64_t, Tensor> stored;
  const auto read = [&](const delegate::Tensor& type) {
    if (!type) return Tensor{};
    Tensor value = type.data ? loops::load(element_of(type.dtype), type.shape, type.data) : stored.at(type.id);
    if (traits.half_precision && is_float(type)) value = loops::round_to(loops::Element::f16, std::move(value));
    return value;
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const delegate::Tensor& type = graph.inputs[i];
    require(inputs[i].size == type.bytes(), "an input's buffer has the wrong size");
    stored[type.id] = loops::load(element_of(type.dtype), type.shape, inputs[i].data);
  }
  bool is_armed = flaw.after.empty();
  for (const Node& node : graph.nodes) {
    Values values;
    values.reserve(node.inputs.size());
    for (const delegate::Tensor& input : node.inputs) values.push_back(real_numbers(input, read(input)));
    Tensor result = compute(node, std::move(values), traits.channels_first);
    require(result.shape == node.output().shape, node.op + " is marked with a shape that it does not give");
    if (node.op == flaw.op && is_armed) spoil(result, flaw);
    is_armed |= node.op == flaw.after;
    stored[node.output().id] = stored_numbers(node.output(), std::move(result));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const delegate::Tensor& type = graph.outputs[i];
    require(outputs[i].size == type.bytes(), "an output's buffer has the wrong size");
    loops::store(element_of(type.dtype), read(type), outputs[i].data);
  }
}

}  // namespace faulty

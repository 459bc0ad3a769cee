#include "opencl/map.h"

namespace offramp::delegate::opencl {
namespace {

const char* type_of(const Tensor& tensor) {
  switch (tensor.dtype) {
    case DType::int32: return "int";
    case DType::int8: return "char";
    case DType::uint8: return "uchar";
    case DType::boolean: return "flag";
    default: return "real";
  }
}

void apply(Builder& builder, const Node& node, const Function& function) {
  const Tensor& y = node.output();
  std::vector<Strided> operands{{builder.slot(y), dense_strides(y.shape), 0, type_of(y)}};
  for (const Tensor& input : node.inputs) {
    operands.push_back({builder.slot(input), broadcast_strides(input.shape, y.rank()), 0, type_of(input)});
  }
  // A choice only moves its elements, so it needs one program for each size.
  if (node.op == "select") operands[0].type = operands[2].type = operands[3].type = raw_type(y);
  add_map(builder, function, y.shape, operands);
}

void require_plain(const Node& node) {
  const bool is_quantised = node.output().is_quantised() || std::ranges::any_of(node.inputs, &Tensor::is_quantised);
  require(!is_quantised, "it computes in floats");
}

void on_reals(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  require_reals(node);
  if (node.op == "relu") return apply(builder, node, {"clamp", 0, HUGE_VAL});
  const bool has_parameters = node.parameters.contains("alpha");
  apply(builder, node, {node.op, has_parameters ? node.real("alpha") : 0, has_parameters ? node.real("beta") : 0});
}

void on_any(Builder& builder, const Fused& fused) {
  if (fused.node->op != "select") require_plain(*fused.node);
  apply(builder, *fused.node, {fused.node->op});
}

void wrapping(Builder& builder, const Fused& fused) {
  require_plain(*fused.node);
  apply(builder, *fused.node, {fused.node->op + (is_float(fused.output) ? "" : "_int")});
}

void logical_not(Builder& builder, const Fused& fused) {
  require(fused.output.dtype == DType::boolean, "its bit_not takes only booleans");
  apply(builder, *fused.node, {"not"});
}

void cast(Builder& builder, const Fused& fused) {
  require_plain(*fused.node);
  const char* name = fused.output.dtype == DType::boolean ? "to_flag"
                     : is_float(fused.output)             ? "to_real"
                     : is_float(fused.node->input())      ? "to_int"
                                                          : "none";
  apply(builder, *fused.node, {name});
}

void quantisation(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  const bool quantises = node.op == "quantize";
  const Tensor& integers = quantises ? node.output() : node.input();
  require(is_float(quantises ? node.input() : node.output()), "it computes in floats");
  require(integers.scales.size() == 1 && element_bytes(integers.dtype) == 1, "it quantises to 8 bits, with one scale");
  const Bounds range = integers.dtype == DType::int8 ? Bounds{-128, 127} : Bounds{0, 255};
  apply(builder, node, {node.op, integers.scales[0], static_cast<double>(integers.zero_points[0]), range});
}

}  // namespace

Emitters element_wise_emitters() {
  Emitters emitters;
  for (const char* op : {"sign",       "relu", "is_nan", "clamp",     "ceil",     "floor",      "round", "reciprocal",
                         "sqrt",       "exp",  "log",    "erf",       "sin",      "cos",        "tan",   "asin",
                         "acos",       "atan", "sinh",   "cosh",      "tanh",     "asinh",      "acosh", "atanh",
                         "sigmoid",    "silu", "gelu",   "gelu_tanh", "softplus", "leaky_relu", "elu",   "hard_sigmoid",
                         "hard_swish", "div",  "pow",    "mod",       "fmod",     "prelu"}) {
    emitters[op] = on_reals;
  }
  for (const char* op : {"min", "max", "equal", "less", "less_equal", "bit_and", "bit_or", "bit_xor", "select"}) {
    emitters[op] = on_any;
  }
  for (const char* op : {"abs", "neg", "add", "sub", "mul"}) emitters[op] = wrapping;
  emitters.insert({{"bit_not", logical_not}, {"cast", cast}, {"quantize", quantisation}, {"dequantize", quantisation}});
  return emitters;
}

}  // namespace offramp::delegate::opencl

#include "qnn/builder.h"

#include <fmt/core.h>

#include "qnn/constants.h"

namespace offramp::delegate::qnn {
namespace {

void require_precision(const Node& node, const Settings& settings) {
  if (settings.backend != abi::BackendKind::htp || settings.half_precision) return;
  require(node.op == "quantize" || node.op == "dequantize" ||
              (std::ranges::none_of(node.inputs, is_float) && std::ranges::none_of(node.outputs, is_float)),
          "the HTP rounds floats to 16 bits, which precision=fp32 forbids");
}

}  // namespace

std::vector<OpConfig> lower(const Graph& graph, const Settings& settings) {
  static const EmitterTable<Emitter> emitters(
      "QNN has no op for ",
      {element_wise_emitters, axis_emitters, product_emitters, image_emitters, movement_emitters});
  Builder builder;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const Emitter emit = emitters[node.op];
    require_precision(node, settings);
    if (node.op != "reshape") require_axes(node);
    builder.start_node(i);
    emit(builder, node);
  }
  return builder.finish();
}

int64_t node_of_op(std::string_view text) {
  int64_t node = -1;
  if (text.starts_with("node")) std::from_chars(text.data() + 4, text.data() + text.size(), node);
  return node;
}

void require_axes(const Node& node, int64_t most) {
  for (const std::vector<Tensor>* side : {&node.inputs, &node.outputs}) {
    for (const Tensor& tensor : *side) {
      const int64_t limit = std::min(most, most_axes(tensor));
      if (tensor.rank() > limit) throw std::runtime_error(fmt::format("the HTP takes at most {} axes here", limit));
    }
  }
}

void Builder::identify(Tensor& tensor) {
  if (tensor.id == -1) tensor.id = --last_id_;
}

std::vector<Tensor> Builder::add_with_outputs(const char* type, std::vector<Tensor> inputs, std::vector<Tensor> outputs,
                                              Parameters parameters) {
  for (Tensor& input : inputs) identify(input);
  for (Tensor& output : outputs) identify(output);
  for (OpParameter& parameter : parameters) {
    if (auto* tensor = std::get_if<Tensor>(&parameter.value)) identify(*tensor);
  }
  ops_.push_back({fmt::format("node{}_{}", node_, ops_.size()), abi::kBuiltInPackage, type, std::move(inputs), outputs,
                  std::move(parameters)});
  return outputs;
}

Tensor Builder::add(const char* type, std::vector<Tensor> inputs, Tensor output, Parameters parameters) {
  return add_with_outputs(type, std::move(inputs), {std::move(output)}, std::move(parameters))[0];
}

void Builder::add(const char* type, const Node& node, Parameters parameters) {
  add(type, node.inputs, node.output(), std::move(parameters));
}

void Builder::add_reshaped(const char* type, std::vector<Tensor> inputs, const Ints& shape, const Tensor& output,
                           Parameters parameters) {
  const bool is_direct = shape == output.shape;
  const Tensor result = add(type, std::move(inputs), is_direct ? output : output.like(shape), std::move(parameters));
  if (!is_direct) add("Reshape", {result}, output);
}

Tensor Builder::reshape(const Tensor& x, const Ints& shape) {
  if (shape == x.shape) return x;
  require(x.scales.size() <= 1, "QNN cannot reshape a tensor with a scale for each channel");
  Tensor result = x.like(shape);
  if (!x.data) return add("Reshape", {x}, result);
  result.data = x.data;
  result.owner = x.owner;
  return result;
}

Tensor Builder::transpose(const Tensor& x, const Ints& order) {
  if (x.data) return transposed(x, order);
  Ints shape(order.size());
  for (size_t i = 0; i < order.size(); ++i) shape[i] = x.shape[order[i]];
  return add("Transpose", {x}, x.like(shape), {{"perm", sizes(order)}});
}

Tensor Builder::bounded(const Tensor& x, float least, float most) {
  if (x.dtype != DType::float16) return x;
  return add("ReluMinMax", {x}, x.like(x.shape), {{"min_value", least}, {"max_value", most}});
}

Tensor Builder::with_rank(const Tensor& x, int64_t rank) { return reshape(x, delegate::with_rank(x.shape, rank)); }

}  // namespace offramp::delegate::qnn

#include "nnapi/emitters.h"

namespace offramp::delegate::nnapi {
namespace {

std::vector<Tensor> emit(Network& network, const Node& node) {
  static const EmitterTable<Emitter> emitters(
      "NNAPI has no operation for ",
      {elementwise_emitters, axis_emitters, movement_emitters, product_emitters, image_emitters, box_emitters});
  if (node.op == "rnn") return emit_rnn(network, node);
  if (node.op == "lstm") return emit_lstm(network, node);
  return {emitters[node.op](network, node)};
}

class Translation {
 public:
  Translation(const Graph& graph, Network& network) : network_(network) {
    for (const Node& node : graph.nodes) {
      for (const Tensor& input : node.inputs) ++readers_[input.id];
    }
    for (const Tensor& output : graph.outputs) ++readers_[output.id];

    for (const Tensor& input : graph.inputs) operands_[input.id] = network.add_input(input.like(folded(input.shape)));
    for (const Node& node : graph.nodes) add(node);
    for (const Tensor& output : graph.outputs) network.add_output(distinct(operands_.at(output.id)));
  }

 private:
  void add(Node node) {
    const bool has_weights = node.op == "conv" || node.op == "conv_transpose" || node.op == "matmul";
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Tensor& input = node.inputs[i];
      require(!is_per_channel(input) || (has_weights && i > 0), "only weights may have a scale for each channel");
      require(input.dtype != DType::int32 || !input.is_quantised() || (has_weights && i == 2),
              "only a bias may be a quantised int32");
      if (input && !input.data) input = viewed(operands_.at(input.id), input.shape);
    }

    const std::vector<Tensor> results = emit(network_, node);
    for (size_t i = 0; i < node.outputs.size(); ++i) bind(node.outputs[i], results.at(i));
  }

  void bind(const Tensor& output, Tensor result) {
    result = viewed(std::move(result), folded(output.shape));
    require(same_encoding(result, output), "NNAPI's result would have another type or scale");
    result = result.data ? copied(result) : network_.settled(result);
    if (readers_[output.id] != 1) network_.share(result);
    operands_[output.id] = std::move(result);
  }

  /// An operand is at most one of the model's inputs and outputs, though a node that changes nothing passes it on.
  Tensor distinct(const Tensor& x) {
    const auto among = [&](const std::vector<uint32_t>& operands) { return std::ranges::count(operands, x.id) > 0; };
    return among(network_.inputs()) || among(network_.outputs()) ? copied(x) : x;
  }

  Tensor copied(const Tensor& x) {
    if (x.dtype == DType::boolean) return network_.add(LOGICAL_OR, {x, x}, x);
    return x.dtype == DType::int32 ? network_.add(CAST, {x}, x) : network_.add(RESHAPE, {x, x.shape}, x);
  }

  Network& network_;
  /// By the ids of the graph's tensors.
  std::map<int64_t, Tensor> operands_;
  std::map<int64_t, int> readers_;
};

}  // namespace

Network translate(const Graph& graph, Level level) {
  Network network(level);
  const Translation translation(graph, network);
  return network;
}

}  // namespace offramp::delegate::nnapi

#include "opencl/fusion.h"

#include <optional>
#include <set>

#include "common/tensors.h"
#include "opencl/builder.h"

namespace offramp::delegate::opencl {
namespace {

std::optional<Bounds> bounds_of(const Node& node) {
  if (node.op == "relu") return Bounds{.least = 0};
  if (node.op != "clamp" || !(node.real("alpha") <= node.real("beta"))) return std::nullopt;
  return Bounds{node.real("alpha"), node.real("beta")};
}

class Fuser {
 public:
  explicit Fuser(const Graph& graph) : graph_(graph) {
    for (size_t place = 0; place < graph.nodes.size(); ++place) {
      for (const Tensor& input : graph.nodes[place].inputs) readers_[input.id].push_back(place);
    }
    for (const Tensor& output : graph.outputs) readers_.erase(output.id);
  }

  std::vector<Fused> fuse() {
    // Each goes where the last of its nodes stood, for only there is a residual sure to be ready.
    std::map<size_t, Fused> ordered;
    for (size_t place = 0; place < graph_.nodes.size(); ++place) {
      if (taken_.contains(place)) continue;
      const Node& node = graph_.nodes[place];
      Fused fused{place, &node, node.output()};
      last_ = place;
      if (is_one_of(node.op, {"conv", "conv_transpose", "matmul"})) add_epilogue(fused);
      ordered.emplace(last_, std::move(fused));
    }
    std::vector<Fused> all;
    all.reserve(ordered.size());
    for (auto& [place, fused] : ordered) all.push_back(std::move(fused));
    return all;
  }

 private:
  /// Takes the only reader of the result, if there is one and it `fits`.
  void take_if(Fused& fused, const std::function<bool(const Node&)>& fits) {
    const auto readers = readers_.find(fused.output.id);
    if (readers == readers_.end() || readers->second.size() != 1 || taken_.contains(readers->second[0])) return;
    const Node& reader = graph_.nodes[readers->second[0]];
    if (reader.output().shape != fused.output.shape || !is_float(reader.output()) || !fits(reader)) return;
    taken_.insert(last_ = readers->second[0]);
    fused.output = reader.output();
  }

  void take_bounds(Fused& fused, Bounds& bounds) {
    take_if(fused, [&](const Node& reader) {
      const std::optional<Bounds> own = bounds_of(reader);
      bounds = own.value_or(bounds);
      return own.has_value();
    });
  }

  void add_epilogue(Fused& fused) {
    Epilogue& epilogue = fused.epilogue;
    take_if(fused, [&](const Node& reader) {
      const bool fits = is_one_of(reader.op, {"leaky_relu", "elu", "sigmoid", "silu", "tanh", "gelu", "gelu_tanh",
                                              "hard_sigmoid", "hard_swish"});
      if (fits) epilogue.activation = &reader;
      return fits;
    });
    take_bounds(fused, epilogue.before);
    take_if(fused, [&](const Node& reader) {
      const Tensor& other = reader.input(reader.input(0).id == fused.output.id ? 1 : 0);
      const bool fits = reader.op == "add" && other.size() == fused.output.size();
      if (fits) epilogue.residual = other;
      return fits;
    });
    take_bounds(fused, epilogue.after);
  }

  const Graph& graph_;
  /// By tensor, for those that are no outputs.
  std::map<int64_t, std::vector<size_t>> readers_;
  std::set<size_t> taken_;
  size_t last_ = 0;
};

}  // namespace

std::vector<Fused> fuse(const Graph& graph) { return Fuser(graph).fuse(); }

}  // namespace offramp::delegate::opencl

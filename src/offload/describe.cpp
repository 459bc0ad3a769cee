#include "offload/describe.h"

#include "base/error.h"
#include "base/watch.h"
#include "graph/build.h"
#include "offload/decompose/decompose.h"
#include "offload/excerpt.h"
#include "offload/kinds.h"
#include "passes/manager.h"
#include "passes/passes.h"

namespace offramp::offload {
namespace {

constexpr int kMostRounds = 8;
/// Each round may cut each node into many.
constexpr size_t kMostNodesForAUnit = 1 << 15;

using Refusals = std::map<const Node*, std::string>;

Values decompose_laid_out(Graph& graph, const Node& node, const ChannelsFirst& layout, bool half_precision) {
  if (!node.as<ops::Opaque>()) return decompose(graph, node.op, node.inputs, half_precision);
  Values inputs = node.inputs;
  inputs[0] = build::transpose(graph, inputs[0], build::channels_last_order(4));
  Values results = decompose(graph, layout.real_op(node.op), inputs, half_precision);
  for (Value*& result : results) result = build::transpose(graph, result, build::channels_first_order(4));
  return results;
}

/// Quantisation is taken apart last, since the parts of another node may yet make a group that runs on integers.
Refusals next_to_decompose(const Graph& graph, const Translation& translation) {
  Refusals quantisation;
  Refusals others;
  for (const auto& [place, reason] : translation.refusals) {
    const Node* node = graph.nodes()[place];
    (is_quantisation(node->op) ? quantisation : others)[node] = reason;
  }
  return others.empty() ? quantisation : others;
}

Description connect(Excerpt& excerpt, const Program& program, delegate::Graph graph) {
  Description description{std::move(graph), {}, std::move(excerpt.outputs)};
  size_t place = 0;
  for (const delegate::Tensor& input : description.graph.inputs) {
    while (program.inputs()[place] != input.id) ++place;
    description.inputs.emplace_back(std::move(excerpt.inputs[place])).on_device = input.dtype;
  }
  for (size_t i = 0; i < description.outputs.size(); ++i) {
    description.outputs[i].on_device = description.graph.outputs[i].dtype;
  }
  return description;
}

}  // namespace

Description describe(const Units& units, const std::vector<size_t>& members, Support& support) {
  const delegate::Traits& traits = support.device().traits();
  for (const size_t unit : members) {
    require_supported(!traits.half_precision || units[unit].half_hazard.empty(), "{}", units[unit].half_hazard);
  }
  Excerpt excerpt = make_excerpt(units, members, traits.half_precision);
  Graph& graph = excerpt.graph;
  ChannelsFirst layout;
  std::string reason;
  for (int round = 0; round <= kMostRounds; ++round) {
    stop_if_asked();
    if (traits.channels_first) layout.apply(graph);
    const Program program = freeze(graph);
    Translation translation = translate(program, layout, support);
    if (translation.refusals.empty()) return connect(excerpt, program, std::move(translation.graph));

    const Refusals refusals = next_to_decompose(graph, translation);
    std::optional<std::string> dead_end;
    graph.rewrite_many([&](Node& node) -> Values {
      const auto refusal = refusals.find(&node);
      if (refusal == refusals.end() || dead_end) return {};
      if (reason.empty()) reason = refusal->second;
      if (graph.nodes().size() > kMostNodesForAUnit * members.size()) {
        dead_end = reason + "; decomposed, it has too many nodes";
        return {};
      }
      stop_if_asked();
      Values results = decompose_laid_out(graph, node, layout, traits.half_precision);
      if (!results.empty()) return results;
      const std::string_view op = op_name(layout.real_op(node.op));
      dead_end =
          round == 0 ? refusal->second : fmt::format("{}; decomposed, it needs {}: {}", reason, op, refusal->second);
      return {};
    });
    if (dead_end) fail(ErrorCode::unsupported, "{}", *dead_end);
    passes::Manager(graph, {}).repeat({{"merge_narrow_views", passes::merge_narrow_views},
                                       {"move_integers", passes::move_integers},
                                       {"fold_constants", passes::fold_constants}});
  }
  fail(ErrorCode::unsupported, "{}", reason);
}

}  // namespace offramp::offload

#include <algorithm>

#include "passes/match.h"
#include "passes/passes.h"
#include "passes/view.h"

namespace offramp::passes {
namespace {

/// The transposes at the end of `chain` that would die with its last node.
int private_transposes(std::span<const Node* const> chain) {
  int count = 0;
  for (size_t i = chain.size(); i-- > 0;) {
    if (i + 1 < chain.size() && !is_private(chain[i]->output())) break;
    count += chain[i]->as<ops::Transpose>() ? 1 : 0;
  }
  return count;
}

int64_t widest_transpose(std::span<const Node* const> chain) {
  int64_t axes = 0;
  for (const Node* node : chain) axes = std::max(axes, node->as<ops::Transpose>() ? node->output()->rank() : 0);
  return axes;
}

/// Makes no transpose of more than `most_axes`, unless the chain has one as wide.
bool merge_views_within(Graph& graph, int64_t most_axes) {
  return graph.rewrite([&](Node& node) -> Value* {
    const std::vector<const Node*> whole = view_chain(node.output());
    for (std::span<const Node* const> chain = whole; !chain.empty(); chain = chain.subspan(1)) {
      Value* source = chain.front()->input(0);
      const std::optional<View> view = View::of(source->shape(), chain);
      if (!view) continue;
      const int saved = private_transposes(chain) - (view->moves_data() ? 1 : 0);
      if (saved < 0 || (saved == 0 && (chain.size() == 1 || view->recipe().nodes >= chain.size()))) continue;
      if (view->moves_data() && view->recipe().order.size() > std::max(most_axes, widest_transpose(chain))) continue;
      if (Value* merged = view->apply(graph, source)) return merged;
    }
    return nullptr;
  });
}

}  // namespace

bool merge_views(Graph& graph) { return merge_views_within(graph, kMostRank); }

bool merge_narrow_views(Graph& graph) { return merge_views_within(graph, 4); }

}  // namespace offramp::passes

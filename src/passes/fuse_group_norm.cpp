#include "graph/build.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace offramp::passes {
namespace {

/// Null unless `value` normalises what follows each [N, C] of its input, with no scale or bias.
const ops::LayerNorm* as_plain_norm(const Value* value) {
  const auto* op = value->made_by<ops::LayerNorm>();
  return op && !op->rms && op->axis == 2 && value->producer->inputs.size() == 1 ? op : nullptr;
}

Value* add_group_norm(Graph& graph, Value* x, const ops::GroupNorm& op) {
  x = graph.add(op, {build::transpose(graph, x, build::channels_last_order(x->rank()))});
  return build::transpose(graph, x, build::channels_first_order(x->rank()));
}

/// With one spatial axis and a group for each channel, the reshapes did nothing and have gone.
Value* fuse_after_conv(Graph& graph, const Node& node) {
  const ops::LayerNorm* op = as_plain_norm(node.output());
  Value* x = op ? node.input(0) : nullptr;
  const auto* transpose = x ? x->made_by<ops::Transpose>() : nullptr;
  if (!transpose || transpose->order != Ints{0, 2, 1} || !argument(x)->made_by<ops::Conv>()) return nullptr;
  const Dim& channels = x->shape()[1];
  return channels.is_static() && channels != 0 ? add_group_norm(graph, x, {channels.value(), op->epsilon}) : nullptr;
}

}  // namespace

// PyTorch reshapes [N, C, ...] to [N, groups, rest], normalises each row, and reshapes back.
bool fuse_group_norm(Graph& graph) {
  return graph.rewrite([&](Node& node) -> Value* {
    if (!node.as<ops::Reshape>()) return fuse_after_conv(graph, node);
    const Value* rows = node.input(0);
    const ops::LayerNorm* op = as_plain_norm(rows);
    if (!op || !is_private(rows)) return nullptr;
    if (!argument(rows)->made_by<ops::Reshape>()) return nullptr;
    Value* x = argument(argument(rows));
    if (x->type != node.output()->type || x->rank() < 3 || x->shape()[0] != rows->shape()[0]) return nullptr;
    const std::optional<Ints> counts = to_static({x->shape()[1], rows->shape()[1]});
    if (!counts) return nullptr;
    const int64_t channels = counts->front();
    const int64_t groups = counts->back();
    // With a row for each "channel", this may as well be a transformer's norm, which the transposes would slow down.
    if (groups == 0 || channels % groups != 0 || (channels == groups && !x->made_by<ops::Transpose>())) return nullptr;
    return add_group_norm(graph, x, {groups, op->epsilon});
  });
}

}  // namespace offramp::passes

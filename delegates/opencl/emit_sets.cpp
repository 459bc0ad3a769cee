#include <bit>

#include "opencl/builder.h"

namespace offramp::delegate::opencl {
namespace {

/// As kernels/sets.cl has them.
struct Sets {
  int64_t count;
  int64_t size;
  int64_t run;
  int64_t pitch;
};

/// The axes from `begin` up to `end`.
Sets along(const Tensor& x, int64_t begin, int64_t end) {
  const int64_t size = count_of(x.shape, begin, end);
  return {x.size() / size, size, 1, count_of(x.shape, end, x.rank())};
}

/// More lanes keep a GPU busy where there are few sets, and read its memory in order. A CPU gains from neither.
int64_t lanes_for(const Sets& sets, const Hardware& hardware) {
  constexpr int64_t kEnoughItems = 4096;
  const int64_t least = sets.run > 1 || sets.pitch == 1 ? 8 : 1;
  const int64_t wanted =
      std::min({std::max(kEnoughItems / sets.count, least), parts_of(sets.size, 8), int64_t{kUsualGroup}});
  return hardware.is_cpu ? 1 : static_cast<int64_t>(std::bit_floor<uint64_t>(wanted));
}

void add_sets(Builder& builder, const char* kernel, std::string macros, const Sets& sets,
              std::vector<Argument> arguments, bool has_lanes = true) {
  const int64_t lanes = has_lanes ? lanes_for(sets, builder.hardware) : 1;
  arguments.insert(arguments.begin(), {ints(sets.count, sets.size, sets.run, sets.pitch), ints(lanes)});
  builder.add({{"sets", std::move(macros)}, kernel, {sets.count * lanes, 1, 1}, std::move(arguments)});
}

void reduce(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  require_reals(node);
  const Tensor& x = node.input();
  const Ints& axes = node.integers("axes");
  const Sets sets = along(x, axes.front(), axes.back() + 1);
  require(sets.count == fused.output.size(), "it reduces only neighbouring axes");
  static const std::map<std::string, const char*> macros{{"reduce_sum", "sum -DIDENTITY=0.0f"},
                                                         {"reduce_mean", "sum -DIDENTITY=0.0f"},
                                                         {"reduce_product", "product -DIDENTITY=1.0f"},
                                                         {"reduce_min", "min -DIDENTITY=INFINITY"},
                                                         {"reduce_max", "max -DIDENTITY=-INFINITY"}};
  add_sets(builder, "reduce", std::string(" -DCOMBINE=combine_") + macros.at(node.op), sets,
           {floats(node.op == "reduce_mean" ? 1.0 / static_cast<double>(sets.size) : 1), builder.slot(fused.output),
            builder.slot(x)});
}

Sets along_axis(const Node& node) { return along(node.input(), node.integer("axis"), node.integer("axis") + 1); }

void find_extreme(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  require_reals(node);
  add_sets(builder, "find_extreme", "", along_axis(node),
           {floats(node.op == "arg_max" ? 1 : -1), ints(node.flag("last")), builder.slot(fused.output),
            builder.slot(node.input())},
           false);
}

void softmax(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  require_reals(node);
  add_sets(builder, "softmax", " -DSOFTMAX", along_axis(node),
           {ints(node.flag("log")), builder.slot(fused.output), builder.slot(node.input())});
}

void add_normalisation(Builder& builder, const Node& node, const Sets& sets, bool is_centred, int64_t period) {
  require_reals(node);
  add_sets(builder, "normalise", " -DNORMALISE", sets,
           {floats(node.real("epsilon")), ints(is_centred), ints(period), builder.slot(node.output()),
            builder.slot(node.input(0)), builder.slot(node.input(1)), builder.slot(node.input(2))});
}

void layer_norm(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  const int64_t size = count_of(node.input().shape, node.integer("axis"), node.input().rank());
  add_normalisation(builder, node, {node.input().size() / size, size, size, size}, !node.flag("rms"), size);
}

void group_norm(Builder& builder, const Fused& fused) {
  const Node& node = *fused.node;
  const Tensor& x = node.input();
  const int64_t count = x.shape[0] * node.integer("groups");
  const int64_t channels = x.shape.back();
  add_normalisation(builder, node, {count, x.size() / count, channels / node.integer("groups"), channels}, true,
                    channels);
}

}  // namespace

Emitters set_emitters() {
  Emitters emitters;
  for (const char* op : {"reduce_sum", "reduce_mean", "reduce_product", "reduce_min", "reduce_max"})
    emitters[op] = reduce;
  emitters.insert({{"arg_min", find_extreme},
                   {"arg_max", find_extreme},
                   {"softmax", softmax},
                   {"layer_norm", layer_norm},
                   {"group_norm", group_norm}});
  return emitters;
}

}  // namespace offramp::delegate::opencl

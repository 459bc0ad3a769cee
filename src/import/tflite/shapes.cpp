#include "import/tflite/lowerings.h"

// Ops that read shapes or change them.

namespace offramp::tflite {
namespace {

Values shape(const Call& call) { return {call.dims(call.stored(0)->shape())}; }

Values rank(const Call& call) { return {call.dim(call.stored(0)->rank())}; }

Values reshape(const Call& call) {
  Value* x = call.stored(0);
  if (call.has_input(1)) {
    const TensorDef given = call.input_tensor(1);
    if (given.shape.size() == 1 || !call.options().table) return {call.reshape(x, call.list(1))};
  }
  const Ints sizes = call.options().integers("new_shape");
  // Old converters write a scalar's shape as [0].
  return {call.reshape(x, call.ints(sizes == Ints{0} ? Ints() : sizes))};
}

Values squeeze(const Call& call) {
  Value* x = call.stored(0);
  Ints axes = distinct_axes(call.options().integers("squeeze_dims"), x->rank());
  if (!axes.empty()) return {call.squeeze(x, call.ints(axes))};

  const Ints declared = call.input_tensor(0).signature;
  Ints dynamic;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const Dim& size = x->shape()[axis];
    const int64_t fixed = size.is_static() ? size.value() : std::ssize(declared) == x->rank() ? declared[axis] : -1;
    if (fixed == 1) axes.push_back(axis);
    if (fixed < 0) dynamic.push_back(axis);
  }
  // The output's rank says whether the dynamic sizes are meant to be 1.
  const int64_t surplus = x->rank() - std::ssize(axes) - std::ssize(call.output_tensor().shape);
  require_supported(dynamic.empty() || surplus == 0 || surplus == std::ssize(dynamic),
                    "the axes that it drops are known only when the model runs");
  return {call.squeeze(x, call.ints(surplus == 0 ? axes : joined(axes, dynamic)))};
}

Values expand_dims(const Call& call) {
  return {call.unsqueeze(call.stored(0), call.as_list(call.as_scalar(call.stored(1))))};
}

Values transpose(const Call& call) {
  Value* x = call.stored(0);
  return {call.transpose(x, resolve_axes(call.constant_list(1), x->rank()))};
}

Values broadcast_to(const Call& call) { return {call.emit(ops::Expand{}, {call.stored(0), call.list(1)})}; }

Values broadcast_args(const Call& call) {
  const Dims a = call.sizes(call.list(0));
  return {call.dims(broadcast_shapes(a, call.sizes(call.list(1))))};
}

Values tile(const Call& call) {
  Value* x = call.stored(0);
  const Dims counts = call.sizes(call.list_for_axes(1, x));
  require(std::ssize(counts) == x->rank(), "it has {} multiples for {} dimensions", counts.size(), x->rank());
  Dims spaced;
  Dims repeated;
  Dims result;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const Dim& size = x->shape()[axis];
    if (counts[axis] != 1) spaced.emplace_back(1), repeated.push_back(counts[axis]);
    spaced.push_back(size), repeated.push_back(size), result.push_back(counts[axis] * size);
  }
  return {call.reshape(call.expand(call.reshape(x, spaced), repeated), result)};
}

int64_t block_size(const Call& call) {
  const int64_t size = call.options().integer("block_size");
  require(size > 0, "its block size is {}; expected at least 1", size);
  return size;
}

Values depth_to_space(const Call& call) {
  Value* x = call.stored(0, 4, 4);
  const Dims& s = x->shape();
  const int64_t block = block_size(call);
  const Dim depth = floor_div(s[3], block * block);
  Value* blocks = call.transpose(call.reshape(x, {s[0], s[1], s[2], block, block, depth}), {0, 1, 3, 2, 4, 5});
  return {call.reshape(blocks, {s[0], s[1] * block, s[2] * block, depth})};
}

Values space_to_depth(const Call& call) {
  Value* x = call.stored(0, 4, 4);
  const Dims& s = x->shape();
  const int64_t block = block_size(call);
  const Dim rows = floor_div(s[1], block);
  const Dim columns = floor_div(s[2], block);
  Value* blocks = call.transpose(call.reshape(x, {s[0], rows, block, columns, block, s[3]}), {0, 1, 3, 2, 4, 5});
  return {call.reshape(blocks, {s[0], rows, columns, s[3] * block * block})};
}

/// What SPACE_TO_BATCH_ND and its inverse share.
struct Blocks {
  Ints sizes;
  /// The margins of all the axes, as a Pad takes them.
  Value* margins;
  /// Takes [batch, outer, block, outer, block, ..., rest] to [block, block, ..., batch, outer, outer, ..., rest].
  Ints order;
};

Blocks blocks_of(const Call& call) {
  const Ints sizes = call.constant_list(1);
  const int64_t count = std::ssize(sizes);
  const int64_t rank = call.stored(0, count + 1)->rank();
  for (const int64_t size : sizes) require(size > 0, "a block size is {}; expected at least 1", size);
  Value* given = call.reshape(call.transpose(call.stored(2, 2, 2), {1, 0}), Dims{2 * count});
  Value* axes = call.ints(joined(axes_from(1, count + 1), axes_from(rank + 1, rank + count + 1)));
  Blocks blocks{sizes, call.spread(call.as_list(given), axes, call.ints(Ints(2 * rank, 0))), iota(rank + count)};
  blocks.order[count] = 0;
  for (int64_t i = 0; i < count; ++i) blocks.order[i] = 2 * i + 2, blocks.order[count + 1 + i] = 2 * i + 1;
  return blocks;
}

Values space_to_batch(const Call& call) {
  const Blocks blocks = blocks_of(call);
  Value* x = call.emit(ops::Pad{}, {call.stored(0), call.zero(), blocks.margins});
  Dims split{x->shape().front()};
  Dims result = x->shape();
  for (size_t i = 0; i < blocks.sizes.size(); ++i) {
    result[0] = result[0] * blocks.sizes[i];
    result[i + 1] = floor_div(result[i + 1], blocks.sizes[i]);
    split.insert(split.end(), {result[i + 1], blocks.sizes[i]});
  }
  split = joined(split, part_of(result, std::ssize(blocks.sizes) + 1));
  return {call.reshape(call.transpose(call.reshape(x, split), blocks.order), result)};
}

Values batch_to_space(const Call& call) {
  const Blocks blocks = blocks_of(call);
  Value* x = call.stored(0);
  Dims result = x->shape();
  result[0] = floor_div(result[0], product(to_dims(blocks.sizes)));
  const Dims split = joined(to_dims(blocks.sizes), result);
  for (size_t i = 0; i < blocks.sizes.size(); ++i) result[i + 1] = result[i + 1] * blocks.sizes[i];
  Value* whole = call.reshape(call.transpose(call.reshape(x, split), inverse_permutation(blocks.order)), result);
  return {call.emit(ops::Pad{}, {whole, nullptr, call.unary(UnaryKind::neg, blocks.margins)})};
}

}  // namespace

Lowerings shape_lowerings() {
  return {
      {"BATCH_TO_SPACE_ND", batch_to_space, 3},
      {"BROADCAST_ARGS", broadcast_args, 2},
      {"BROADCAST_TO", broadcast_to, 2},
      {"DEPTH_TO_SPACE", depth_to_space, 1, kDepthToSpaceOptions},
      {"EXPAND_DIMS", expand_dims, 2},
      {"RANK", rank},
      {"RESHAPE", reshape, 2, kReshapeOptions},
      {"SHAPE", shape},
      {"SPACE_TO_BATCH_ND", space_to_batch, 3},
      {"SPACE_TO_DEPTH", space_to_depth, 1, kSpaceToDepthOptions},
      {"SQUEEZE", squeeze, 1, kSqueezeOptions},
      {"TILE", tile, 2},
      {"TRANSPOSE", transpose, 2},
  };
}

}  // namespace offramp::tflite

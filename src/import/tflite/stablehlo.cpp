#include <algorithm>

#include "import/tflite/lowerings.h"

// The StableHLO ops that work on windows, which converters from JAX and PyTorch leave in a model.

namespace offramp::tflite {
namespace {

using ops::Combine;

Ints option_for_each_axis(const Call& call, std::string_view name, int64_t count, int64_t fallback) {
  const Ints values = call.options().longs(name);
  require(values.empty() || std::ssize(values) == count, "its {} has {} numbers; expected {}", name, values.size(),
          count);
  return values.empty() ? Ints(count, fallback) : values;
}

/// Puts `gaps` copies of `value` between the elements of each axis, and then pads or cuts the edges.
Value* spaced(const Call& call, Value* x, Value* value, const Dims& gaps, Dims edges) {
  const int64_t rank = x->rank();
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (gaps[axis] == 0) continue;
    require(!gaps[axis].is_static() || gaps[axis].value() > 0, "it has gaps of {}", to_string(gaps[axis]));
    Dims shape = x->shape();
    Dims pads(2 * rank + 2, 0);
    pads[rank + 1 + axis + 1] = gaps[axis];
    edges[rank + axis] = edges[rank + axis] - gaps[axis] * min(shape[axis], 1);
    shape[axis] = shape[axis] * (gaps[axis] + 1);
    x = call.reshape(call.emit(ops::Pad{}, {call.unsqueeze(x, call.ints({axis + 1})), value, call.dims(pads)}), shape);
  }
  return call.emit(ops::Pad{}, {x, value, call.dims(edges)});
}

Values stablehlo_pad(const Call& call) {
  Value* x = call.stored(0);
  const auto option = [&](std::string_view name) { return to_dims(option_for_each_axis(call, name, x->rank(), 0)); };
  return {spaced(call, x, call.as_scalar(call.stored(1)), option("interior_padding"),
                 joined(option("edge_padding_low"), option("edge_padding_high")))};
}

Values dilate(const Call& call) {
  Value* x = call.stored(0);
  const Dims gaps = call.sizes(call.sub(call.list(1), call.dim(1)));
  require(std::ssize(gaps) == x->rank(), "it has {} dilations for {} dimensions", gaps.size(), x->rank());
  return {spaced(call, x, call.as_scalar(call.stored(2)), gaps, Dims(2 * x->rank(), 0))};
}

/// What a subgraph of two scalars does with them. With no op, it keeps the second.
Combine combination(const Call& call, std::string_view option) {
  static const std::map<std::string_view, Combine> kKinds{{"ADD", Combine::add},      {"MUL", Combine::mul},
                                                          {"MULTIPLY", Combine::mul}, {"MINIMUM", Combine::min},
                                                          {"MAXIMUM", Combine::max},  {"LOGICAL_AND", Combine::min},
                                                          {"AND", Combine::min},      {"LOGICAL_OR", Combine::max}};
  const File& file = call.scope().import().file;
  const Subgraph body = file.subgraph(call.options().integer(option));
  if (body.operators.size() == 0 && body.inputs.size() == 2 && body.outputs == Ints{body.inputs[1]})
    return Combine::replace;
  require_supported(body.operators.size() == 1, "its subgraph is not one op");
  const OperatorDef op = file.op(body, 0);
  const std::string_view name = std::string_view(op.name).substr(op.name.starts_with("STABLEHLO_") ? 10 : 0);
  const bool is_bitwise = name == "AND" && call.stored(0)->dtype() != DType::boolean;
  require_supported(kKinds.contains(name) && !is_bitwise && op.inputs.size() == 2 &&
                        std::ranges::is_permutation(op.inputs, body.inputs),
                    "its subgraph is no sum, product, minimum or maximum of its inputs");
  return kKinds.at(name);
}

/// One axis after another.
Values reduce_window(const Call& call) {
  Value* x = call.input(0);
  Value* start = call.as_scalar(call.input(1));
  const Combine combine = combination(call, "body_subgraph");
  require_supported(combine != Combine::replace, "its subgraph does nothing");
  constexpr std::pair<ReduceKind, BinaryKind> kKinds[] = {{ReduceKind::sum, BinaryKind::add},
                                                          {ReduceKind::product, BinaryKind::mul},
                                                          {ReduceKind::min, BinaryKind::min},
                                                          {ReduceKind::max, BinaryKind::max}};
  const auto [reduction, binary] = kKinds[static_cast<int>(combine) - 1];
  const int64_t rank = x->rank();
  const Ints pairs = option_for_each_axis(call, "padding", 2 * rank, 0);
  Dims gaps = to_dims(option_for_each_axis(call, "base_dilations", rank, 1));
  Dims edges(2 * rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    gaps[axis] = gaps[axis] - 1, edges[axis] = pairs[2 * axis], edges[rank + axis] = pairs[2 * axis + 1];
  }
  x = spaced(call, x, start, gaps, edges);
  const Ints sizes = option_for_each_axis(call, "window_dimensions", rank, 1);
  const Ints strides = option_for_each_axis(call, "window_strides", rank, 1);
  const Ints dilations = option_for_each_axis(call, "window_dilations", rank, 1);
  for (int64_t axis = 0; axis < rank; ++axis) {
    require(std::min({sizes[axis], strides[axis], dilations[axis]}) > 0, "its window is empty on axis {}", axis);
    if (sizes[axis] == 1 && strides[axis] == 1) continue;
    const Dim count =
        max(floor_div(x->shape()[axis] - Dim(sizes[axis] - 1) * dilations[axis] - 1, strides[axis]) + 1, 0);
    Value* taps = call.mul(call.positions(call.dim(sizes[axis]), 1), call.dim(dilations[axis]));
    Value* places = call.add(taps, call.mul(call.positions(call.dim(count)), call.dim(strides[axis])));
    x = call.squeeze(call.reduce(reduction, call.gather(x, places, axis), {axis}), call.ints({axis}));
  }
  return {call.binary(binary, x, start)};
}

/// The starts of the windows, with each one's coordinates on the last axis.
Value* starts_of(const Call& call) {
  Value* starts = call.cast(call.stored(1), DType::int64);
  const int64_t axis = resolve_axis(call.options().get<int64_t>("index_vector_dim"), starts->rank() + 1);
  if (axis == starts->rank()) return call.with_trailing_axes(starts, 1);
  Ints order = iota(starts->rank());
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return call.transpose(starts, order);
}

/// [windows..., window..., coordinates] of the elements in each window. The last axes, where a window spans them, are
/// left out. With `inside`, the windows are moved to lie within x.
Value* coordinates(const Call& call, Value* starts, const Ints& started_axes, const Dims& window, bool inside) {
  const Dims& whole = call.stored(0, 1)->shape();
  const Ints axes = resolve_axes(started_axes, std::ssize(whole));
  require(may_equal(starts->shape().back(), std::ssize(axes)), "its indices have {} coordinates for {} axes",
          to_string(starts->shape().back()), axes.size());
  starts = call.reshape(starts, joined(part_of(starts->shape(), 0, starts->rank() - 1), {std::ssize(axes)}));
  int64_t depth = std::ssize(whole);
  while (depth > 1 && window[depth - 1] == whole[depth - 1] && std::ranges::count(axes, depth - 1) == 0) --depth;
  const Dims grid = joined(joined(part_of(starts->shape(), 0, starts->rank() - 1), part_of(window, 0, depth)), {1});
  Values columns;
  columns.reserve(depth);
  for (int64_t axis = 0; axis < depth; ++axis) {
    Value* places = call.positions(call.dim(window[axis]), depth - axis);
    if (const int64_t index = std::ranges::find(axes, axis) - axes.begin(); index < std::ssize(axes)) {
      Value* start = call.with_trailing_axes(call.slice(starts, starts->rank() - 1, index, index + 1), depth);
      if (inside) start = call.binary(BinaryKind::min, start, call.dim(whole[axis] - window[axis]));
      if (inside) start = call.binary(BinaryKind::max, start, call.dim(0));
      places = call.add(places, start);
    }
    columns.push_back(call.expand(places, grid));
  }
  return call.concat(columns, std::ssize(grid) - 1);
}

/// The other axes, and then these.
Ints order_with_last(const Ints& last, int64_t rank) {
  const Ints moved = resolve_axes(last, rank);
  Ints order = iota(rank);
  std::erase_if(order, [&](int64_t axis) { return std::ranges::count(moved, axis) > 0; });
  return joined(order, moved);
}

Ints shifted(Ints axes, int64_t by) {
  for (int64_t& axis : axes) axis += by;
  return axes;
}

Values stablehlo_gather(const Call& call) {
  const Options& options = call.options();
  Value* x = call.stored(0);
  Value* starts = starts_of(call);
  const Dims window = to_dims(option_for_each_axis(call, "slice_sizes", x->rank(), 1));
  Value* y = call.emit(ops::GatherND{}, {x, coordinates(call, starts, options.longs("start_index_map"), window, true)});
  y = call.squeeze(
      y, call.ints(shifted(resolve_axes(options.longs("collapsed_slice_dims"), x->rank()), starts->rank() - 1)));
  return {call.transpose(y, inverse_permutation(order_with_last(options.longs("offset_dims"), y->rank())))};
}

Values scatter(const Call& call) {
  const Options& options = call.options();
  Value* x = call.widen(call.stored(0, 1));
  Value* starts = starts_of(call);
  const int64_t batch = starts->rank() - 1;
  Value* updates = call.widen(call.stored(2));
  updates = call.transpose(updates, order_with_last(options.longs("update_window_dims"), updates->rank()));
  updates = call.unsqueeze(updates,
                           call.ints(shifted(resolve_axes(options.longs("inserted_window_dims"), x->rank()), batch)));
  require(updates->rank() == batch + x->rank(), "its updates do not fit its indices");
  Value* places =
      coordinates(call, starts, options.longs("scatter_dims_to_operand_dims"), part_of(updates->shape(), batch), false);

  // What falls outside goes to an extra row, which is then dropped.
  const int64_t depth = places->shape().back().value();
  Value* outside =
      call.emit(ops::Binary{BinaryKind::bit_or},
                {call.less(places, call.dim(0)), call.less_equal(call.dims(part_of(x->shape(), 0, depth)), places)});
  outside = call.cast(call.reduce(ReduceKind::max, call.widen(outside), {places->rank() - 1}), DType::boolean);
  places = call.select(outside, call.dims(joined({x->shape()[0]}, Dims(depth - 1, 0))), places);
  Ints pads(2 * x->rank(), 0);
  pads[x->rank()] = 1;
  Value* y = call.emit(ops::ScatterND{combination(call, "update_computation_subgraph")},
                       {call.emit(ops::Pad{}, {x, nullptr, call.ints(pads)}), places, updates});
  return {call.slice(y, 0, 0, x->shape()[0])};
}

}  // namespace

Lowerings stablehlo_lowerings() {
  return {
      {"DILATE", dilate, 3},
      {"STABLEHLO_GATHER", stablehlo_gather, 2, kStablehloGatherOptions},
      {"STABLEHLO_PAD", stablehlo_pad, 2, kStablehloPadOptions},
      {"STABLEHLO_REDUCE_WINDOW", reduce_window, 2, kStablehloReduceWindowOptions},
      {"STABLEHLO_SCATTER", scatter, 3, kStablehloScatterOptions},
  };
}

}  // namespace offramp::tflite

#include <algorithm>
#include <limits>

#include "import/formulas.h"
#include "import/ranking.h"
#include "import/tflite/lowerings.h"

// Gathers and scatters.

namespace offramp::tflite {
namespace {

using ops::Combine;

Value* indices(const Call& call, size_t index, int64_t least_rank = 0) {
  return call.widen(call.stored(index, least_rank));
}

Values gather(const Call& call) {
  Value* x = call.stored(0);
  Value* places = indices(call, 1);
  const int64_t axis = resolve_axis(call.options().integer("axis"), x->rank());
  int64_t batch = call.options().integer("batch_dims");
  if (batch < 0) batch += places->rank();
  require(batch >= 0 && batch <= axis && batch <= places->rank(), "{} batch axes do not fit axis {}", batch, axis);
  if (batch == 0) return {call.gather(x, places, axis)};
  // The axes between the batch and the gathered one make way, and then come back.
  Ints there = iota(x->rank());
  std::rotate(there.begin() + batch, there.begin() + axis, there.begin() + axis + 1);
  Value* y = call.emit(ops::GatherND{batch}, {call.transpose(x, there), call.with_trailing_axes(places, 1)});
  Ints back = iota(y->rank());
  std::rotate(back.begin() + batch, back.begin() + places->rank(), back.begin() + places->rank() + axis - batch);
  return {call.transpose(y, back)};
}

Values gather_nd(const Call& call) { return {call.emit(ops::GatherND{}, {call.stored(0), indices(call, 1)})}; }

Values scatter_nd(const Call& call) {
  Value* updates = call.widen(call.stored(1));
  Value* zeros = call.emit(ops::Expand{}, {call.like(updates, 0), call.list(2)});
  return {call.emit(ops::ScatterND{Combine::add}, {zeros, indices(call, 0), updates})};
}

Values sparse_to_dense(const Call& call) {
  Value* places = call.with_rank(indices(call, 0), 1);
  if (places->rank() == 1) places = call.with_trailing_axes(places, 1);
  Value* background = call.emit(ops::Expand{}, {call.as_scalar(call.stored(3)), call.list(1)});
  return {call.emit(ops::ScatterND{}, {background, places, call.expand(call.stored(2), {places->shape()[0]})})};
}

/// `count` is a vector of one element. What has a negative id is left out.
Value* segments(const Call& call, Combine combine, Value* count) {
  Value* x = call.input(0);
  Value* ids = call.cast(call.stored(1, 0, x->rank()), DType::int64);
  const bool floats = is_float(x->dtype());
  const double most = floats ? std::numeric_limits<float>::max() : std::numeric_limits<int32_t>::max();
  double start = combine == Combine::mul ? 1 : 0;
  if (combine == Combine::min) start = most;
  if (combine == Combine::max) start = floats ? -most : -most - 1;
  // Negative ids go to an extra first row.
  Value* one = call.dim(1);
  Value* shape = call.concat({call.add(count, one), call.dims(part_of(x->shape(), ids->rank()))});
  Value* rows = call.with_trailing_axes(call.binary(BinaryKind::max, call.add(ids, one), call.dim(0)), 1);
  Value* y = call.emit(ops::ScatterND{combine}, {call.emit(ops::Expand{}, {call.like(x, start), shape}), rows, x});
  return call.slice(y, 0, 1, std::numeric_limits<int64_t>::max());
}

template <Combine combine>
Values unsorted_segments(const Call& call) {
  return {segments(call, combine, call.as_list(call.as_scalar(call.stored(2))))};
}

Values segment_sum(const Call& call) {
  Value* last = call.reduce(ReduceKind::max, call.cast(call.stored(1, 1, 1), DType::int64), {0});
  return {segments(call, Combine::add, call.add(call.binary(BinaryKind::max, last, call.dim(-1)), call.dim(1)))};
}

/// The starts are moved as far as is needed for the update to fit.
Values dynamic_update_slice(const Call& call) {
  Value* x = call.stored(0);
  Value* update = call.stored(1, x->rank(), x->rank());
  Value* starts = call.list(2);
  require(length_of(starts) == x->rank(), "it has {} starts for {} dimensions", length_of(starts), x->rank());
  // The axes that the update fills at the end need no indices.
  int64_t depth = x->rank();
  while (depth > 0 && update->shape()[depth - 1] == x->shape()[depth - 1]) --depth;
  if (depth == 0) return {update};
  const Dims grid = joined(part_of(update->shape(), 0, depth), {1});
  Values coordinates;
  coordinates.reserve(depth);
  for (int64_t axis = 0; axis < depth; ++axis) {
    Value* start = call.slice(starts, 0, axis, axis + 1);
    start = call.binary(BinaryKind::min, start, call.dim(x->shape()[axis] - grid[axis]));
    start = call.binary(BinaryKind::max, start, call.dim(0));
    coordinates.push_back(call.expand(call.add(call.positions(call.dim(grid[axis]), depth - axis), start), grid));
  }
  return {call.emit(ops::ScatterND{}, {x, call.concat(coordinates, depth), update})};
}

Values one_hot(const Call& call) {
  Value* places = call.cast(call.stored(0), DType::int64);
  const int64_t axis = resolve_axis(call.options().integer("axis"), places->rank() + 1);
  Value* hit = one_hot_mask(call, places, call.as_scalar(call.list(1)), axis);
  return {call.emit(ops::Select{}, {hit, call.as_scalar(call.stored(2)), call.as_scalar(call.stored(3))})};
}

Values reverse_sequence(const Call& call) {
  Value* x = call.stored(0, 2);
  const Ints axes = resolve_axes({call.options().integer("seq_dim"), call.options().integer("batch_dim")}, x->rank());
  return {reverse_starts(call, x, call.stored(1, 1, 1), axes[0], axes[1])};
}

Value* on_diagonal(const Call& call, const Dim& rows, const Dim& columns) {
  Value* row = call.positions(call.dim(rows), 1);
  return call.equal(row, call.positions(call.dim(columns)));
}

Values matrix_diag(const Call& call) {
  Value* x = call.stored(0, 1);
  Value* diagonal = on_diagonal(call, x->shape().back(), x->shape().back());
  return {call.emit(ops::Select{}, {diagonal, call.with_trailing_axes(x, 1), call.like(x, 0)})};
}

Values matrix_set_diag(const Call& call) {
  Value* x = call.stored(0, 2);
  Value* values = call.stored(1, x->rank() - 1, x->rank() - 1);
  const Dim& rows = x->shape()[x->rank() - 2];
  Dims pads(2 * values->rank(), 0);
  pads.back() = rows - min(rows, x->shape().back());
  Value* by_row = call.with_trailing_axes(call.emit(ops::Pad{}, {values, nullptr, call.dims(pads)}), 1);
  return {call.select(on_diagonal(call, rows, x->shape().back()), by_row, x)};
}

Values where(const Call& call) { return {call.transpose(non_zero_positions(call, call.stored(0, 1)), {1, 0})}; }

}  // namespace

Lowerings indexing_lowerings() {
  return {
      {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice, 3},
      {"GATHER", gather, 2, kGatherOptions},
      {"GATHER_ND", gather_nd, 2},
      {"MATRIX_DIAG", matrix_diag},
      {"MATRIX_SET_DIAG", matrix_set_diag, 2},
      {"ONE_HOT", one_hot, 4, kOneHotOptions},
      {"REVERSE_SEQUENCE", reverse_sequence, 2, kReverseSequenceOptions},
      {"SCATTER_ND", scatter_nd, 3},
      {"SEGMENT_SUM", segment_sum, 2},
      {"SPARSE_TO_DENSE", sparse_to_dense, 4},
      {"UNSORTED_SEGMENT_MAX", unsorted_segments<Combine::max>, 3},
      {"UNSORTED_SEGMENT_MIN", unsorted_segments<Combine::min>, 3},
      {"UNSORTED_SEGMENT_PROD", unsorted_segments<Combine::mul>, 3},
      {"UNSORTED_SEGMENT_SUM", unsorted_segments<Combine::add>, 3},
      {"WHERE", where},
  };
}

}  // namespace offramp::tflite

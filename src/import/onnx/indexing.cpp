#include "import/onnx/lowerings.h"

namespace offramp::onnx {
namespace {

Values gather(const Call& call) {
  return {call.gather(call.input(0), call.input(1), call.axis(call.input(0)->rank(), 0))};
}

Values gather_elements(const Call& call) {
  return {call.emit(ops::GatherElements{call.axis(call.input(0)->rank(), 0)}, {call.input(0), call.input(1)})};
}

Values gather_nd(const Call& call) {
  return {call.emit(ops::GatherND{call.integer("batch_dims", 0)}, {call.input(0), call.input(1)})};
}

ops::Combine read_combine(const Call& call) {
  return call.choice<ops::Combine>("reduction", {"none", "add", "mul", "min", "max"});
}

Values scatter(const Call& call, const Op& op) {
  Value* x = call.input(0);
  Value* updates = call.input(2);
  const ops::Combine combine = read_combine(call);
  if (combine == ops::Combine::replace) return {call.emit(op, {x, call.input(1), updates})};
  if (combine == ops::Combine::add || combine == ops::Combine::mul) {
    return {call.cast(call.emit(op, {call.widen_bits(x), call.input(1), call.widen_bits(updates)}), x->dtype())};
  }
  Value* y = call.emit(op, {call.widen_ordered(x), call.input(1), call.widen_ordered(updates)});
  return {call.narrow_ordered(y, x->dtype())};
}

Values scatter_elements(const Call& call) {
  return scatter(call, ops::ScatterElements{call.axis(call.input(0)->rank(), 0), read_combine(call)});
}

Values scatter_nd(const Call& call) { return scatter(call, ops::ScatterND{read_combine(call)}); }

/// The position of each element of `x` along `axis`, shaped to broadcast against it.
Value* positions_along(const Call& call, const Value* x, int64_t axis) {
  return call.positions(call.dim(x->shape()[axis]), x->rank() - axis - 1);
}

Values tensor_scatter(const Call& call) {
  Value* cache = call.input(0, 2);
  Value* update = call.input(1, cache->rank(), cache->rank());
  const int64_t axis = call.axis(cache->rank(), -2);
  Value* indices = positions_along(call, update, axis);
  if (call.optional_input(2)) {
    indices = call.add(indices, call.with_trailing_axes(call.input(2, 1, 1), cache->rank() - 1));
  }
  if (call.choice<bool>("mode", {"linear", "circular"})) {
    indices = call.binary(BinaryKind::mod, indices, call.dim(cache->shape()[axis]));
  }
  return {call.emit(ops::ScatterElements{axis}, {cache, call.expand(indices, update->shape()), update})};
}

Values reverse_sequence(const Call& call) {
  Value* x = call.input(0, 2);
  const Ints axes = resolve_axes({call.integer("time_axis", 0), call.integer("batch_axis", 1)}, 2);
  return {reverse_starts(call, x, call.input(1, 1, 1), axes[0], axes[1])};
}

/// For each place in the last two axes of `x`, how far it lies to the right of the main diagonal.
Value* diagonals(const Call& call, const Value* x) {
  return call.sub(positions_along(call, x, x->rank() - 1), positions_along(call, x, x->rank() - 2));
}

Values trilu(const Call& call) {
  Value* x = call.input(0, 2);
  Value* k = call.optional_input(1) ? call.as_scalar(call.input(1)) : call.dim(0);
  Value* offsets = diagonals(call, x);
  Value* kept = call.flag("upper", true) ? call.less_equal(k, offsets) : call.less_equal(offsets, k);
  return {call.select(kept, x, call.like(x, 0))};
}

Values eye_like(const Call& call) {
  const Value* x = call.input(0, 2, 2);
  return {call.cast(call.equal(diagonals(call, x), call.dim(call.integer("k", 0))), call.dtype("dtype", x->dtype()))};
}

Values one_hot(const Call& call) {
  Value* indices = call.cast(call.input(0), DType::int64);
  Value* depth = call.cast(call.as_scalar(call.input(1)), DType::int64);
  Value* values = call.input(2, 1, 1);
  require(may_equal(values->shape().front(), 2), "it has {} values; expected 2", to_string(values->shape().front()));
  const int64_t axis = call.axis(indices->rank() + 1, -1);
  if (call.opset() >= 11) indices = call.select(call.less(indices, call.dim(0)), call.add(indices, depth), indices);
  Value* hot = one_hot_mask(call, indices, depth, axis);
  return {call.select(hot, call.gather(values, call.dim(1)), call.gather(values, call.dim(0)))};
}

}  // namespace

Lowerings indexing_lowerings() {
  return {
      {"EyeLike", eye_like, 1, "dtype k"},
      {"Gather", gather, 2, "axis"},
      {"GatherElements", gather_elements, 2, "axis"},
      {"GatherND", gather_nd, 2, "batch_dims"},
      {"OneHot", one_hot, 3, "axis"},
      {"ReverseSequence", reverse_sequence, 2, "batch_axis time_axis"},
      {"Scatter", scatter_elements, 3, "axis"},
      {"ScatterElements", scatter_elements, 3, "axis reduction"},
      {"ScatterND", scatter_nd, 3, "reduction"},
      {"TensorScatter", tensor_scatter, 3, "axis mode"},
      {"Trilu", trilu, 2, "upper"},
      {"com.microsoft.Trilu", trilu, 2, "upper"},
  };
}

}  // namespace offramp::onnx

#include "import/formulas.h"

#include <algorithm>

#include "base/error.h"

namespace offramp {
namespace {

/// Cuts the last axis but one to `length`, or pads it with zeros.
Value* fit_signal(const Emitter& e, Value* x, const Dim& length) {
  const int64_t axis = x->rank() - 2;
  if (x->shape()[axis] == length) return x;
  Dims pads(2 * x->rank(), 0);
  pads[x->rank() + axis] = length - x->shape()[axis];
  return e.emit(ops::Pad{}, {x, nullptr, e.dims(pads)});
}

/// The whole spectrum of a real signal, whose second half is the conjugate of its first, reversed.
Value* mirror_spectrum(const Emitter& e, Value* half, const Dim& length) {
  Value* bins = e.positions(e.dim(length));
  Value* sources = e.binary(BinaryKind::min, bins, e.sub(e.dim(length), bins));
  Value* is_mirrored = e.with_trailing_axes(e.less(sources, bins), 1);
  Value* is_imaginary = e.cast(e.positions(e.dim(half->shape().back())), DType::boolean);
  Value* signs = e.select(e.binary(BinaryKind::bit_and, is_mirrored, is_imaginary), e.like(half, -1), e.like(half, 1));
  return e.mul(e.gather(half, sources, half->rank() - 2), signs);
}

}  // namespace

Dim as_size(const Emitter& e, Value* x) {
  Value* size = e.as_list(e.as_scalar(x));
  if (!size->contents) return e.positions(e.as_scalar(size))->shape().front();
  const Dim& known = size->contents->front();
  require(!known.is_static() || known.value() >= 0, "a size is {}; expected at least 0", to_string(known));
  return known;
}

Value* single_precision(const Emitter& e, Value* x) {
  return x && x->dtype() == DType::float64 ? e.cast(x, DType::float32) : x;
}

Value* softmax(const Emitter& e, Value* x, int64_t axis, bool log) {
  if (x->dtype() != DType::float64) return e.emit(ops::Softmax{axis, log}, {x});
  Value* shifted = e.sub(x, e.reduce(ReduceKind::max, x, {axis}));
  Value* powers = e.unary(UnaryKind::exp, shifted);
  Value* total = e.reduce(ReduceKind::sum, powers, {axis});
  return log ? e.sub(shifted, e.unary(UnaryKind::log, total)) : e.div(powers, total);
}

Value* layer_norm(const Emitter& e, const ops::LayerNorm& op, Value* x, Value* scale, Value* bias) {
  if (x->dtype() != DType::float64) return e.emit(op, {x, scale, bias});
  const Ints axes = axes_from(op.axis, x->rank());
  Value* centred = op.rms ? x : e.sub(x, e.reduce(ReduceKind::mean, x, axes));
  Value* variance = e.reduce(ReduceKind::mean, e.mul(centred, centred), axes);
  Value* y = e.div(centred, e.unary(UnaryKind::sqrt, e.add(variance, e.like(x, op.epsilon))));
  if (scale) y = e.mul(y, scale);
  return bias ? e.add(y, bias) : y;
}

Values split_into(const Emitter& e, Value* x, int64_t axis, const Dims& sizes) {
  const Dim& whole = x->shape()[axis];
  Values parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    require(!size.is_static() || size.value() >= 0, "a part would have the size {}", size.value());
    const Dim end = start + size;
    require(!end.is_unknown() || !start.is_static() || !size.is_static(), "the sizes of its parts overflow");
    parts.push_back(e.slice(x, axis, start, end));
    start = end;
  }
  require(may_equal(start, whole), "its parts come to {}; axis {} has size {}", to_string(start), axis,
          to_string(whole));
  return parts;
}

Value* one_hot_mask(const Emitter& e, Value* indices, Value* depth, int64_t axis) {
  Value* column = e.unsqueeze(indices, e.ints({axis}));
  return e.equal(column, e.positions(depth, indices->rank() - axis));
}

Value* reverse_starts(const Emitter& e, Value* x, Value* lengths, int64_t time_axis, int64_t batch_axis) {
  lengths = e.with_trailing_axes(e.cast(lengths, DType::int64), x->rank() - 1 - batch_axis);
  Value* times = e.positions(e.dim(x->shape()[time_axis]), x->rank() - 1 - time_axis);
  Value* mirrored = e.sub(e.sub(lengths, e.dim(1)), times);
  Value* sources = e.select(e.less(times, lengths), mirrored, times);
  return e.emit(ops::GatherElements{time_axis}, {x, e.expand(sources, x->shape())});
}

Value* fourier(const Emitter& e, Value* x, int64_t axis, const Dim& length, bool inverse, bool one_sided) {
  const int64_t last = x->rank() - 1;
  require(axis < last, "its axis is {}, which holds the parts of each number", axis);
  require(!length.is_static() || length.value() > 0, "its length is {}; expected at least 1", to_string(length));
  Ints order = iota(x->rank());
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end() - 1);
  Value* signals = e.transpose(x, order);
  const Dim half = floor_div(length, 2) + 1;
  signals =
      one_sided && inverse ? mirror_spectrum(e, fit_signal(e, signals, half), length) : fit_signal(e, signals, length);
  Value* y = e.emit(ops::DFT{inverse}, {signals});
  if (one_sided) y = inverse ? e.slice(y, last, 0, 1) : e.slice(y, last - 1, 0, half);
  return e.transpose(y, inverse_permutation(order));
}

}  // namespace offramp

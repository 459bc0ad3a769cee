#pragma once

#include "graph/graph.h"

namespace offramp {

using UnaryKind = ops::Unary::Kind;
using BinaryKind = ops::Binary::Kind;
using ReduceKind = ops::Reduce::Kind;

/// What lowerings are written in, whatever the model's format. Axes given as numbers are never negative. Where a list
/// is a Value, it is an int64 vector of fixed length, whose elements need not be known before the run.
class Emitter {
 public:
  explicit Emitter(Graph& graph) : graph_(graph) {}

  Graph& graph() const { return graph_; }
  Value* emit(Op op, Values inputs) const { return graph_.add(std::move(op), std::move(inputs)); }

  // Constants and sizes.
  Value* ints(const Ints& values) const;
  Value* dims(const Dims& sizes) const { return graph_.add_dims(sizes); }
  /// An int64 scalar.
  Value* dim(const Dim& size) const { return reshape(dims({size}), Dims{}); }
  Value* scalar(DType dtype, double value) const;
  /// A scalar of the type of `x`.
  Value* like(const Value* x, double value) const { return scalar(x->dtype(), value); }
  /// 0, 1, ..., count - 1 as int64, followed by `trailing_axes` axes of size 1. The count is a scalar.
  Value* positions(Value* count, int64_t trailing_axes = 0) const;

  // Element-wise ops.
  Value* unary(UnaryKind kind, Value* x, double alpha = 0, double beta = 0) const;
  Value* binary(BinaryKind kind, Value* a, Value* b) const { return emit(ops::Binary{kind}, {a, b}); }
  Value* add(Value* a, Value* b) const { return binary(BinaryKind::add, a, b); }
  Value* sub(Value* a, Value* b) const { return binary(BinaryKind::sub, a, b); }
  Value* mul(Value* a, Value* b) const { return binary(BinaryKind::mul, a, b); }
  Value* div(Value* a, Value* b) const { return binary(BinaryKind::div, a, b); }
  Value* scaled(Value* x, double factor) const { return factor == 1 ? x : mul(x, like(x, factor)); }
  Value* equal(Value* a, Value* b) const { return emit(ops::Compare{ops::Compare::Kind::equal}, {a, b}); }
  Value* less(Value* a, Value* b) const { return emit(ops::Compare{ops::Compare::Kind::less}, {a, b}); }
  Value* less_equal(Value* a, Value* b) const { return emit(ops::Compare{ops::Compare::Kind::less_equal}, {a, b}); }
  Value* select(Value* condition, Value* a, Value* b) const { return emit(ops::Select{}, {condition, a, b}); }
  Value* reduce(ReduceKind kind, Value* x, const Ints& axes) const { return emit(ops::Reduce{kind}, {x, ints(axes)}); }

  // Element types.
  Value* cast(Value* x, DType to) const;
  /// `x` in a compute type that holds all its values. None holds a uint64's, which stays as it is for ops to refuse.
  Value* widen(Value* x) const;
  /// Like `widen`, with a uint64 as the int64 of the same bits: right for sums, products and operations on bits.
  Value* widen_bits(Value* x) const;
  /// Like `widen`, with a uint64 shifted into an int64 of the same order. `narrow_ordered` undoes it.
  Value* widen_ordered(Value* x) const;
  Value* narrow_ordered(Value* x, DType to) const;

  // Moving data.
  Value* reshape(Value* x, const Dims& shape) const;
  Value* reshape(Value* x, Value* shape) const { return emit(ops::Reshape{}, {x, shape}); }
  /// Adds leading axes of size 1, or trailing ones.
  Value* with_rank(Value* x, int64_t rank) const;
  Value* with_trailing_axes(Value* x, int64_t count) const;
  /// Joins the axes before `axis` into one, and the rest into another.
  Value* to_matrix(Value* x, int64_t axis) const;
  Value* squeeze(Value* x, Value* axes) const;
  Value* unsqueeze(Value* x, Value* axes) const;
  Value* expand(Value* x, const Dims& shape) const;
  Value* transpose(Value* x, const Ints& order) const;
  Value* channels_last(Value* x) const;
  Value* channels_first(Value* x) const;
  Value* slice(Value* x, int64_t axis, const Dim& start, const Dim& end) const;
  Value* concat(Values parts, int64_t axis = 0) const;
  Value* gather(Value* x, Value* indices, int64_t axis = 0) const { return emit(ops::Gather{axis}, {x, indices}); }

  // Parameters as models give them.
  /// A tensor of one element, as a scalar.
  Value* as_scalar(Value* x) const;
  /// A scalar or a vector of integers, as an int64 vector of fixed length.
  Value* as_list(Value* x) const;
  /// The vector `defaults`, with `values` at the places that `axes` name. Those may be negative.
  Value* spread(Value* values, Value* axes, Value* defaults) const;

 private:
  /// 1 for each of `rank` axes that is not among `axes`, and 0 for the others.
  Value* other_axes(Value* axes, int64_t rank) const;

  Graph& graph_;
};

/// The length of a vector. Throws `unsupported` unless it is fixed, and `limit` for a huge one.
int64_t length_of(const Value* vector);

/// Returns `x`, which is input `index` of a node. Throws unless it has from `least` to `most` dimensions.
Value* require_rank_within(Value* x, size_t index, int64_t least, int64_t most);

/// Counts a negative axis from the end. Throws for one out of range.
int64_t resolve_axis(int64_t axis, int64_t rank);
/// Throws for a repeated axis too.
Ints resolve_axes(Ints axes, int64_t rank);
/// In order, and each once.
Ints distinct_axes(Ints axes, int64_t rank);

/// first, first + 1, ..., rank - 1.
Ints axes_from(int64_t first, int64_t rank);

}  // namespace offramp

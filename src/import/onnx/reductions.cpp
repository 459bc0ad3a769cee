#include <cmath>

#include "import/onnx/lowerings.h"

namespace offramp::onnx {
namespace {

/// Gives the result with its reduced axes kept, in any type that holds it.
using Formula = Value* (*)(const Call& call, Value* x, Value* axes);

Value* reduced_axes(const Call& call, int64_t rank) {
  Value* axes = call.optional_list("axes", 1);
  if (!axes || length_of(axes) == 0) return call.ints(call.flag("noop_with_empty_axes") ? Ints{} : iota(rank));
  const std::optional<Ints> known = axes->ints();
  return known ? call.ints(distinct_axes(*known, rank)) : axes;
}

template <Formula formula>
Values reduction(const Call& call) {
  Value* x = call.input(0);
  Value* axes = reduced_axes(call, x->rank());
  Value* y = call.cast(formula(call, x, axes), x->dtype());
  return {call.flag("keepdims", true) ? y : call.squeeze(y, axes)};
}

Value* sum(const Call& call, Value* x, Value* axes) {
  return call.emit(ops::Reduce{ReduceKind::sum}, {call.widen_bits(x), axes});
}

Value* product_along(const Call& call, Value* x, Value* axes) {
  return call.emit(ops::Reduce{ReduceKind::product}, {call.widen_bits(x), axes});
}

Value* mean(const Call& call, Value* x, Value* axes) {
  return call.emit(ops::Reduce{ReduceKind::mean}, {call.widen(x), axes});
}

template <ReduceKind kind>
Value* extreme(const Call& call, Value* x, Value* axes) {
  Value* y = call.emit(ops::Reduce{kind}, {call.widen_ordered(x), axes});
  if (is_float(x->dtype()) || bit_width(x->dtype()) == bit_width(y->dtype())) return call.narrow_ordered(y, x->dtype());
  // Over no elements the result is the wide type's extreme, where the narrow type's is wanted.
  const bool has_sign = x->dtype() == DType::int8 || x->dtype() == DType::int16;
  const double count = x->dtype() == DType::boolean ? 2 : std::exp2(bit_width(x->dtype()));
  const double lowest = has_sign ? -count / 2 : 0;
  return kind == ReduceKind::max ? call.binary(BinaryKind::max, y, call.like(y, lowest))
                                 : call.binary(BinaryKind::min, y, call.like(y, lowest + count - 1));
}

Value* as_float(const Call& call, Value* x) {
  return is_float(x->dtype()) ? call.widen(x) : call.cast(x, DType::float64);
}

Value* l1(const Call& call, Value* x, Value* axes) {
  return sum(call, x->dtype() == DType::uint64 ? x : call.unary(UnaryKind::abs, call.widen(x)), axes);
}

Value* sum_square(const Call& call, Value* x, Value* axes) {
  Value* wide = call.widen_bits(x);
  return sum(call, call.mul(wide, wide), axes);
}

Value* l2(const Call& call, Value* x, Value* axes) {
  return call.unary(UnaryKind::sqrt, sum_square(call, as_float(call, x), axes));
}

Value* log_sum(const Call& call, Value* x, Value* axes) {
  return call.unary(UnaryKind::log, sum(call, as_float(call, x), axes));
}

Value* log_sum_exp(const Call& call, Value* given, Value* axes) {
  Value* x = as_float(call, given);
  Value* largest = extreme<ReduceKind::max>(call, x, axes);
  Value* finite = call.less(call.unary(UnaryKind::abs, largest), call.like(x, INFINITY));
  Value* shift = call.select(finite, largest, call.like(x, 0));
  return call.add(log_sum(call, call.unary(UnaryKind::exp, call.sub(x, shift)), axes), shift);
}

template <ops::ArgReduce::Kind kind>
Values arg_extreme(const Call& call) {
  Value* x = call.widen_ordered(call.input(0));
  const int64_t axis = call.axis(x->rank(), 0);
  Value* y = call.emit(ops::ArgReduce{kind, axis, call.flag("select_last_index")}, {x});
  return {call.flag("keepdims", true) ? y : call.squeeze(y, call.ints({axis}))};
}

template <bool multiply>
Values cumulative(const Call& call) {
  Value* x = call.input(0);
  Value* axis = call.cast(call.as_scalar(call.input(1)), DType::int64);
  const ops::CumSum op{call.flag("exclusive"), call.flag("reverse"), multiply};
  return {call.cast(call.emit(op, {call.widen_bits(x), axis}), x->dtype())};
}

template <bool log>
Value* normalised_exp(const Call& call, Value* x, int64_t axis) {
  return softmax(call, x, axis, log);
}

Value* hardmax(const Call& call, Value* x, int64_t axis) {
  if (x->shape()[axis] == 0) return x;
  Value* winner = call.emit(ops::ArgReduce{ops::ArgReduce::Kind::max, axis}, {x});
  return call.equal(winner, call.positions(call.dim(x->shape()[axis]), x->rank() - axis - 1));
}

/// Before opset 13, these ops take all the axes from `axis` on as one.
template <Value* (*formula)(const Call&, Value*, int64_t)>
Values along_axis(const Call& call) {
  Value* x = call.input(0, 1);
  const bool joins_axes = call.opset() < 13;
  const int64_t axis = call.axis(x->rank(), joins_axes ? 1 : -1);
  const bool rest_is_one = product({x->shape().begin() + axis + 1, x->shape().end()}) == 1;
  if (!joins_axes || rest_is_one) return {formula(call, x, axis)};
  return {call.reshape(formula(call, call.to_matrix(x, axis), 1), x->shape())};
}

}  // namespace

Lowerings reduction_lowerings() {
  constexpr std::string_view kReduce = "axes keepdims noop_with_empty_axes";
  return {
      {"ArgMax", arg_extreme<ops::ArgReduce::Kind::max>, 1, "axis keepdims select_last_index"},
      {"ArgMin", arg_extreme<ops::ArgReduce::Kind::min>, 1, "axis keepdims select_last_index"},
      {"CumProd", cumulative<true>, 2, "exclusive reverse"},
      {"CumSum", cumulative<false>, 2, "exclusive reverse"},
      {"Hardmax", widened<along_axis<hardmax>>, 1, "axis"},
      {"LogSoftmax", widened<along_axis<normalised_exp<true>>>, 1, "axis"},
      {"ReduceL1", reduction<l1>, 2, kReduce},
      {"ReduceL2", reduction<l2>, 2, kReduce},
      {"ReduceLogSum", reduction<log_sum>, 2, kReduce},
      {"ReduceLogSumExp", reduction<log_sum_exp>, 2, kReduce},
      {"ReduceMax", reduction<extreme<ReduceKind::max>>, 2, kReduce},
      {"ReduceMean", reduction<mean>, 2, kReduce},
      {"ReduceMin", reduction<extreme<ReduceKind::min>>, 2, kReduce},
      {"ReduceProd", reduction<product_along>, 2, kReduce},
      {"ReduceSum", reduction<sum>, 2, kReduce},
      {"ReduceSumSquare", reduction<sum_square>, 2, kReduce},
      {"Softmax", widened<along_axis<normalised_exp<false>>>, 1, "axis"},
  };
}

}  // namespace offramp::onnx

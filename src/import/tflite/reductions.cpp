#include <algorithm>

#include "import/ranking.h"
#include "import/tflite/lowerings.h"

// Ops along axes.

namespace offramp::tflite {
namespace {

/// Axes may repeat.
Value* reduced(const Call& call, ReduceKind kind, Value* x) {
  if (x->rank() == 0) return x;
  Value* axes = call.as_list(call.reshape(call.stored(1), Dims{product(call.stored(1)->shape())}));
  if (const std::optional<Ints> known = axes->ints()) axes = call.ints(distinct_axes(*known, x->rank()));
  Value* y = call.store(call.emit(ops::Reduce{kind}, {x, axes}), call.output_tensor());
  return call.options().flag("keep_dims") ? y : call.squeeze(y, axes);
}

template <ReduceKind kind>
Values reduce(const Call& call) {
  return {reduced(call, kind, call.input(0))};
}

template <ops::ArgReduce::Kind kind>
Values arg_reduce(const Call& call) {
  Value* x = call.widen(call.stored(0));
  const int64_t axis = call.axis(1, x->rank());
  return {call.squeeze(call.emit(ops::ArgReduce{kind, axis}, {x}), call.ints({axis}))};
}

Values cumsum(const Call& call) {
  const ops::CumSum op{call.options().flag("exclusive"), call.options().flag("reverse")};
  return {call.emit(op, {call.input(0), call.as_scalar(call.list(1))})};
}

Values softmax(const Call& call) {
  Value* x = call.input(0, 1);
  return {call.emit(ops::Softmax{x->rank() - 1}, {call.scaled(x, call.options().real("beta"))})};
}

Values log_softmax(const Call& call) {
  Value* x = call.input(0, 1);
  return {call.emit(ops::Softmax{x->rank() - 1, true}, {x})};
}

Values l2_normalization(const Call& call) {
  constexpr double kLeastNorm = 1e-6;
  Value* x = call.input(0, 1);
  Value* norm = call.unary(UnaryKind::sqrt, call.reduce(ReduceKind::sum, call.mul(x, x), {x->rank() - 1}));
  return {call.activated(call.div(x, call.binary(BinaryKind::max, norm, call.like(x, kLeastNorm))))};
}

Values local_response_normalization(const Call& call) {
  const Options& options = call.options();
  Value* x = call.input(0, 1);
  const Dim& channels = x->shape().back();
  int64_t radius = options.integer("radius");
  if (channels.is_static()) radius = std::min(radius, channels.value());
  const int64_t width = 2 * radius + 1;
  const ops::Pool average{ops::Pool::Kind::average, {width}, {.pads = {radius, radius}}, false, true};
  Value* squares = call.with_trailing_axes(call.to_matrix(call.mul(x, x), x->rank() - 1), 1);
  Value* means = call.reshape(call.emit(average, {squares}), x->shape());
  Value* base = call.add(call.scaled(means, options.real("alpha") * static_cast<double>(width)),
                         call.like(x, options.real("bias")));
  return {call.mul(x, call.binary(BinaryKind::pow, base, call.like(x, -options.real("beta"))))};
}

Values top_k_v2(const Call& call) {
  Value* x = call.stored(0, 1);
  const Ranked ranked = top_k(call, x, call.stored(1), x->rank() - 1);
  return {ranked.values, ranked.positions};
}

Values unique(const Call& call) {
  const Distinct found = distinct(call, call.stored(0, 1, 1), 0, false);
  return {found.values, found.inverse};
}

}  // namespace

Lowerings reduction_lowerings() {
  return {
      {"ARG_MAX", arg_reduce<ops::ArgReduce::Kind::max>, 2},
      {"ARG_MIN", arg_reduce<ops::ArgReduce::Kind::min>, 2},
      {"CUMSUM", cumsum, 2, kCumsumOptions},
      {"L2_NORMALIZATION", l2_normalization, 1, kL2NormOptions},
      {"LOCAL_RESPONSE_NORMALIZATION", local_response_normalization, 1, kLocalResponseNormalizationOptions},
      {"LOG_SOFTMAX", log_softmax},
      {"MEAN", reduce<ReduceKind::mean>, 2, kReducerOptions},
      {"REDUCE_ALL", reduce<ReduceKind::product>, 2, kReducerOptions},
      {"REDUCE_ANY", reduce<ReduceKind::sum>, 2, kReducerOptions},
      {"REDUCE_MAX", reduce<ReduceKind::max>, 2, kReducerOptions},
      {"REDUCE_MIN", reduce<ReduceKind::min>, 2, kReducerOptions},
      {"REDUCE_PROD", reduce<ReduceKind::product>, 2, kReducerOptions},
      {"SOFTMAX", softmax, 1, kSoftmaxOptions},
      {"SUM", reduce<ReduceKind::sum>, 2, kReducerOptions},
      {"TOPK_V2", top_k_v2, 2},
      {"UNIQUE", unique},
  };
}

}  // namespace offramp::tflite

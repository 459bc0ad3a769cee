#include "import/onnx/heads.h"

#include <cmath>

#include "import/formulas.h"

namespace offramp::onnx {
namespace {

/// Empty where it depends on a size that only the run knows.
std::optional<double> known_scale(const Value* q, std::optional<double> scale) {
  const Dim& depth = q->shape().back();
  return scale || !depth.is_static() ? scale : 1 / std::sqrt(static_cast<double>(depth.value()));
}

}  // namespace

Value* swap_heads(const Emitter& e, Value* x) { return e.transpose(x, {0, 2, 1, 3}); }

Value* split_heads(const Emitter& e, Value* x, const Dim& heads) {
  require(x->rank() == 3, "an input is {}; expected 3 dimensions", to_string(x->type));
  return e.reshape(x, {x->shape()[0], x->shape()[1], heads, floor_div(x->shape()[2], heads)});
}

Value* join_heads(const Emitter& e, Value* x) {
  return e.reshape(x, {x->shape()[0], x->shape()[1], x->shape()[2] * x->shape()[3]});
}

int64_t head_count(const Call& call, std::string_view name) {
  const int64_t heads = call.integer(name);
  require(heads > 0, "its {} is {}; expected at least 1", name, heads);
  return heads;
}

std::optional<double> given_scale(const Call& call) {
  return call.has("scale") ? std::optional<double>(call.real("scale")) : std::nullopt;
}

std::optional<double> scale_unless_zero(const Call& call) {
  return call.real("scale", 0) != 0 ? given_scale(call) : std::nullopt;
}

Value* repeat_heads(const Emitter& e, Value* x, const Dim& heads) {
  const Dims& in = x->shape();
  if (in[2] == heads || in[2] == 1) return x;
  Value* copies = e.expand(e.unsqueeze(x, e.ints({3})), {in[0], in[1], in[2], floor_div(heads, in[2]), in[3]});
  return e.reshape(copies, {in[0], in[1], heads, in[3]});
}

Cached with_past(const Emitter& e, Value* fresh, Value* past) {
  if (!past) return {fresh, swap_heads(e, fresh)};
  Value* present = e.concat({past, swap_heads(e, fresh)}, 2);
  return {swap_heads(e, present), present};
}

Value* rotate_pairs(const Emitter& e, Value* x, Value* cos, Value* sin, const Dim& count, bool interleaved) {
  const Dims& shape = x->shape();
  const Dim half = floor_div(count, 2);
  // The two numbers of each pair lie along an axis of their own: the last, or the one before it.
  const int64_t pair_axis = interleaved ? 4 : 3;
  cos = e.unsqueeze(cos, e.ints({2, pair_axis}));
  sin = e.unsqueeze(sin, e.ints({2, pair_axis}));
  Value* pairs = e.reshape(e.slice(x, 3, 0, count),
                           {shape[0], shape[1], shape[2], interleaved ? half : 2, interleaved ? 2 : half});
  Value* a = e.slice(pairs, pair_axis, 0, 1);
  Value* b = e.slice(pairs, pair_axis, 1, 2);
  Value* turned = e.concat({e.sub(e.mul(a, cos), e.mul(b, sin)), e.add(e.mul(a, sin), e.mul(b, cos))}, pair_axis);
  Value* y = e.reshape(turned, {shape[0], shape[1], shape[2], count});
  return count == shape[3] ? y : e.concat({y, e.slice(x, 3, count, shape[3])}, 3);
}

void Scoring::add_bias(const Emitter& e, Value* more) { bias = bias ? e.add(bias, more) : e.with_rank(more, 4); }

void Scoring::allow_only(const Emitter& e, Value* mask) {
  allowed = allowed ? e.binary(BinaryKind::bit_and, allowed, mask) : e.with_rank(mask, 4);
}

Value* causal_mask(const Emitter& e, const Dim& queries, const Dim& keys, const Dim& first) {
  return e.less_equal(e.positions(e.dim(keys)), e.add(e.positions(e.dim(queries), 1), e.dim(first)));
}

Value* scale_queries(const Emitter& e, Value* q, std::optional<double> scale) {
  if (const std::optional<double> known = known_scale(q, scale)) return e.scaled(q, *known);
  return e.div(q, e.unary(UnaryKind::sqrt, e.cast(e.dim(q->shape().back()), q->dtype())));
}

Value* attend(const Emitter& e, Value* q, Value* k, Value* v, const Scoring& scoring) {
  if (scoring.cap > 0 || q->dtype() == DType::float64) return attend_in_stages(e, q, k, v, scoring).result;
  const Dim& heads = q->shape()[2];
  const std::optional<double> scale = known_scale(q, scoring.scale);
  return e.emit(ops::Attention{scale.value_or(1), -INFINITY, scoring.nan_to_zero},
                {scale ? q : scale_queries(e, q, scale), repeat_heads(e, k, heads), repeat_heads(e, v, heads),
                 scoring.bias, scoring.allowed});
}

Stages attend_in_stages(const Emitter& e, Value* q, Value* k, Value* v, const Scoring& scoring) {
  const auto by_head = [&](Value* x) { return swap_heads(e, repeat_heads(e, x, q->shape()[2])); };
  Value* scores = e.emit(ops::MatMul{.transpose_b = true}, {by_head(scale_queries(e, q, scoring.scale)), by_head(k)});
  const double cap = scoring.cap;
  Value* capped = cap > 0 ? e.scaled(e.unary(UnaryKind::tanh, e.div(scores, e.like(scores, cap))), cap) : scores;
  Value* masked = scoring.bias ? e.add(capped, scoring.bias) : capped;
  if (scoring.allowed) masked = e.select(scoring.allowed, masked, e.like(masked, -INFINITY));
  Value* weights = softmax(e, masked, 3);
  if (scoring.nan_to_zero) weights = e.select(e.unary(UnaryKind::is_nan, weights), e.like(weights, 0), weights);
  return {scores, capped, masked, weights, swap_heads(e, e.emit(ops::MatMul{}, {weights, by_head(v)}))};
}

}  // namespace offramp::onnx

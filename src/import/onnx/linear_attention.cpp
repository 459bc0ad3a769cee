#include "import/control.h"
#include "import/onnx/heads.h"
#include "import/onnx/lowerings.h"

// B is the batch, L the sequence, and H the heads of the keys. The state is [B, H, size of a key, size of a value].

namespace offramp::onnx {
namespace {

/// One token. After the state come the queries, keys and values, then the decay if `decays`, then any rate. Each is
/// [B, L, H, rows, columns].
Values take_token(const Emitter& e, const Values& arguments, bool decays) {
  Values rows(arguments.begin() + 2, arguments.end());
  for (Value*& x : rows) x = e.gather(x, arguments[0], 1);
  const auto as_column = [&](Value* row) { return e.transpose(row, {0, 1, 3, 2}); };
  Value* state = decays ? e.mul(arguments[1], as_column(rows[3])) : arguments[1];
  Value* value = rows[2];
  if (rows.size() > (decays ? 4 : 3)) value = e.mul(rows.back(), e.sub(value, e.emit(ops::MatMul{}, {rows[1], state})));
  state = e.add(state, e.mul(as_column(rows[1]), value));
  return {e.scalar(DType::boolean, 1), state, e.emit(ops::MatMul{}, {rows[0], state})};
}

Values linear_attention(const Call& call) {
  enum class Rule { gated_delta, gated, delta, linear };
  const auto rule = call.choice<Rule>("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool decays = rule == Rule::gated_delta || rule == Rule::gated;
  const int64_t heads = head_count(call, "kv_num_heads");
  const int64_t query_heads = head_count(call, "q_num_heads");
  require(query_heads % heads == 0, "{} heads of queries cannot share {} of keys", query_heads, heads);
  const auto wide = [&](size_t index) { return call.cast(call.input(index, 3, 3), DType::float32); };
  const auto as_rows = [&](Value* x, const Dim& count) {
    return call.unsqueeze(split_heads(call, x, count), call.ints({3}));
  };

  Value* q = split_heads(call, wide(0), query_heads);
  const Dims shape = q->shape();
  q = scale_queries(call, q, scale_unless_zero(call));
  Values tokens{call.reshape(q, {shape[0], shape[1], heads, query_heads / heads, shape[3]}), as_rows(wide(1), heads),
                as_rows(wide(2), heads)};
  if (decays) tokens.push_back(as_rows(call.unary(UnaryKind::exp, wide(4)), heads));
  if (rule == Rule::gated_delta || rule == Rule::delta) tokens.push_back(call.with_trailing_axes(wide(5), 2));

  const Dims state_shape{shape[0], heads, shape[3], tokens[2]->shape()[4]};
  Value* state = call.optional_input(3) ? call.reshape(call.cast(call.input(3, 4, 4), DType::float32), state_shape)
                                        : call.expand(call.like(q, 0), state_shape);
  const Values results = emit_loop(
      call.graph(), {.most = call.dim(shape[1]), .carried = {state}, .fixed = tokens},
      [decays](Graph& body, const Values& arguments) { return take_token(Emitter(body), arguments, decays); });
  Value* y =
      call.reshape(call.transpose(results[1], {1, 0, 2, 3, 4}), {shape[0], shape[1], state_shape[3] * query_heads});
  return {call.cast(y, call.input(0)->dtype()),
          call.cast(call.reshape(results[0], state_shape), call.input(call.optional_input(3) ? 3 : 0)->dtype())};
}

}  // namespace

Lowerings linear_attention_lowerings() {
  return {
      {"LinearAttention", linear_attention, 6, "chunk_size kv_num_heads q_num_heads scale update_rule"},
  };
}

}  // namespace offramp::onnx

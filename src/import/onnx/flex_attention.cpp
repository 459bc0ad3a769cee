#include "import/onnx/heads.h"
#include "import/onnx/item_lowerings.h"

namespace offramp::onnx {
namespace {

/// Puts `x` through the graph in an attribute, if the node has it.
Value* modify(const ItemCall& call, std::string_view attribute, Value* x) {
  if (!call.has(attribute)) return x;
  const DType precision = call.dtype("softmax_precision", x->dtype());
  const Items results =
      call.lowerer.lower_body(call.body(attribute), {Item::tensor(call.cast(x, precision))}, call.site.scope);
  require(results.size() == 1, "its {} has {} outputs; expected 1", attribute, results.size());
  return call.reshape(call.cast(as_tensor(call, results.front()), x->dtype()), x->shape());
}

Items flex_attention(const ItemCall& call) {
  const auto heads = [&](size_t index) { return swap_heads(call, call.widen(call.input(index, 4, 4))); };
  const auto result = [&](Value* y) { return Items{Item::tensor(call.cast(y, call.input(0)->dtype()))}; };
  Value* q = heads(0);
  Value* k = heads(1);
  Value* v = heads(2);
  const Scoring scoring{given_scale(call)};
  if (!call.has("score_mod") && !call.has("prob_mod")) return result(swap_heads(call, attend(call, q, k, v, scoring)));
  Value* scores = modify(call, "score_mod", attend_in_stages(call, q, k, v, scoring).scores);
  Value* weights = modify(call, "prob_mod", softmax(call, scores, 3));
  return result(call.emit(ops::MatMul{}, {weights, swap_heads(call, repeat_heads(call, v, q->shape()[2]))}));
}

}  // namespace

ItemLowerings flex_attention_lowerings() {
  return {
      {{"ai.onnx.preview.FlexAttention", nullptr, 3, "prob_mod scale score_mod softmax_precision"}, flex_attention},
  };
}

}  // namespace offramp::onnx

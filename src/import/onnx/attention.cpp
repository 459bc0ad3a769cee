#include <cmath>

#include "import/onnx/heads.h"
#include "import/onnx/lowerings.h"

// B is the batch, L a sequence, H the heads and D the size of each.

namespace offramp::onnx {
namespace {

/// [B, L, H, D], from [B, H, L, D] or from [B, L, H * D] with H in an attribute.
Value* input_heads(const Call& call, size_t index, std::string_view count) {
  Value* x = call.input(index, 3, 4);
  return x->rank() == 4 ? swap_heads(call, x) : split_heads(call, x, head_count(call, count));
}

/// Back to the layout of the first input.
Value* output_heads(const Call& call, Value* y) {
  return call.input(0)->rank() == 4 ? swap_heads(call, y) : join_heads(call, y);
}

Scoring read_scoring(const Call& call, const Dim& queries, const Dim& keys) {
  // A query that may see no key, as the padding at the start of a sequence is, gives zeros in PyTorch and in ONNX
  // Runtime. The formula's NaN would spread to every token in the next layer.
  Scoring scoring{.scale = given_scale(call),
                  .cap = call.real("softcap", 0),
                  .nan_to_zero = call.optional_input(3) || call.optional_input(6)};
  if (call.optional_input(3)) {
    Value* mask = call.with_rank(call.input(3, 0, 4), 4);
    const bool is_bool = mask->dtype() == DType::boolean;
    if (!is_bool) mask = call.cast(mask, call.input(0)->dtype());
    // From opset 24, a mask that is too short hides the keys beyond it.
    if (const Dim missing = max(keys - mask->shape()[3], 0); call.opset() >= 24 && missing != 0) {
      mask = call.emit(ops::Pad{},
                       {mask, call.like(mask, is_bool ? 0 : -INFINITY), call.dims({0, 0, 0, 0, 0, 0, 0, missing})});
    }
    (is_bool ? scoring.allowed : scoring.bias) = mask;
  }
  if (call.flag("is_causal")) {
    scoring.allow_only(call, causal_mask(call, queries, keys, call.optional_input(4) ? call.input(4)->shape()[2] : 0));
  }
  if (call.optional_input(6)) {
    scoring.allow_only(call,
                       call.less(call.positions(call.dim(keys)), call.with_trailing_axes(call.input(6, 1, 1), 3)));
  }
  return scoring;
}

Values attention_in_one_type(const Call& call) {
  const auto cached = [&](size_t index, size_t past) {
    return with_past(call, input_heads(call, index, "kv_num_heads"),
                     call.optional_input(past) ? call.input(past, 4, 4) : nullptr);
  };
  Value* q = input_heads(call, 0, "q_num_heads");
  const Cached keys = cached(1, 4);
  const Cached values = cached(2, 5);
  const Scoring scoring = read_scoring(call, q->shape()[1], keys.all->shape()[1]);
  if (!call.wants_output(3)) {
    return {output_heads(call, attend(call, q, keys.all, values.all, scoring)), keys.present, values.present};
  }
  const int64_t wanted = call.integer("qk_matmul_output_mode", 0);
  require(wanted >= 0 && wanted <= 3, "its qk_matmul_output_mode is {}; expected 0 to 3", wanted);
  const Stages stages = attend_in_stages(call, q, keys.all, values.all, scoring);
  return {output_heads(call, stages.result), keys.present, values.present,
          Values{stages.scores, stages.capped, stages.masked, stages.weights}[wanted]};
}

/// The values and their cache may have another type than the rest.
Values attention(const Call& call) {
  Values inputs = call.inputs();
  for (const size_t index : {2, 5}) {
    if (call.optional_input(index)) inputs[index] = call.cast(inputs[index], call.widen(call.input(0))->dtype());
  }
  Values outputs = attention_in_one_type(call.with_inputs(inputs).with_wide_inputs());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = call.cast(outputs[i], call.input(i == 2 ? 2 : 0)->dtype());
  return outputs;
}

Values rotary_embedding(const Call& call) {
  Value* x = input_heads(call, 0, "num_heads");
  const int64_t given = call.integer("rotary_embedding_dim", 0);
  const auto table = [&](size_t index) {
    return call.optional_input(3) ? call.gather(call.input(index, 2, 2), call.input(3, 2, 2)) : call.input(index, 3, 3);
  };
  Value* cos = table(1);
  Value* sin = table(2);
  return {output_heads(call,
                       rotate_pairs(call, x, cos, sin, given == 0 ? x->shape()[3] : given, call.flag("interleaved")))};
}

}  // namespace

Lowerings attention_lowerings() {
  return {
      {"Attention", attention, 7,
       "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision"},
      {"RotaryEmbedding", widened<rotary_embedding>, 4, "interleaved num_heads rotary_embedding_dim"},
  };
}

}  // namespace offramp::onnx

#include "cpu/attention/attention.h"

#include "cpu/prepare.h"

namespace offramp::cpu {

AttentionLayout::AttentionLayout(const Signature& signature, int64_t queries)
    : heads(signature.outputs[0].shape[0] * signature.outputs[0].shape[2]),
      queries(queries),
      keys(signature.inputs[kKeys].shape[1]),
      depth(signature.inputs[kKeys].shape[3]),
      value_depth(signature.outputs[0].shape[3]),
      heads_per_sample_(signature.outputs[0].shape[2]) {
  const auto strides_of = [](const Slot& slot, bool heads_first) {
    const Ints strides = slot.broadcast_strides(4);
    return Strides{strides[0], strides[heads_first ? 1 : 2], strides[heads_first ? 2 : 1], strides[3]};
  };
  for (size_t input = 0; input < inputs_.size(); ++input) {
    if (!signature.has_input(input) || signature.inputs[input].size() == 0) continue;
    inputs_[input] = strides_of(signature.inputs[input], input >= kScoreBias);
  }
  output_ = strides_of(signature.outputs[0], false);
}

Head AttentionLayout::head(const Call& call, int64_t index) const {
  const auto rows = [&]<class T>(T* data, const Strides& strides) {
    return HeadRows<T>{data + index / heads_per_sample_ * strides.batch + index % heads_per_sample_ * strides.head,
                       strides.row, strides.column};
  };
  const auto input = [&]<class T>(size_t which, T) {
    const std::optional<Strides>& strides = inputs_[which];
    return strides ? rows(call.input<T>(which), *strides) : HeadRows<const T>{};
  };
  return {input(kQueries, float{}),   input(kKeys, float{}),        input(kValues, float{}),
          input(kScoreBias, float{}), input(kScoreMask, uint8_t{}), rows(call.output<float>(), output_)};
}

Kernel prepare_attention(const ops::Attention& op, const Signature& signature, int64_t queries) {
  // The same on every instruction set, since the two ways round differently.
  constexpr int64_t kLeastTiledQueries = 4;
  const bool tiled = queries >= kLeastTiledQueries && signature.inputs[kKeys].size() > 0;
  return (tiled ? prepare_tiled_attention : prepare_attention_by_rows)(op, signature, {signature, queries});
}

Kernel prepare(const ops::Attention& op, const Signature& signature) {
  return prepare_attention(op, signature, signature.outputs[0].shape[1]);
}

}  // namespace offramp::cpu

#pragma once

#include <array>

#include "cpu/kernel.h"
#include "ops/ops.h"

namespace offramp::cpu {

enum AttentionInput : size_t { kQueries, kKeys, kValues, kScoreBias, kScoreMask };

/// One head's part of a tensor: a row for each query or key. A stride is zero along an axis that broadcasts.
template <class T>
struct HeadRows {
  T* data;
  int64_t stride;
  /// From one column to the next. Only a bias or a mask has any but 1.
  int64_t step;

  HeadRows from(int64_t row, int64_t column = 0) const { return {data ? &at(row, column) : nullptr, stride, step}; }
  T& at(int64_t row, int64_t column = 0) const { return data[row * stride + column * step]; }
};

/// The bias and the mask have null data where they are absent.
struct Head {
  HeadRows<const float> queries;
  HeadRows<const float> keys;
  HeadRows<const float> values;
  HeadRows<const float> bias;
  HeadRows<const uint8_t> mask;
  HeadRows<float> output;
};

/// The sizes of an attention, and where its heads lie.
class AttentionLayout {
 public:
  AttentionLayout(const Signature& signature, int64_t queries);

  /// Heads are counted through the batch.
  Head head(const Call& call, int64_t index) const;

  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t value_depth;

 private:
  struct Strides {
    int64_t batch;
    int64_t head;
    int64_t row;
    int64_t column;
  };

  int64_t heads_per_sample_;
  std::array<std::optional<Strides>, kScoreMask + 1> inputs_;
  Strides output_;
};

/// For the first `queries` of the output. The bias and the mask need have rows for no more.
Kernel prepare_attention(const ops::Attention& op, const Signature& signature, int64_t queries);

/// One query at a time, with the keys and the values read in place.
Kernel prepare_attention_by_rows(const ops::Attention& op, const Signature& signature, const AttentionLayout& layout);
/// Needs some keys, and some depth.
Kernel prepare_tiled_attention(const ops::Attention& op, const Signature& signature, const AttentionLayout& layout);

}  // namespace offramp::cpu

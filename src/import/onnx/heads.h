#pragma once

#include "import/onnx/call.h"

// What the attention ops of all domains share. B is the batch, L a sequence, H the heads and D the size of each.
// Tensors are [B, L, H, D] unless a comment says otherwise.

namespace offramp::onnx {

/// To [B, H, L, D], and back.
Value* swap_heads(const Emitter& e, Value* x);

/// From [B, L, H * D], and back.
Value* split_heads(const Emitter& e, Value* x, const Dim& heads);
Value* join_heads(const Emitter& e, Value* x);

/// An attribute that must be at least 1.
int64_t head_count(const Call& call, std::string_view name);

/// The attribute `scale`, if the node has it. Some ops write 0 for none.
std::optional<double> given_scale(const Call& call);
std::optional<double> scale_unless_zero(const Call& call);

/// Gives each of the queries' heads the head of `x` that its group shares.
Value* repeat_heads(const Emitter& e, Value* x, const Dim& heads);

/// Keys or values, and the same as the next run's past, which is [B, H, L, D].
struct Cached {
  Value* all;
  Value* present;
};
/// The past may be null.
Cached with_past(const Emitter& e, Value* fresh, Value* past);

/// Rotates the first `count` features of each head, in pairs, by angles that are [B or 1, L, count / 2].
Value* rotate_pairs(const Emitter& e, Value* x, Value* cos, Value* sin, const Dim& count, bool interleaved);

/// How queries and keys become weights.
struct Scoring {
  /// By default, one over the root of D.
  std::optional<double> scale;
  /// Where positive, a tanh keeps the scores within this.
  double cap = 0;
  /// What is added to the scores, and which of them count. Each is null, or broadcasts to [B, H, Lq, Lk].
  Value* bias = nullptr;
  Value* allowed = nullptr;
  /// A query that may see no key gives zeros instead of NaN.
  bool nan_to_zero = false;

  void add_bias(const Emitter& e, Value* more);
  void allow_only(const Emitter& e, Value* mask);
};

/// Whether each query, the first of which is at position `first`, comes no earlier than each key: [Lq, Lk].
Value* causal_mask(const Emitter& e, const Dim& queries, const Dim& keys, const Dim& first);

/// One fused op, where that can do it.
Value* attend(const Emitter& e, Value* q, Value* k, Value* v, const Scoring& scoring);

/// Attention step by step. All but the result are [B, H, Lq, Lk].
struct Stages {
  Value* scores;
  Value* capped;
  Value* masked;
  Value* weights;
  Value* result;
};
Stages attend_in_stages(const Emitter& e, Value* q, Value* k, Value* v, const Scoring& scoring);

/// `q` times the scale.
Value* scale_queries(const Emitter& e, Value* q, std::optional<double> scale);

}  // namespace offramp::onnx

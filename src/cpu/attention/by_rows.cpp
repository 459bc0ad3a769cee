#include <cmath>

#include "cpu/attention/attention.h"
#include "cpu/scratch.h"
#include "kernels/vector.h"

namespace offramp::cpu {
namespace {

struct AttentionByRows {
  ops::Attention op;
  const kernels::VectorKernels& vector;
  AttentionLayout layout;
  WorkerArrays<float> scores;

  void weigh(const Head& head, int64_t query, float* weights) const {
    const int64_t keys = layout.keys;
    vector.dot_rows(head.keys.data, head.keys.stride, head.queries.from(query).data, weights, keys, layout.depth);
    const auto scale = static_cast<float>(op.scale);
    const auto fill = static_cast<float>(op.fill);
    for (int64_t key = 0; key < keys; ++key) weights[key] *= scale;
    if (head.bias.data) {
      for (int64_t key = 0; key < keys; ++key) weights[key] += head.bias.at(query, key);
    }
    if (head.mask.data) {
      for (int64_t key = 0; key < keys; ++key) weights[key] = head.mask.at(query, key) ? weights[key] : fill;
    }
    vector.softmax_rows(false, weights, weights, 1, keys);
    if (op.nan_to_zero && std::isnan(weights[0])) std::fill_n(weights, keys, 0.0F);
  }

  void operator()(const Call& call) const {
    const int64_t size = layout.keys * (layout.depth + layout.value_depth);
    call.pool.run_ranges(layout.heads * layout.queries, size, [&](int64_t begin, int64_t end, int worker) {
      float* weights = scores.of(call, worker);
      for (int64_t row = begin; row < end; ++row) {
        const Head head = layout.head(call, row / layout.queries);
        const int64_t query = row % layout.queries;
        if (layout.keys > 0) weigh(head, query, weights);
        vector.dot_columns(head.values.data, head.values.stride, weights, &head.output.at(query), layout.keys,
                           layout.value_depth);
      }
    });
  }
};

}  // namespace

Kernel prepare_attention_by_rows(const ops::Attention& op, const Signature& signature, const AttentionLayout& layout) {
  Kernel kernel{"attention float32 rows"};
  kernel.run = AttentionByRows{op, signature.kernels.vector, layout, {kernel, signature, layout.keys}};
  return kernel;
}

}  // namespace offramp::cpu

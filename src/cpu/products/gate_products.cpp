#include "cpu/products/gate_products.h"

#include "cpu/products/offsets.h"
#include "kernels/vector.h"

// A single row is bound by reading the weights, and a tile of the GEMM would have too few sums for it. The gates then
// lie side by side, in strips of [H][strip].

namespace offramp::cpu {

GateProducts::GateProducts(const Signature& signature, Kernel& kernel, int64_t first_gate, int64_t end_gate)
    : kernels_(signature.kernels),
      batch_(signature.outputs[1].shape[0]),
      hidden_(signature.outputs[1].shape[1]),
      columns_((end_gate - first_gate) * hidden_),
      strip_(std::min(kernels::kDottedVectors * kernels_.matrix.lanes, round_up(columns_, kernels_.matrix.lanes))),
      weights_(pack(signature, kernel, first_gate, end_gate)) {
  if (batch_ == 1) return;
  Gemm::Batch starts(end_gate - first_gate);
  for (int64_t gate = 0; gate < starts.size(); ++gate) starts[gate] = {.b = gate, .c = gate * batch_ * hidden_};
  gemm_.emplace(Gemm::Shape{{{batch_, hidden_, hidden_}}, hidden_, {0}, hidden_}, std::move(starts), kernels_,
                signature.threads);
}

PackedWeights GateProducts::pack(const Signature& signature, Kernel& kernel, int64_t first_gate,
                                 int64_t end_gate) const {
  const std::string key = "gates from " + std::to_string(first_gate);
  const int64_t start = first_gate * hidden_ * hidden_;
  if (batch_ != 1) {
    Ints starts = multiples(end_gate - first_gate, hidden_ * hidden_);
    for (int64_t& offset : starts) offset += start;
    return pack_matrices(signature, kernel, key, {std::move(starts), iota(hidden_), hidden_, hidden_});
  }
  const auto pack_strip = [start, depth = hidden_, columns = columns_, strip = strip_,
                           transpose = kernels_.vector.transpose](const void* source, int64_t part, float* packed) {
    const int64_t first = part * strip;
    transpose(static_cast<const std::byte*>(source) + (start + first * depth) * sizeof(float), depth,
              packed + first * depth, strip, depth, std::min(strip, columns - first));
  };
  const int64_t strips = ceil_div(columns_, strip_);
  const auto describe = [&](Pieces& pieces) {
    constexpr auto kFloat = static_cast<int64_t>(sizeof(float));
    for (int64_t first = 0; first < columns_; first += strip_) {
      pieces.add({.offset = first * hidden_ * kFloat,
                  .first = start + first * hidden_,
                  .row_pitch = strip_ * kFloat,
                  .columns = std::min(strip_, columns_ - first),
                  .column_pitch = kFloat,
                  .column_stride = hidden_},
                 iota(hidden_));
    }
  };
  const PackedWeights::Layout layout{{hidden_, columns_, strip_}, describe};
  return {signature, kernel, key + " in strips", strips * strip_ * hidden_, strips, pack_strip, layout};
}

void GateProducts::run(const float* state, const float* weights, float* gates, int64_t turn, ThreadPool& pool) const {
  if (gemm_) return gemm_->run({.a = state, .b = weights, .c = gates}, pool);
  constexpr int64_t kLeastSharedWeights = 48 * 1024;
  const int64_t strips = ceil_div(columns_, strip_);
  const int64_t shares = std::min({int64_t{pool.size()}, strips, columns_ * hidden_ / kLeastSharedWeights});
  const auto run_strips = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      // To and fro, so that a step starts with the weights that the last one left in the cache.
      const int64_t first = (turn % 2 == 0 ? i : begin + end - 1 - i) * strip_;
      kernels_.vector.dot_columns(weights + first * hidden_, strip_, state, gates + first, hidden_,
                                  std::min(strip_, columns_ - first));
    }
  };
  if (shares <= 1) return run_strips(0, strips);
  pool.run(shares, [&](int64_t share, int) { run_strips(strips * share / shares, strips * (share + 1) / shares); });
}

}  // namespace offramp::cpu

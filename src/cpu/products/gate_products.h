#pragma once

#include "cpu/products/gemm.h"

namespace offramp::cpu {

/// The products of a recurrent step's [B, H] state with the weights of some of its gates, each into a [B, H] block.
class GateProducts {
 public:
  GateProducts(const Signature& signature, Kernel& kernel, int64_t first_gate, int64_t end_gate);

  const float* weights(const Call& call) const { return weights_.get(call); }

  /// `gates` is the block of the first of these gates, and `turn` counts the steps.
  void run(const float* state, const float* weights, float* gates, int64_t turn, ThreadPool& pool) const;

 private:
  PackedWeights pack(const Signature& signature, Kernel& kernel, int64_t first_gate, int64_t end_gate) const;

  const kernels::Table& kernels_;
  int64_t batch_;
  int64_t hidden_;
  /// Of all these gates, and of one strip of them.
  int64_t columns_;
  int64_t strip_;
  PackedWeights weights_;
  /// Unless there is only one row.
  std::optional<Gemm> gemm_;
};

}  // namespace offramp::cpu

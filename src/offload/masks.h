#pragma once

#include <cmath>

#include "program/program.h"

// Exporters mask a softmax with numbers such as -3.4e38. In 16 bits those are infinite, and 0 times one is NaN. Any
// number far below the scores does the same job.

namespace offramp::offload {

constexpr float kLargestHalf = 65504;

/// Finds the tensors that only go into the scores of softmaxes.
class Masks {
 public:
  /// `program` must outlive it.
  explicit Masks(const Program& program);

  bool is_mask(TensorId tensor) const { return uses_[tensor] != Use::other; }
  /// Whether a huge constant at that input of the step can only be meant to mask.
  bool masks(const Step& step, size_t input) const;

 private:
  /// Each is less sure than the one before.
  enum class Use { added_to_scores, scores, other };

  Use use_of(const Step& step, size_t input) const;

  const Program& program_;
  std::vector<Use> uses_;
  std::vector<bool> is_tested_for_nan_;
};

/// An element of a mask, within the range of 16 bits.
float narrow_mask(float element);

/// Whether it is finite, and would not be in 16 bits.
inline bool overflows_half(float element, bool is_mask) {
  const bool is_beyond = std::abs(element) > kLargestHalf && std::isfinite(element);
  return is_beyond && (!is_mask || std::abs(narrow_mask(element)) > kLargestHalf);
}

}  // namespace offramp::offload

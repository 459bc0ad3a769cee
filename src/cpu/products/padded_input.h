#pragma once

#include "cpu/kernel.h"
#include "ops/geometry.h"

namespace offramp::cpu {

/// A step's channels-last input 0 with zeros around it, so that windows need no bounds. Where there are margins, it is
/// a copy in the step's scratch.
class PaddedInput {
 public:
  /// One margin for each spatial axis.
  PaddedInput(const Slot& input, const std::vector<ops::Margins>& margins, Kernel& kernel);

  /// In floats, for every axis.
  Ints strides() const;
  const float* get(const Call& call) const;

 private:
  /// Pixels [begin, end) of one line along the last spatial axis.
  void fill(const float* input, int64_t line, int64_t begin, int64_t end, float* padded) const;

  Ints shape_;
  Ints strides_;
  Ints before_;
  Ints padded_;
  /// From pixel to pixel of the copy.
  int64_t pitch_;
  size_t scratch_offset_ = 0;
};

}  // namespace offramp::cpu

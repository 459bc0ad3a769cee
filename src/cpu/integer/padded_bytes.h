#pragma once

#include "cpu/kernel.h"
#include "kernels/integer.h"
#include "ops/geometry.h"

namespace offramp::cpu {

/// Channels-last bytes with margins around them, so that windows need no bounds. A line runs along the last spatial
/// axis, and the lines are numbered through all the other axes.
class PaddedBytes {
 public:
  /// What it takes to find a line, in copied floats.
  static constexpr int64_t kLineCost = 16;

  /// One margin for each spatial axis.
  PaddedBytes(const Ints& shape, const std::vector<ops::Margins>& margins, const kernels::IntegerKernels& kernels);

  bool has_margins() const { return padded_ != shape_; }
  const Ints& shape() const { return padded_; }
  int64_t lines() const { return element_count(padded_, 0, padded_.size() - 2); }
  int64_t line_bytes() const { return padded_[padded_.size() - 2] * padded_.back(); }

  /// Writes the lines [begin, end) from `to` on. The input's bytes are XORed with `flip`, and the margins are `fill`.
  void copy(const uint8_t* input, uint8_t flip, uint8_t fill, int64_t begin, int64_t end, uint8_t* to) const;

 private:
  Ints shape_;
  Ints before_;
  Ints padded_;
  const kernels::IntegerKernels& kernels_;
};

}  // namespace offramp::cpu

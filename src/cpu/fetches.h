#pragma once

#include <algorithm>
#include <array>

#include "kernels/matrix.h"

namespace offramp::cpu {

/// Memory that will be needed soon. Products whose weights are already in the cache fetch it while they compute.
class Fetches {
 public:
  /// There is room for a few ranges, and any more are ignored. The memory need not be valid.
  void add(const void* base, int64_t offset, int64_t bytes) {
    if (count_ < ranges_.size() && bytes > 0) ranges_[count_++] = {reinterpret_cast<uintptr_t>(base) + offset, bytes};
  }

  bool empty() const { return next_ == count_; }

  /// Hands the product as much as it can fetch without waiting: half a cache line for each step of each tile.
  void assign(kernels::PanelProduct& product) {
    Range& range = ranges_[next_];
    const int64_t bytes = std::min(range.bytes, 6 * product.rows * product.taps * product.depth / product.fold);
    product.upcoming = reinterpret_cast<const float*>(range.start);  // NOLINT(performance-no-int-to-ptr)
    product.upcoming_floats = bytes / 4;
    range.start += bytes;
    range.bytes -= bytes;
    if (range.bytes == 0) ++next_;
  }

 private:
  struct Range {
    uintptr_t start;
    int64_t bytes;
  };

  std::array<Range, 4> ranges_{};
  size_t next_ = 0;
  size_t count_ = 0;
};

}  // namespace offramp::cpu

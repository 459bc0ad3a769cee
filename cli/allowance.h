#pragma once

#include <cstddef>
#include <string_view>

#include "offramp/tensor.h"
#include "options.h"

namespace offramp::cli {

/// Bounds the inputs that can be far larger than their files: those made up, made from a picture, or unpacked.
class Allowance {
 public:
  static constexpr size_t kDefaultBytes = size_t{1} << 30;

  explicit Allowance(const Options& options)
      : limit_(options.memory_limit > 0 ? options.memory_limit : kDefaultBytes) {}

  /// These throw `limit` where that much is not left.
  void take(size_t bytes, std::string_view what);
  Tensor tensor(DType dtype, const Shape& shape);

 private:
  size_t limit_;
  size_t taken_ = 0;
};

}  // namespace offramp::cli

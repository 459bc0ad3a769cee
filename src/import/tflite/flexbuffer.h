#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "base/elements.h"

namespace offramp::tflite {

/// The numbers, flags and lists of integers in a FlexBuffers map, as custom ops have for their options.
class FlexNumbers {
 public:
  explicit FlexNumbers(std::string_view bytes);

  double real(std::string_view key, double fallback = 0) const;
  /// Throws unless it is a positive int32.
  int64_t count(std::string_view key, int64_t fallback = 0) const;
  Ints integers(std::string_view key) const;

 private:
  struct List {
    uint64_t start;
    uint64_t width;
  };

  std::string_view bytes_;
  std::map<std::string_view, double> numbers_;
  std::map<std::string_view, List> lists_;
};

}  // namespace offramp::tflite

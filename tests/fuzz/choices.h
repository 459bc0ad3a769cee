#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string_view>

#include "offramp/tensor.h"

namespace offramp::fuzz {

/// Decisions, each read from one byte so that a mutation changes one, or else drawn from a seed.
class Choices {
 public:
  /// Once they run out, every choice is the first.
  explicit Choices(std::string_view bytes) : bytes_(bytes) {}
  explicit Choices(size_t seed) : random_(seed), is_random_(true) {}

  bool is_spent() const { return !is_random_ && bytes_.empty(); }

  size_t below(size_t count);
  bool one_in(size_t count) { return below(count) == count - 1; }
  template <class T>
  T of(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }

  /// Mostly small, and now and then at the edge of some type's range.
  int64_t integer();
  double real();
  /// Of plain values, among which there may be hostile ones.
  Tensor tensor(DType dtype, std::vector<int64_t> shape);

 private:
  std::string_view bytes_;
  std::minstd_rand random_;
  bool is_random_ = false;
};

}  // namespace offramp::fuzz

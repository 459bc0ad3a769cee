#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>

#include "offramp/delegate/graph.h"

namespace offramp::delegate {

inline bool is_float(const Tensor& x) { return x && (x.dtype == DType::float32 || x.dtype == DType::float16); }

/// Of the sizes from `begin` to before `end`.
inline int64_t count_of(const Ints& shape, int64_t begin, int64_t end) {
  return std::accumulate(shape.begin() + begin, shape.begin() + end, int64_t{1}, std::multiplies());
}

/// With as many leading axes of size 1 as it takes.
inline Ints with_rank(Ints shape, int64_t rank) {
  shape.insert(shape.begin(), std::max<int64_t>(rank - std::ssize(shape), 0), 1);
  return shape;
}

}  // namespace offramp::delegate

#pragma once

#include "base/sizes.h"

// The index arithmetic that products share. A list that would not fit in memory is a `limit` error, and whoever keeps
// one holds a Claim for it.

namespace offramp::cpu {

/// 0, stride, 2 * stride and so on.
Ints multiples(int64_t count, int64_t stride);

/// Every sum of one of `outer` and one of `inner`, the latter changing fastest.
Ints all_sums(const Ints& outer, const Ints& inner);

/// Where part `index` of `parts` nearly equal ones starts: total * index / parts, without that product's overflow.
constexpr int64_t part_start(int64_t total, int64_t parts, int64_t index) {
  return total / parts * index + total % parts * index / parts;
}

}  // namespace offramp::cpu

#include "cpu/products/offsets.h"

#include "base/budget.h"

namespace offramp::cpu {

Ints multiples(int64_t count, int64_t stride) {
  check_fits_in_memory(count * sizeof(int64_t));
  Ints values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = i * stride;
  return values;
}

Ints all_sums(const Ints& outer, const Ints& inner) {
  const int64_t count = element_count(Ints{std::ssize(outer), std::ssize(inner)});
  check_fits_in_memory((count + outer.size() + inner.size()) * sizeof(int64_t));
  Ints sums;
  sums.reserve(count);
  for (const int64_t a : outer) {
    for (const int64_t b : inner) sums.push_back(a + b);
  }
  return sums;
}

}  // namespace offramp::cpu

#include "fuzz/choices.h"

#include <cfloat>
#include <cmath>
#include <cstring>

#include "base/dtype.h"
#include "base/elements.h"
#include "base/sizes.h"

namespace offramp::fuzz {

size_t Choices::below(size_t count) {
  if (is_random_) return (random_() >> 4) % count;
  if (bytes_.empty()) return 0;
  const auto byte = static_cast<uint8_t>(bytes_.front());
  bytes_.remove_prefix(1);
  return byte % count;
}

int64_t Choices::integer() {
  if (!one_in(6)) return of<int64_t>({1, 0, 2, 1, 0, 2, 3, -1, -1, -2, 4, 5, 8, 16, 33, -7});
  const uint64_t edge = uint64_t{1} << of({7, 8, 12, 15, 16, 20, 24, 30, 31, 32, 40, 56, 61, 62, 63});
  const uint64_t near = edge + of({0, -1, 1});
  return static_cast<int64_t>(one_in(3) ? 0 - near : near);
}

double Choices::real() {
  if (!one_in(4)) return of({1.0, 0.5, 0.0, 2.0, -1.0, 0.02, 0.25, 6.0, -0.75, 1e-5, 3.5});
  return of<double>({NAN, INFINITY, FLT_MAX, DBL_MAX, FLT_MIN, FLT_TRUE_MIN, 1e-12, 1e5, 0x1p31, 0x1p63, 0}) *
         of({1, -1});
}

Tensor Choices::tensor(DType dtype, std::vector<int64_t> shape) {
  constexpr int64_t kMostChosen = 8;
  constexpr int64_t kPeriod = 251;
  const int64_t count = element_count(shape);
  const bool is_wild = one_in(4);
  const size_t phase = below(4);
  std::vector<double> reals(std::min(count, kPeriod));
  Ints integers(reals.size());
  for (size_t i = 0; i < reals.size(); ++i) {
    const bool is_chosen = is_wild && i < kMostChosen;
    if (is_float(dtype)) reals[i] = is_chosen ? real() : static_cast<double>((i * 7 + phase) % 13 + 1) / 8;
    if (!is_float(dtype)) integers[i] = is_chosen ? integer() : static_cast<int64_t>((i + phase) % (phase + 1));
  }
  Tensor result(dtype, std::move(shape));
  auto* bytes = static_cast<std::byte*>(result.mutable_data());
  if (count == 0) return result;
  const Ints flat{std::ssize(reals)};
  // Any bits are valid in the narrow types.
  const Tensor pattern = dtype == DType::boolean || (is_integer(dtype) && !is_packed(dtype))
                             ? tensor_from_ints(dtype, flat, integers)
                         : is_compute_type(dtype) ? tensor_from_doubles(dtype, flat, reals)
                                                  : Tensor::from(flat, reals);
  for (size_t done = 0; done < result.byte_size(); done += pattern.byte_size()) {
    std::memcpy(bytes + done, pattern.data(), std::min(pattern.byte_size(), result.byte_size() - done));
  }
  return result;
}

}  // namespace offramp::fuzz

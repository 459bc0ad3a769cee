#include "runtime/checks/scans.h"

#include <algorithm>

#include "base/elements.h"

namespace offramp::checks {
namespace {

struct Infinities {
  uint64_t hash = 0;
  bool has_nan = false;
};

/// `exponent` has the bits that are all set in a NaN or an infinity.
template <class Bits>
Infinities scan_floats(const void* elements, int64_t count, Bits exponent) {
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  constexpr uint64_t kEach = ~uint64_t{0} / Bits(~Bits{0});
  constexpr int64_t kWords = 16;
  constexpr int64_t kBlock = kWords * sizeof(uint64_t) / sizeof(Bits);
  const uint64_t exponents = exponent * kEach;
  const uint64_t ones = Bits(exponent & -exponent) * kEach;
  Infinities found;
  for (int64_t begin = 0; begin < count; begin += kBlock) {
    // Adding one to a full exponent carries into the sign.
    uint64_t carries = begin + kBlock <= count ? 0 : kSign;
    for (int64_t i = 0; i < kWords && begin + kBlock <= count; ++i) {
      carries |= (load_unaligned<uint64_t>(static_cast<const Bits*>(elements) + begin, i) & exponents) + ones;
    }
    if ((carries & kSign * kEach) == 0) continue;
    for (int64_t i = begin; i < std::min(begin + kBlock, count); ++i) {
      const auto bits = load_unaligned<Bits>(elements, i);
      if ((bits & exponent) != exponent) continue;
      const bool is_nan = Bits(bits & ~kSign) != exponent;
      found.has_nan |= is_nan;
      found.hash = found.hash * 0x9e3779b97f4a7c15 + 3 * i + (is_nan ? 1 : bits & kSign ? 2 : 3);
    }
  }
  return found;
}

Infinities scan_any(DType dtype, const void* elements, int64_t count) {
  switch (dtype) {
    case DType::float16: return scan_floats<uint16_t>(elements, count, 0x7c00);
    case DType::bfloat16: return scan_floats<uint16_t>(elements, count, 0x7f80);
    case DType::float32: return scan_floats<uint32_t>(elements, count, 0x7f800000);
    case DType::float64: return scan_floats<uint64_t>(elements, count, 0x7ff0000000000000);
    default: return {};
  }
}

}  // namespace

uint64_t find_infinities(DType dtype, const void* elements, int64_t count) {
  return scan_any(dtype, elements, count).hash;
}

bool has_nan(DType dtype, const void* elements, int64_t count) { return scan_any(dtype, elements, count).has_nan; }

bool is_all_zeros(DType dtype, const void* elements, int64_t count) {
  uint64_t signs = 0;
  for (int end = bit_width(dtype); is_float(dtype) && end <= 64; end += bit_width(dtype))
    signs |= uint64_t{1} << (end - 1);
  const size_t bytes = byte_size(dtype, count);
  const size_t words = bytes / sizeof(uint64_t);
  for (size_t i = 0; i < words; ++i) {
    if (load_unaligned<uint64_t>(elements, i) & ~signs) return false;
  }
  uint64_t rest = 0;
  for (size_t i = words * sizeof(uint64_t); i < bytes; ++i)
    rest |= uint64_t{load_unaligned<uint8_t>(elements, i)} << 8 * (i % 8);
  return (rest & ~signs) == 0;
}

bool is_blank(DType dtype, const void* elements, int64_t count) {
  return is_all_zeros(dtype, elements, count) || has_nan(dtype, elements, count);
}

}  // namespace offramp::checks

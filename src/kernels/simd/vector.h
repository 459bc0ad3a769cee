#pragma once

#include "kernels/simd/simd.h"
#include "kernels/vector.h"

// The members of this instruction set's VectorKernels, and what their loops share.

namespace offramp::kernels::OFFRAMP_ISA {

void map(Function function, const float* x, float* y, int64_t count);
void raise(const float* x, float exponent, float* y, int64_t count);
void combine(Arithmetic arithmetic, const Rows& a, const Rows& b, float* y, int64_t y_stride, int64_t rows,
             int64_t columns);
void reduce_rows(Reduction reduction, const float* x, float* y, int64_t rows, int64_t columns);
void reduce_columns(Reduction reduction, const float* x, int64_t stride, float* y, int64_t rows, int64_t columns);
void dot_rows(const float* x, int64_t stride, const float* factors, float* y, int64_t rows, int64_t columns);
void dot_columns(const float* x, int64_t stride, const float* factors, float* y, int64_t rows, int64_t columns);
void softmax_rows(bool log, const float* x, float* y, int64_t rows, int64_t columns);
void softmax_columns(bool log, const float* x, float* y, int64_t stride, int64_t rows, int64_t columns);
void layer_norm(bool rms, float epsilon, const float* x, const float* scale, const float* bias, float* y, int64_t rows,
                int64_t columns);
void column_moments(const float* x, float* means, float* squares, int64_t rows, int64_t columns);
void standardise(const float* x, const float* means, const float* scales, const float* biases, float* y, int64_t rows,
                 int64_t columns);
void pool(const PoolRow& row, float* y);
void blend(const float* x, const Tap* taps, int64_t tap_count, float* y, int64_t count);
void interleave_bytes(const void* x, int64_t x_stride, void* y, int64_t pixels);
void transpose(const void* x, int64_t x_stride, void* y, int64_t y_stride, int64_t rows, int64_t columns);
void from_float16(const std::byte* x, std::byte* y, int64_t count);
void to_float16(const std::byte* x, std::byte* y, int64_t count);

// A loop's body is written once, over `lanes`, which is one of these two.

struct AllLanes {
  HWY_INLINE Vec read(const float* from) const { return load(from); }
  HWY_INLINE void write(Vec value, float* to) const { store(value, to); }
  HWY_INLINE Vec padded(Vec value, float) const { return value; }
};

struct FirstLanes {
  int64_t count;

  HWY_INLINE Vec read(const float* from) const { return load_first(from, count); }
  HWY_INLINE void write(Vec value, float* to) const { store_first(value, to, count); }
  HWY_INLINE Vec padded(Vec value, float padding) const {
    return hn::IfThenElse(hn::FirstN(kFloats, count), value, splat(padding));
  }
};

/// Calls `body(index, lanes)` for each vector in [0, count).
template <class Body>
HWY_INLINE void for_vectors(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, AllLanes{});
  if (i < count) body(i, FirstLanes{count - i});
}

template <int kCount>
struct Vectors {
  static constexpr int kSize = kCount;
};

/// Calls `body(index, Vectors<n>, lanes)` for groups of n vectors in [0, count). Loops that run down columns keep an
/// accumulator for each, which hides the latency of the arithmetic.
template <class Body>
HWY_INLINE void for_vector_groups(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) body(i, Vectors<4>{}, AllLanes{});
  if (i + 2 * kLanes <= count) {
    body(i, Vectors<2>{}, AllLanes{});
    i += 2 * kLanes;
  }
  for_vectors(count - i, [&](int64_t more, auto lanes) { body(i + more, Vectors<1>{}, lanes); });
}

/// Merges `term(index, lanes)` over [begin, end), lane by lane.
template <class Merge, class Term>
HWY_INLINE Vec fold(int64_t begin, int64_t end, float identity, const Merge& merge, const Term& term) {
  Vec parts[4] = {splat(identity), splat(identity), splat(identity), splat(identity)};
  int64_t i = begin;
  for (; i + 4 * kLanes <= end; i += 4 * kLanes) {
    for (int k = 0; k < 4; ++k) parts[k] = merge(parts[k], term(i + k * kLanes, AllLanes{}));
  }
  for_vectors(end - i, [&](int64_t more, auto lanes) {
    parts[0] = merge(parts[0], lanes.padded(term(i + more, lanes), identity));
  });
  return merge(merge(parts[0], parts[1]), merge(parts[2], parts[3]));
}

/// The sum of `term(index, lanes)` over [0, count). Its error does not grow with the count.
template <class Term>
HWY_INLINE double sum_of(int64_t count, const Term& term) {
  constexpr int64_t kBlock = 256 * kLanes;
  const auto add = [](Vec a, Vec b) { return a + b; };
  double total = 0;
  for (int64_t i = 0; i < count; i += kBlock) total += sum_of_lanes(fold(i, smaller(i + kBlock, count), 0, add, term));
  return total;
}

// NaN in either operand wins.
HWY_INLINE Vec minimum(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }
HWY_INLINE Vec maximum(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }

}  // namespace offramp::kernels::OFFRAMP_ISA

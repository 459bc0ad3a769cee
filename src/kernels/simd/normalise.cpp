#include "kernels/simd/math.h"
#include "kernels/simd/vector.h"

namespace offramp::kernels::OFFRAMP_ISA {
namespace {

// Rows are taken a few at a time, with a lane for each row's statistics. That shares the work across lanes, the
// divisions and the waits for them, which are most of what a short row costs.

int64_t rows_at_once(int64_t columns) {
  constexpr int64_t kCachedFloats = 4096;
  return larger(smaller(kCachedFloats / larger(columns, 1), kLanes), 1);
}

/// Lane r is the merger of the lanes of `part(r)`. Those from `rows` on are unspecified.
template <class Merge, class Part>
HWY_INLINE Vec merge_each(int64_t rows, [[maybe_unused]] const Merge& merge, const Part& part) {
  Vec parts[kLanes];
  for (int64_t row = 0; row < kLanes; ++row) parts[row] = row < rows ? part(row) : splat(1);
#if HWY_TARGET != HWY_SCALAR
  _Pragma("GCC unroll 4") for (int count = kLanes / 2; count > 0; count /= 2) {
    _Pragma("GCC unroll 8") for (int64_t i = 0; i < count; ++i) {
      const Vec low = parts[2 * i], high = parts[2 * i + 1];
      parts[i] = merge(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
    }
  }
#endif
  return parts[0];
}

/// Lane r is the sum of `term(r, index, lanes)` over the columns.
template <class Term>
HWY_INLINE Vec sum_each(int64_t rows, int64_t columns, const Term& term) {
  constexpr int64_t kBlock = 256 * kLanes;
  const auto add = [](Vec a, Vec b) { return a + b; };
  return merge_each(rows, add, [&](int64_t row) {
    const auto row_term = [&](int64_t i, auto lanes) { return term(row, i, lanes); };
    if (columns <= kBlock) return fold(0, columns, 0, add, row_term);
    return splat(static_cast<float>(sum_of(columns, row_term) / kLanes));
  });
}

/// y[index] = value(index, lanes), which may read y there. The last vector overlaps the one before it where it can,
/// since a load of the next row would have to wait for a store of some lanes.
template <class Value>
HWY_INLINE void write_row(float* y, int64_t columns, const Value& value) {
  if (columns < kLanes) return store_first(value(0, FirstLanes{columns}), y, columns);
  const int64_t last = columns - kLanes;
  const Vec tail = value(last, AllLanes{});
  for (int64_t i = 0; i < last; i += kLanes) store(value(i, AllLanes{}), y + i);
  store(tail, y + last);
}

}  // namespace

// A softmax may lose a NaN while it seeks the largest element: the sum of the exponentials brings it back.

HWY_FLATTEN void softmax_rows(bool take_log, const float* x, float* y, int64_t rows, int64_t columns) {
  const auto larger_lanes = [](Vec a, Vec b) { return hn::Max(a, b); };
  const int64_t most = rows_at_once(columns);
  for (int64_t count = 0; rows > 0; rows -= count, x += count * columns, y += count * columns) {
    count = smaller(most, rows);
    HWY_ALIGN float largest[kLanes];
    HWY_ALIGN float corrections[kLanes];
    const auto largest_lanes = [&](int64_t row) {
      return fold(0, columns, -kInfinity, larger_lanes,
                  [&](int64_t i, auto lanes) { return lanes.read(x + row * columns + i); });
    };
    store(merge_each(count, larger_lanes, largest_lanes), largest);
    const Vec totals = sum_each(count, columns, [&](int64_t row, int64_t i, auto lanes) {
      const Vec shifted = lanes.read(x + row * columns + i) - splat(largest[row]);
      const Vec power = exp_non_positive(shifted);
      lanes.write(take_log ? shifted : power, y + row * columns + i);
      return power;
    });
    store(take_log ? hn::Neg(log(totals)) : splat(1) / totals, corrections);
    for (int64_t row = 0; row < count; ++row) {
      float* to = y + row * columns;
      const Vec factor = splat(take_log ? 1 : corrections[row]);
      const Vec offset = splat(take_log ? corrections[row] : 0);
      write_row(to, columns, [=](int64_t i, auto lanes) { return hn::MulAdd(lanes.read(to + i), factor, offset); });
    }
  }
}

HWY_FLATTEN void softmax_columns(bool take_log, const float* x, float* y, int64_t stride, int64_t rows,
                                 int64_t columns) {
  constexpr int64_t kBlock = 256;  // summing in two levels keeps a long axis accurate
  for_vectors(columns, [=](int64_t column, auto lanes) {
    const float* from = x + column;
    float* to = y + column;
    Vec largest = splat(-kInfinity);
    for (int64_t row = 0; row < rows; ++row) largest = hn::Max(largest, lanes.read(from + row * stride));
    Vec total = zero();
    for (int64_t first = 0; first < rows; first += kBlock) {
      Vec part = zero();
      for (int64_t row = first; row < smaller(first + kBlock, rows); ++row) {
        const Vec shifted = lanes.read(from + row * stride) - largest;
        const Vec power = exp_non_positive(shifted);
        lanes.write(take_log ? shifted : power, to + row * stride);
        part = part + power;
      }
      total = total + part;
    }
    const Vec factor = take_log ? splat(1) : splat(1) / total;
    const Vec offset = take_log ? hn::Neg(log(total)) : zero();
    for (int64_t row = 0; row < rows; ++row) {
      lanes.write(hn::MulAdd(lanes.read(to + row * stride), factor, offset), to + row * stride);
    }
  });
}

HWY_FLATTEN void layer_norm(bool rms, float epsilon, const float* x, const float* scale, const float* bias, float* y,
                            int64_t rows, int64_t columns) {
  const Vec length = splat(static_cast<float>(columns));
  const int64_t most = rows_at_once(columns);
  for (int64_t count = 0; rows > 0; rows -= count, x += count * columns, y += count * columns) {
    count = smaller(most, rows);
    HWY_ALIGN float means[kLanes];
    HWY_ALIGN float factors[kLanes];
    const auto element = [=](int64_t row, int64_t i, auto lanes) { return lanes.read(x + row * columns + i); };
    store(rms ? zero() : sum_each(count, columns, element) / length, means);
    const Vec squares = sum_each(count, columns, [&](int64_t row, int64_t i, auto lanes) {
      const Vec distance = element(row, i, lanes) - splat(means[row]);
      return distance * distance;
    });
    store(splat(1) / hn::Sqrt(squares / length + splat(epsilon)), factors);
    for (int64_t row = 0; row < count; ++row) {
      const Vec mean = splat(means[row]);
      const Vec factor = splat(factors[row]);
      write_row(y + row * columns, columns, [&](int64_t i, auto lanes) {
        return hn::MulAdd((element(row, i, lanes) - mean) * factor, scale ? lanes.read(scale + i) : splat(1),
                          bias ? lanes.read(bias + i) : zero());
      });
    }
  }
}

HWY_FLATTEN void column_moments(const float* x, float* means, float* squares, int64_t rows, int64_t columns) {
  for_vector_groups(columns, [=]<int kCount>(int64_t column, Vectors<kCount>, auto lanes) {
    const auto element = [=](int64_t row, int k) { return lanes.read(x + row * columns + column + k * kLanes); };
    Vec mean[kCount];
    Vec square[kCount];
    for (int k = 0; k < kCount; ++k) mean[k] = square[k] = zero();
    // Summing distances from the first row keeps the digits that a large common offset would take.
    for (int64_t row = 1; row < rows; ++row) {
      for (int k = 0; k < kCount; ++k) mean[k] = mean[k] + (element(row, k) - element(0, k));
    }
    for (int k = 0; k < kCount; ++k) mean[k] = element(0, k) + mean[k] / splat(static_cast<float>(rows));
    for (int64_t row = 0; row < rows; ++row) {
      for (int k = 0; k < kCount; ++k) {
        const Vec distance = element(row, k) - mean[k];
        square[k] = hn::MulAdd(distance, distance, square[k]);
      }
    }
    for (int k = 0; k < kCount; ++k) {
      lanes.write(mean[k], means + column + k * kLanes);
      lanes.write(square[k], squares + column + k * kLanes);
    }
  });
}

HWY_FLATTEN void standardise(const float* x, const float* means, const float* scales, const float* biases, float* y,
                             int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, x += columns, y += columns) {
    for_vectors(columns, [=](int64_t i, auto lanes) {
      const Vec distance = lanes.read(x + i) - lanes.read(means + i);
      lanes.write(hn::MulAdd(distance, lanes.read(scales + i), lanes.read(biases + i)), y + i);
    });
  }
}

}  // namespace offramp::kernels::OFFRAMP_ISA

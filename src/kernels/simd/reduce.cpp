#include "kernels/simd/math.h"
#include "kernels/simd/vector.h"

namespace offramp::kernels::OFFRAMP_ISA {
namespace {

/// Calls `body(identity, merge)`.
template <class Body>
HWY_INLINE auto with_reduction(Reduction reduction, const Body& body) {
  if (reduction == Reduction::sum) return body(0.0F, [](Vec a, Vec b) { return a + b; });
  if (reduction == Reduction::product) return body(1.0F, [](Vec a, Vec b) { return a * b; });
  if (reduction == Reduction::min) return body(kInfinity, [](Vec a, Vec b) { return minimum(a, b); });
  return body(-kInfinity, [](Vec a, Vec b) { return maximum(a, b); });
}

HWY_INLINE float reduce_lanes(Reduction reduction, Vec value) {
  if (reduction == Reduction::sum) return sum_of_lanes(value);
  if (!hn::AllFalse(kFloats, hn::IsNaN(value))) return __builtin_nanf("");
  if (reduction == Reduction::min) return -max_of_lanes(hn::Neg(value));
  if (reduction == Reduction::max) return max_of_lanes(value);
  HWY_ALIGN float lanes[kLanes];
  store(value, lanes);
  float product = 1;
  for (const float lane : lanes) product *= lane;
  return product;
}

/// How many pixels from `first` on have like windows that are one pixel apart. Their channels make one long run, which
/// fills vectors however few the channels are.
int64_t pixels_in_step(const PoolRow& row, int64_t first) {
  const Span* spans = row.spans + first;
  int64_t count = 1;
  while (first + count < row.pixels && spans[count].offset == spans[0].offset + count * row.channels &&
         spans[count].taps == spans[0].taps && spans[count].weight == spans[0].weight) {
    ++count;
  }
  return count;
}

template <bool kAverage>
HWY_FLATTEN void pool_row(PoolRow row, float* y) {
  for (int64_t pixel = 0, count = 0; pixel < row.pixels; pixel += count, y += count * row.channels) {
    count = pixels_in_step(row, pixel);
    const Span span = row.spans[pixel];
    for_vector_groups(count * row.channels, [&]<int kCount>(int64_t channel, Vectors<kCount>, auto lanes) {
      Vec results[kCount];
      for (Vec& result : results) result = splat(kAverage ? 0 : -kInfinity);
      for (int64_t i = 0; i < row.rows; ++i) {
        for (int64_t tap = 0; tap < span.taps; ++tap) {
          const float* x = row.x + row.row_offsets[i] + span.offset + tap * row.tap_stride + channel;
          for (int k = 0; k < kCount; ++k) {
            const Vec value = lanes.read(x + k * kLanes);
            results[k] = kAverage ? results[k] + value : maximum(results[k], value);
          }
        }
      }
      for (int k = 0; k < kCount; ++k) {
        lanes.write(kAverage ? results[k] / splat(row.row_weight * span.weight) : results[k], y + channel + k * kLanes);
      }
    });
  }
}

}  // namespace

HWY_FLATTEN void reduce_rows(Reduction reduction, const float* x, float* y, int64_t rows, int64_t columns) {
  with_reduction(reduction, [=](float identity, auto merge) {
    for (int64_t row = 0; row < rows; ++row) {
      const auto element = [from = x + row * columns](int64_t i, auto lanes) { return lanes.read(from + i); };
      y[row] = reduce_lanes(reduction, fold(0, columns, identity, merge, element));
    }
  });
}

HWY_FLATTEN void reduce_columns(Reduction reduction, const float* x, int64_t stride, float* y, int64_t rows,
                                int64_t columns) {
  with_reduction(reduction, [=](float identity, auto merge) {
    for_vector_groups(columns, [=]<int kCount>(int64_t column, Vectors<kCount>, auto lanes) {
      Vec results[kCount];
      for (Vec& result : results) result = splat(identity);
      for (int64_t row = 0; row < rows; ++row) {
        const float* from = x + row * stride + column;
        for (int k = 0; k < kCount; ++k) results[k] = merge(results[k], lanes.read(from + k * kLanes));
      }
      for (int k = 0; k < kCount; ++k) lanes.write(results[k], y + column + k * kLanes);
    });
  });
}

HWY_FLATTEN void dot_rows(const float* x, int64_t stride, const float* factors, float* y, int64_t rows,
                          int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    Vec sum = zero();
    for_vectors(columns, [&](int64_t i, auto lanes) {
      sum = hn::MulAdd(lanes.read(x + row * stride + i), lanes.read(factors + i), sum);
    });
    y[row] = sum_of_lanes(sum);
  }
}

HWY_FLATTEN void dot_columns(const float* x, int64_t stride, const float* factors, float* y, int64_t rows,
                             int64_t columns) {
  const auto dot = [=]<int kCount>(int64_t column, Vectors<kCount>, auto lanes) {
    Vec sums[kCount];
    for (Vec& sum : sums) sum = zero();
    for (int64_t row = 0; row < rows; ++row) {
      const float* from = x + row * stride + column;
      for (int k = 0; k < kCount; ++k) sums[k] = fused(lanes.read(from + k * kLanes), splat(factors[row]), sums[k]);
    }
    for (int k = 0; k < kCount; ++k) lanes.write(sums[k], y + column + k * kLanes);
  };
  constexpr int64_t kWidth = kDottedVectors * kLanes;
  int64_t done = 0;
  for (; done + kWidth <= columns; done += kWidth) dot(done, Vectors<kDottedVectors>{}, AllLanes{});
  for_vector_groups(columns - done, [&](int64_t more, auto count, auto lanes) { dot(done + more, count, lanes); });
}

void pool(const PoolRow& row, float* y) { row.average ? pool_row<true>(row, y) : pool_row<false>(row, y); }

HWY_FLATTEN void blend(const float* x, const Tap* taps, int64_t tap_count, float* y, int64_t count) {
  for_vector_groups(count, [=]<int kCount>(int64_t i, Vectors<kCount>, auto lanes) {
    Vec sums[kCount];
    for (Vec& sum : sums) sum = zero();
    for (const Tap* tap = taps; tap < taps + tap_count; ++tap) {
      const float* from = x + tap->offset + i;
      for (int k = 0; k < kCount; ++k) sums[k] = hn::MulAdd(lanes.read(from + k * kLanes), splat(tap->weight), sums[k]);
    }
    for (int k = 0; k < kCount; ++k) lanes.write(sums[k], y + i + k * kLanes);
  });
}

}  // namespace offramp::kernels::OFFRAMP_ISA

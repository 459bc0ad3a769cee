#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/activation.h"

namespace offramp::kernels {

/// Functions of one float that no product has in its epilogue.
enum class Function { abs, neg, ceil, floor, round, reciprocal, sqrt, log, sin, cos, softplus };

/// NaN wins in `min` and `max`.
enum class Arithmetic { add, sub, mul, div, min, max, prelu };
enum class Reduction { sum, product, min, max };

/// Rows of floats that start `stride` apart. Where `repeats`, a row is one float, which stands for every column.
struct Rows {
  const float* data;
  int64_t stride;
  bool repeats;
};

/// Where one pooling window meets its input along one axis.
struct Span {
  /// In floats, from the start of the axis.
  int64_t offset;
  int64_t taps;
  /// What an average counts along this axis, which may include padding.
  float weight;
};

/// A row of pooled pixels. Pixel i takes `spans[i]` from each of the input rows at `x + row_offsets[...]`.
struct PoolRow {
  bool average;
  const float* x;
  const int64_t* row_offsets;
  int64_t rows;
  float row_weight;
  const Span* spans;
  int64_t pixels;
  /// In floats, from one tap of a span to the next.
  int64_t tap_stride;
  int64_t channels;
};

/// One term of a weighted sum of rows.
struct Tap {
  int64_t offset;
  float weight;
};

/// As many sums as hide the latency of a multiply-add.
constexpr int kDottedVectors = 8;

/// The loops that are bound by memory more than by arithmetic. Sizes and strides count floats. An element's result
/// does not depend on where in a vector it falls. Where `y` has the layout of an input it may be that input, but for
/// `transpose` and `blend`.
struct VectorKernels {
  void (*activate)(const Activation& activation, const float* x, float* y, int64_t count);
  void (*map)(Function function, const float* x, float* y, int64_t count);
  /// pow(x, exponent), for an exponent of 0.5, of -0.5, or that is whole and not zero. The time grows with it.
  void (*raise)(const float* x, float exponent, float* y, int64_t count);
  /// At most one of `a` and `b` repeats.
  void (*combine)(Arithmetic arithmetic, const Rows& a, const Rows& b, float* y, int64_t y_stride, int64_t rows,
                  int64_t columns);

  void (*reduce_rows)(Reduction reduction, const float* x, float* y, int64_t rows, int64_t columns);
  /// y[column] is the reduction of x[row * stride + column] over the rows.
  void (*reduce_columns)(Reduction reduction, const float* x, int64_t stride, float* y, int64_t rows, int64_t columns);
  /// y[row] is the sum of x[row * stride + column] * factors[column] over the columns.
  void (*dot_rows)(const float* x, int64_t stride, const float* factors, float* y, int64_t rows, int64_t columns);
  /// y[column] is the sum of x[row * stride + column] * factors[row] over the rows. Every instruction set gives the
  /// same bits. It is fastest for multiples of `kDottedVectors` vectors.
  void (*dot_columns)(const float* x, int64_t stride, const float* factors, float* y, int64_t rows, int64_t columns);

  void (*softmax_rows)(bool log, const float* x, float* y, int64_t rows, int64_t columns);
  void (*softmax_columns)(bool log, const float* x, float* y, int64_t stride, int64_t rows, int64_t columns);
  /// `scale` and `bias` have one float for each column, or are null.
  void (*layer_norm)(bool rms, float epsilon, const float* x, const float* scale, const float* bias, float* y,
                     int64_t rows, int64_t columns);
  /// Each column's mean, and the sum of its squared distances from that.
  void (*column_moments)(const float* x, float* means, float* squares, int64_t rows, int64_t columns);
  /// y = (x - mean) * scale + bias, with those three given for each column.
  void (*standardise)(const float* x, const float* means, const float* scales, const float* biases, float* y,
                      int64_t rows, int64_t columns);

  void (*pool)(const PoolRow& row, float* y);
  /// y[i] is the sum of weight * x[offset + i] over the taps.
  void (*blend)(const float* x, const Tap* taps, int64_t tap_count, float* y, int64_t count);

  /// y[row * y_stride + column] = x[column * x_stride + row], for any elements of four bytes, at any address.
  void (*transpose)(const void* x, int64_t x_stride, void* y, int64_t y_stride, int64_t rows, int64_t columns);
  /// Three planes of bytes, such as a quantised picture's, into pixels.
  void (*interleave_bytes)(const void* x, int64_t x_stride, void* y, int64_t pixels);

  /// Between float32 and float16, at any address. Null where the instruction set cannot convert them.
  void (*from_float16)(const std::byte* x, std::byte* y, int64_t count);
  void (*to_float16)(const std::byte* x, std::byte* y, int64_t count);
};

}  // namespace offramp::kernels

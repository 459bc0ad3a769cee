#include "kernels/simd/integer/finish.h"

// What becomes of a product's sums.

namespace offramp::kernels::OFFRAMP_ISA::integer {
namespace {

/// The scales and biases of neighbouring vectors of columns.
template <int kVectors>
struct ColumnScales {
  OFFRAMP_INLINE ColumnScales(const Sums& s, int64_t first) : sums(s.sums + first) {
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) {
      scales[v] = load<Floats>(s.scales + first + v * kLanes);
      biases[v] = load<Floats>(s.biases + first + v * kLanes);
    }
  }

  OFFRAMP_INLINE Floats steps(int64_t row, int v) const {
    return mul_add(to_floats(load<Words>(sums + row * kStripColumns + v * kLanes)), scales[v], biases[v]);
  }

  const int32_t* sums;
  Floats scales[kVectors];
  Floats biases[kVectors];
};

/// The columns from `first` on that narrow to one vector of bytes. Where they are few, several rows share it.
template <int kVectors = 4>
void requantise_columns(const Sums& s, int64_t first, const Rounder round, uint8_t* y, int64_t y_stride) {
  const int64_t columns = smaller(s.columns - first, kBytes);
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * kLanes) return requantise_columns<kVectors - 1>(s, first, round, y, y_stride);
  }
  constexpr int kRows = 4 / kVectors;
  const ColumnScales<kVectors> scales(s, first);
  for (int64_t row = 0, last = s.rows - 1; row <= last; row += kRows) {
    const auto nth = [&](int r) { return r == 0 ? row : smaller(row + r, last); };
    Four<Floats> steps{};
    OFFRAMP_UNROLL for (int i = 0; i < kRows * kVectors; ++i) steps[i] = scales.steps(nth(i / kVectors), i % kVectors);
    const Bytes bytes = after_narrowing(round(steps));
    OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) store_part<kRows>(bytes, r, y + nth(r) * y_stride + first, columns);
  }
}

template <int kVectors = 4>
void add_columns(const Sums& s, int64_t first, const Rounding& rounding, const ByteResidual& residual, uint8_t* y,
                 int64_t stride) {
  const int64_t columns = smaller(s.columns - first, kBytes);
  if constexpr (kVectors > 1) {
    if (columns <= kVectors / 2 * kLanes) return add_columns<kVectors / 2>(s, first, rounding, residual, y, stride);
  }
  const ResidualAdder adder(rounding, residual);
  const ColumnScales<kVectors> scales(s, first);
  const uint8_t* const other = residual.data;
  for (int64_t row = 0, rows = s.rows, at = first; row < rows; ++row, at += stride) {
    adder.add<kVectors>([&](int v) { return scales.steps(row, v); }, other + at, y + at, columns);
  }
}

}  // namespace

void subtract_zeros(const int32_t* row_sums, const int32_t* zeros, int32_t* sums, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const auto row_sum = splat<Words>(static_cast<uint32_t>(row_sums[row]));
    for (int64_t column = 0; column < columns; column += kLanes) {
      int32_t* sum = sums + row * kStripColumns + column;
      store(load<Words>(sum) - row_sum * load<Words>(zeros + column), sum);
    }
  }
}

void requantise(const Sums& sums, const Rounding& rounding, uint8_t* y, int64_t y_stride) {
  for (int64_t first = 0; first < sums.columns; first += kBytes) {
    requantise_columns(sums, first, Rounder(rounding), y, y_stride);
  }
}

void requantise_and_add(const Sums& sums, const Rounding& rounding, const ByteResidual& residual, uint8_t* y,
                        int64_t stride) {
  for (int64_t first = 0; first < sums.columns; first += kBytes)
    add_columns(sums, first, rounding, residual, y, stride);
}

void rescale(const Sums& sums, const float* addend, int64_t addend_stride, float* y, int64_t y_stride) {
  const Sums s = sums;
  for (int64_t row = 0; row < s.rows; ++row) {
    const auto finish = [&](int64_t column, int64_t bytes) {
      Floats value = mul_add(to_floats(load<Words>(s.sums + row * kStripColumns + column)),
                             load<Floats>(s.scales + column), load<Floats>(s.biases + column));
      if (addend) value += as<Floats>(load_first(addend + row * addend_stride + column, bytes));
      store_first(as<Bytes>(value), y + row * y_stride + column, bytes);
    };
    int64_t column = 0;
    for (; column + kLanes <= s.columns; column += kLanes) finish(column, kBytes);
    if (column < s.columns) finish(column, (s.columns - column) * 4);
  }
}

}  // namespace offramp::kernels::OFFRAMP_ISA::integer

#include "kernels/reproducible.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "kernels/matrix.h"
#include "kernels/targets.h"
#include "kernels/vector.h"

namespace offramp::kernels {
namespace {

// The scalar products with fused multiply-adds, as every other set has. They are too slow here to be used always.

float finish_sum(float sum, const float* addend, int64_t at, const Activation& activation) {
  if (addend) sum += addend[at];
  return activation.kind == Activation::Kind::clamp ? std::min(std::max(sum, activation.alpha), activation.beta) : sum;
}

void multiply_fused(const PanelProduct& p) {
  for (int64_t row = 0; row < p.rows; ++row) {
    for (int64_t column = 0; column < p.columns; ++column) {
      float sum = p.bias ? p.bias[column] : 0;
      for (int64_t tap = 0; tap < p.taps; ++tap) {
        const int64_t start = p.a_rows[row] + p.tap_offsets[tap];
        for (int64_t k = 0; k < p.depth; ++k) {
          sum = std::fma(p.a[start + k * p.a_step], p.b[(tap * p.depth + k) * p.columns + column], sum);
        }
      }
      const int64_t addend_row = (p.addend_rows ? p.addend_rows : p.c_rows)[row];
      p.c[p.c_rows[row] + column] = finish_sum(sum, p.addend, addend_row + column, p.activation);
    }
  }
}

float window_sum(const DepthwiseBlock& block, int64_t row, int64_t pixel, int64_t channel) {
  const Slide& down = block.down;
  const Slide& across = block.across;
  float sum = block.bias ? block.bias[channel] : 0;
  for (int64_t tap = 0, taps = down.kernel * across.kernel; tap < taps; ++tap) {
    const int64_t y = row * down.stride + tap % down.kernel * down.dilation - down.margin;
    const int64_t x = pixel * across.stride + tap / down.kernel * across.dilation - across.margin;
    if (y < 0 || y >= down.input || x < 0 || x >= across.input) continue;
    sum = std::fma(block.input[(y * across.input + x) * block.input_pitch + channel],
                   block.weights[channel * taps + tap], sum);
  }
  return sum;
}

void depthwise_fused(const DepthwiseBlock& block) {
  for (int64_t row = block.first_row; row < block.end_row; ++row) {
    for (int64_t pixel = block.first_pixel; pixel < block.end_pixel; ++pixel) {
      const int64_t at = row * block.across.output + pixel;
      for (int64_t channel = 0; channel < block.channels; ++channel) {
        block.output[at * block.output_pitch + channel] = finish_sum(
            window_sum(block, row, pixel, channel), block.addend, at * block.addend_pitch + channel, block.activation);
      }
    }
  }
}

struct Mixture {
  Mixture(const Table& own, const Table& scalar)
      : matrix(own.matrix), vector(scalar.vector), table{own.name, matrix, vector, own.integer} {
    if (&own == &scalar) {
      matrix.multiply = multiply_fused;
      matrix.depthwise = depthwise_fused;
    }
    matrix.folds = false;
    matrix.winograd2 = matrix.winograd4 = matrix.winograd_line = {};
    vector.activate = own.vector.activate;
    vector.dot_columns = own.vector.dot_columns;
    vector.pool = own.vector.pool;
    vector.combine = own.vector.combine;
    vector.transpose = own.vector.transpose;
    vector.interleave_bytes = own.vector.interleave_bytes;
    vector.from_float16 = own.vector.from_float16;
    vector.to_float16 = own.vector.to_float16;
  }

  MatrixKernels matrix;
  VectorKernels vector;
  Table table;
};

}  // namespace

const Table& reproducible(const Table& table) {
  static const std::deque<Mixture>* const mixtures = [] {
    auto* all = new std::deque<Mixture>;  // a static Session may outlive it
    for (const Table& own : supported_tables()) all->emplace_back(own, supported_tables().front());
    for (const Table& own : packing_tables()) all->emplace_back(own, supported_tables().front());
    return all;
  }();
  // Only its integer loops are a table's own.
  const auto integers_of = [](const Mixture& mixture) { return &mixture.table.integer; };
  return std::ranges::find(*mixtures, &table.integer, integers_of)->table;
}

}  // namespace offramp::kernels

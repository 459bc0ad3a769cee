#include "kernels/matrix.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/table.h"
#include "support/tensors.h"

namespace offramp::kernels {
namespace {

using test::close;
using test::GuardedTensor;
using test::random_floats;

const Activation kActivations[] = {{}, {Activation::Kind::clamp, -0.5F, 0.75F}, {Activation::Kind::tanh}};

float activate(const Activation& activation, double x) {
  if (activation.kind == Activation::Kind::clamp) return std::clamp<double>(x, activation.alpha, activation.beta);
  return activation.kind == Activation::Kind::tanh ? std::tanh(x) : x;
}

class MatrixKernelsTest : public testing::TestWithParam<const Table*> {
 protected:
  const MatrixKernels& kernels() const { return GetParam()->matrix; }
};

std::vector<const Table*> all_tables() {
  std::vector<const Table*> tables;
  for (const Table& table : supported_tables()) tables.push_back(&table);
  return tables;
}

INSTANTIATE_TEST_SUITE_P(, MatrixKernelsTest, testing::ValuesIn(all_tables()),
                         [](const auto& info) { return std::string(info.param->name); });

TEST_P(MatrixKernelsTest, MultipliesAtEveryTail) {
  const Ints taps{0, 7};
  for (int64_t rows = 1; rows <= 17; ++rows) {
    for (int64_t columns = 1; columns <= kernels().panel_columns; ++columns) {
      const int64_t variant = rows + columns;
      const int64_t depth = 1 + variant % 5;
      const int64_t width = round_up(columns, kernels().lanes);
      Ints a_rows;
      Ints c_rows;
      for (int64_t r = 0; r < rows; ++r) {
        a_rows.push_back(3 * r);
        c_rows.push_back(r * (columns + 1) + r / 4);  // unevenly spaced, with gaps that must stay as they are
      }
      const GuardedTensor a(random_floats(a_rows.back() + taps.back() + depth, 1));
      const GuardedTensor b(random_floats(2 * depth * width, 2));
      const GuardedTensor bias(random_floats(columns, 3));
      std::vector<float> expected = random_floats(c_rows.back() + columns, 4);
      const GuardedTensor c(expected);
      const PanelProduct product{.rows = rows,
                                 .columns = columns,
                                 .a = a.data(),
                                 .a_rows = a_rows.data(),
                                 .tap_offsets = taps.data(),
                                 .taps = 2,
                                 .depth = depth,
                                 .b = b.data(),
                                 .bias = variant % 2 == 0 ? bias.data() : nullptr,
                                 .addend = variant % 7 < 4 ? c.data() : nullptr,
                                 .activation = kActivations[variant % 3],
                                 .c = c.data(),
                                 .c_rows = c_rows.data()};
      for (int64_t r = 0; r < rows; ++r) {
        for (int64_t n = 0; n < columns; ++n) {
          double sum = (product.bias ? bias.data()[n] : 0) + (product.addend ? expected[c_rows[r] + n] : 0);
          for (int64_t k = 0; k < 2 * depth; ++k) {
            sum += a.data()[a_rows[r] + taps[k / depth] + k % depth] * b.data()[k * width + n];
          }
          expected[c_rows[r] + n] = activate(product.activation, sum);
        }
      }
      kernels().multiply(product);
      ASSERT_TRUE(close(c.floats(), expected)) << rows << " rows, " << columns << " columns";
    }
  }
}

TEST_P(MatrixKernelsTest, ClampsKeepNaN) {
  const int64_t origin = 0;
  const float a = NAN;
  const std::vector<float> b(kernels().lanes, 1);
  float c = 0;
  kernels().multiply({1, 1, &a, &origin, &origin, 1, 1, b.data(), nullptr, nullptr, kActivations[1], &c, &origin});
  EXPECT_TRUE(std::isnan(c));
}

TEST_P(MatrixKernelsTest, MultipliesFoldedPanelsAndSteppedRows) {
  constexpr int64_t kDepth = 128;
  const int64_t origin = 0;
  for (int64_t columns = 1; columns <= 2 * kernels().lanes; ++columns) {
    const int64_t fold = choose_fold(kernels(), columns, 1, kDepth);
    const int64_t step = fold == 1 ? 3 : 1;
    const int64_t width = round_up(columns * fold, kernels().lanes);
    for (int64_t rows = 1; rows <= 9; ++rows) {
      Ints a_rows = iota(rows), c_rows = a_rows, addend_rows = a_rows;
      for (int64_t r = 0; r < rows; ++r) c_rows[r] *= columns, addend_rows[r] *= columns + 2;
      const GuardedTensor a(random_floats(rows + (kDepth - 1) * step, 1));
      const GuardedTensor b(random_floats(kDepth / fold * width, 2));
      const GuardedTensor addend(random_floats(addend_rows.back() + columns, 3));
      std::vector<float> expected(rows * columns);
      const GuardedTensor c(expected);
      kernels().multiply({.rows = rows,
                          .columns = columns,
                          .a = a.data(),
                          .a_rows = a_rows.data(),
                          .tap_offsets = &origin,
                          .taps = 1,
                          .depth = kDepth,
                          .b = b.data(),
                          .addend = addend.data(),
                          .c = c.data(),
                          .c_rows = c_rows.data(),
                          .addend_rows = addend_rows.data(),
                          .a_step = step,
                          .fold = fold});
      for (int64_t i = 0; i < expected.size(); ++i) {
        expected[i] = addend.data()[addend_rows[i / columns] + i % columns];
        for (int64_t k = 0; k < kDepth; ++k) {
          expected[i] += a.data()[i / columns + k * step] * b.data()[k / fold * width + i % columns * fold + k % fold];
        }
      }
      ASSERT_TRUE(close(c.floats(), expected)) << rows << " rows, " << columns << " columns";
    }
  }
}

/// `taps` are [channel][across][down]. What lies between the pixels' channels stays as it is.
void plain_depthwise(const DepthwiseBlock& block, const std::vector<float>& taps, std::vector<float>& output) {
  const int64_t count = block.down.kernel * block.across.kernel;
  for (int64_t i = 0; i < block.down.output * block.across.output * block.channels; ++i) {
    const int64_t channel = i % block.channels;
    const int64_t pixel = i / block.channels;
    if (pixel % block.across.output < block.first_pixel) continue;
    double sum = (block.bias ? block.bias[channel] : 0) +
                 (block.addend ? block.addend[pixel * block.addend_pitch + channel] : 0);
    for (int64_t tap = 0; tap < count; ++tap) {
      const auto place = [](const Slide& axis, int64_t output, int64_t tap) {
        const int64_t at = output * axis.stride + tap * axis.dilation - axis.margin;
        return at < axis.input ? at : -1;
      };
      const int64_t y = place(block.down, pixel / block.across.output, tap % block.down.kernel);
      const int64_t x = place(block.across, pixel % block.across.output, tap / block.down.kernel);
      if (x < 0 || y < 0) continue;
      sum += block.input[(y * block.across.input + x) * block.input_pitch + channel] * taps[channel * count + tap];
    }
    output[pixel * block.output_pitch + channel] = activate(block.activation, sum);
  }
}

TEST_P(MatrixKernelsTest, DepthwiseAtEveryTail) {
  struct Window {
    int64_t size, stride, dilation;
  };
  const int64_t lanes = kernels().lanes;
  for (const Window window : {Window{3, 1, 1}, {3, 2, 1}, {5, 1, 1}, {5, 2, 1}, {7, 1, 1}, {2, 3, 1}, {3, 1, 2}}) {
    for (int64_t turn = 0; turn < 33; ++turn) {
      const int64_t channels = 1 + turn % (2 * lanes + 1);
      const auto slide = [&](int64_t outputs) {
        return Slide{outputs * window.stride, outputs, window.size, window.stride, window.dilation, window.size / 2};
      };
      DepthwiseBlock block{slide(1 + turn % 5), slide(1 + turn % 11), channels};
      const auto image = [&](int64_t pixels, int64_t pitch, uint32_t seed) {
        return random_floats((pixels - 1) * pitch + channels, seed);
      };
      const int64_t count = window.size * window.size;
      const std::vector<float> taps = random_floats(channels * count, 2);
      std::vector<float> packed(round_up(channels, lanes) * count);
      for (int64_t i = 0; i < packed.size(); ++i) {
        const int64_t channel = std::max<int64_t>(std::min(i / lanes / count * lanes, channels - lanes), 0) + i % lanes;
        if (channel < channels) packed[i] = taps[channel * count + i / lanes % count];
      }
      const int64_t pixels = block.down.output * block.across.output;
      std::vector<float> expected = image(pixels, block.output_pitch = channels + turn % 2, 5);
      const GuardedTensor input(
          image(pixels * window.stride * window.stride, block.input_pitch = channels + turn % 3, 1));
      const GuardedTensor zeros(std::vector<float>(block.across.input * block.input_pitch));
      const GuardedTensor weights(packed);
      const GuardedTensor bias(random_floats(channels, 3));
      const GuardedTensor addend(image(pixels, block.addend_pitch = channels + 3, 4));
      const GuardedTensor output(expected);
      block.input = input.data();
      block.zeros = zeros.data();
      block.weights = weights.data();
      block.bias = turn % 2 == 0 ? bias.data() : nullptr;
      block.addend = turn % 4 < 2 ? addend.data() : nullptr;
      block.activation = kActivations[turn / 2 % 3];
      block.output = output.data();
      block.end_row = block.down.output;
      block.first_pixel = block.across.output / 4;
      block.end_pixel = block.across.output;
      kernels().depthwise(block);
      plain_depthwise(block, taps, expected);
      ASSERT_TRUE(close(output.floats(), expected)) << "size " << window.size << ", turn " << turn;
    }
  }
}

/// A kernel that is one at its first tap and zero elsewhere copies its input, and has this value at each 1-D point.
std::vector<float> transformed_impulse(int64_t size) {
  if (size == 2) return {-1, 0.5F, 0.5F, 0};
  const float a = kWinograd4Points[0] * kWinograd4Points[0];
  const float b = kWinograd4Points[1] * kWinograd4Points[1];
  return {1 / (a * b), 0.5F / (a * (a - b)), 0.5F / (a * (a - b)), 0.5F / (b * (b - a)), 0.5F / (b * (b - a)), 0};
}

TEST_P(MatrixKernelsTest, WinogradTransformsAtEveryTail) {
  for (const int64_t size : {2, 4}) {
    const WinogradKernels& transforms = size == 2 ? kernels().winograd2 : kernels().winograd4;
    const std::vector<float> impulse = transformed_impulse(size);
    const int64_t side = size + 2;
    for (int64_t channels = 1; channels <= 2 * kernels().lanes + 1; ++channels) {
      const int64_t stride = round_up(channels, kernels().lanes);
      const GuardedTensor image(random_floats(side * side * channels, 1));
      const GuardedTensor points(std::vector<float>(side * side * stride));
      std::vector<const float*> pixels(side * side);
      const PointStrides strides{0, stride, kernels().lanes};
      for (int64_t i = 0; i < side * side; ++i) pixels[i] = image.data() + i * channels;
      const uint32_t all = (1U << side) - 1;
      transforms.input(
          {1, channels, image.data(), {0, 0, side * channels, channels}, all, all, points.data(), strides});
      for (int64_t i = 0; i < side * side * stride; ++i) {
        points.data()[i] *= impulse[i / stride / side] * impulse[i / stride % side];
      }

      const int64_t rows = size - channels % size;
      const int64_t columns = size - channels / 2 % size;
      const GuardedTensor bias(random_floats(channels, 2));
      std::vector<float> expected = random_floats(rows * columns * channels, 3);
      const GuardedTensor output(expected);
      const Activation& activation = kActivations[channels % 3];
      for (int64_t i = 0; i < expected.size(); ++i) {
        const float* pixel = pixels[i / channels / columns * side + i / channels % columns];
        expected[i] = activate(activation, expected[i] + pixel[i % channels] + bias.data()[i % channels]);
      }
      const TileStrides places{0, 0, columns * channels, channels};
      transforms.output({1, channels, points.data(), strides, size, rows, columns, bias.data(), output.data(), places,
                         activation, output.data(), places});
      ASSERT_TRUE(close(output.floats(), expected)) << "size " << size << ", " << channels << " channels";
    }
  }
}

TEST_P(MatrixKernelsTest, FindsTheMagnitudeAtEveryPlace) {
  const int64_t columns = 2 * kernels().lanes + 1;
  for (int64_t place = 0; place < 2 * columns + 1; ++place) {
    std::vector<float> values(2 * columns + 1, 1);
    values[place] = -3;
    EXPECT_EQ(kernels().magnitude(GuardedTensor(values).data(), columns + 1, 2, columns), place == columns ? 1 : 3);
    values[place] = NAN;
    EXPECT_EQ(std::isnan(kernels().magnitude(GuardedTensor(values).data(), columns + 1, 2, columns)), place != columns);
  }
}

}  // namespace
}  // namespace offramp::kernels

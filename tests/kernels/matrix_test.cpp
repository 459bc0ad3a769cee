#include "kernels/matrix.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/table.h"
#include "support/tensors.h"

namespace offramp::kernels {
namespace {

using test::kInfinity;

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

std::vector<float> plain_depthwise(const DepthwiseRow& row) {
  std::vector<float> output(row.end * row.channels);
  for (int64_t i = 0; i < output.size(); ++i) {
    const int64_t channel = i % row.channels;
    double sum = (row.bias ? row.bias[channel] : 0) + (row.addend ? row.addend[i] : 0);
    for (int64_t tap = 0; tap < row.kernel_rows * row.kernel_width; ++tap) {
      const int64_t x = i / row.channels * row.stride + tap % row.kernel_width * row.dilation - row.margin;
      if (x < 0 || x >= row.input_width) continue;
      sum += row.input[tap / row.kernel_width * row.row_stride + x * row.channels + channel] *
             row.weights[tap * row.channels + channel];
    }
    output[i] = activate(row.activation, sum);
  }
  return output;
}

TEST_P(MatrixKernelsTest, DepthwiseAtEveryTail) {
  struct Window {
    int64_t width, stride, dilation;
  };
  for (const Window window : {Window{3, 1, 1}, {3, 2, 1}, {5, 1, 1}, {5, 2, 1}, {7, 1, 1}, {2, 3, 1}, {3, 1, 2}}) {
    for (int64_t channels = 1; channels <= 2 * kernels().lanes; ++channels) {
      for (int64_t pixels = 1 + channels % 3; pixels <= 27; pixels += 3) {
        const int64_t input_width = pixels * window.stride;
        const GuardedTensor input(random_floats(2 * input_width * channels, 1));
        const GuardedTensor weights(random_floats(2 * window.width * channels, 2));
        const GuardedTensor bias(random_floats(channels, 3));
        const GuardedTensor addend(random_floats(pixels * channels, 4));
        const GuardedTensor output(random_floats(pixels * channels, 5));
        const DepthwiseRow row{.input = input.data(),
                               .weights = weights.data(),
                               .kernel_rows = 2,
                               .row_stride = input_width * channels,
                               .channels = channels,
                               .input_width = input_width,
                               .kernel_width = window.width,
                               .stride = window.stride,
                               .dilation = window.dilation,
                               .margin = window.width / 2,
                               .bias = pixels % 2 == 0 ? bias.data() : nullptr,
                               .addend = pixels % 4 < 2 ? addend.data() : nullptr,
                               .activation = kActivations[pixels / 3 % 3],
                               .output = output.data(),
                               .end = pixels};
        kernels().depthwise(row);
        ASSERT_TRUE(close(output.floats(), plain_depthwise(row)))
            << "width " << window.width << ", " << channels << " channels, " << pixels << " pixels";
      }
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
      for (int64_t i = 0; i < side * side; ++i) pixels[i] = image.data() + i * channels;
      transforms.input({pixels.data(), channels, points.data(), stride});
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
      transforms.output({points.data(), stride, channels, bias.data(), output.data(), activation, output.data(),
                         columns * channels, channels, rows, columns});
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

#include <algorithm>
#include <random>

#include "kernels/matrix.h"
#include "ops/geometry.h"
#include "support/run_op.h"
#include "support/tensors.h"

namespace offramp {
namespace {

using test::kInfinity;

using test::close;
using test::random_tensor;
using test::run_op;

const cpu::Epilogue kResidualRelu{true, {kernels::Activation::Kind::clamp, 0, kInfinity}};

Ints position_of(int64_t index, const Ints& shape) {
  Ints position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis];
  return position;
}

/// Broadcasts, as NumPy does.
int64_t index_of(const Ints& position, const Ints& shape) {
  int64_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    index = index * shape[axis] + (shape[axis] == 1 ? 0 : position[position.size() - shape.size() + axis]);
  }
  return index;
}

/// Checks the op alone against `sums` plus its bias, and then with a residual and an activation.
void check_product(const Op& op, const Tensor& a, const Tensor& b, const Ints& shape, std::vector<double> sums) {
  EXPECT_TRUE(close(run_op(op, {a, b})[0], tensor_from_doubles(DType::float32, shape, sums)));
  const Tensor bias = random_tensor({shape.back()}, 3);
  const Tensor residual = random_tensor(shape, 4);
  for (size_t i = 0; i < sums.size(); ++i) {
    sums[i] = std::max(sums[i] + bias.values<float>()[i % shape.back()] + residual.values<float>()[i], 0.0);
  }
  EXPECT_TRUE(
      close(run_op(op, {a, b, bias, residual}, kResidualRelu)[0], tensor_from_doubles(DType::float32, shape, sums)));
}

Ints output_shape(const Op& op, const Tensor& a, const Tensor& b) {
  const Operand operands[] = {constant_operand(a), constant_operand(b)};
  const Operand* pointers[] = {&operands[0], &operands[1]};
  return *to_static(infer(op, pointers)[0].shape());
}

void check_matmul(const Ints& a_shape, const Ints& b_shape, bool transpose_b = false) {
  SCOPED_TRACE(to_string(a_shape) + " x " + to_string(b_shape));
  const ops::MatMul op{transpose_b};
  const Tensor a = random_tensor(a_shape, 1);
  const Tensor b = random_tensor(b_shape, 2);
  const Ints shape = output_shape(op, a, b);
  const float* left = a.values<float>().data();
  const float* right = b.values<float>().data();
  const int64_t depth = a_shape.back();
  const int64_t columns = shape.back();
  std::vector<double> sums(element_count(shape));
  for (int64_t i = 0; i < sums.size(); i += columns) {
    Ints position = position_of(i, shape);
    const int64_t row = index_of(position, a_shape);
    position[shape.size() - 2] = 0;
    const int64_t matrix = index_of(position, b_shape);
    for (int64_t n = 0; n < columns; ++n) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += left[row + k] * right[matrix + (transpose_b ? n * depth + k : k * columns + n)];
      sums[i + n] = sum;
    }
  }
  check_product(op, a, b, shape, sums);
}

TEST(MatMul, CoversBlocksChunksAndPanels) {
  check_matmul({1, 1}, {1, 1});
  check_matmul({1, 70}, {70, 130});
  check_matmul({301, 5}, {5, 67});
  check_matmul({7, 1100}, {1100, 33});
  check_matmul({13, 40}, {410, 40}, true);
}

TEST(MatMul, BroadcastsBatches) {
  check_matmul({2, 3, 5, 4}, {4, 6});
  check_matmul({5, 4}, {2, 3, 4, 6});
  check_matmul({2, 1, 5, 4}, {3, 7, 4}, true);
  check_matmul({3, 5, 4}, {1, 1, 4, 2});
}

TEST(MatMul, OfNoDepthIsItsBias) { check_matmul({3, 0}, {0, 5}); }

TEST(MatMul, WrapsIntegers) {
  const Tensor a = Tensor::from<int32_t>({1, 2}, {1 << 30, 3});
  const Tensor b = Tensor::from<int32_t>({2, 2}, {4, 1, -2, 5});
  EXPECT_TRUE(close(run_op(ops::MatMul{}, {a, b})[0], Tensor::from<int32_t>({1, 2}, {-6, (1 << 30) + 15})));
  EXPECT_TRUE(close(run_op(ops::MatMul{true}, {a, b})[0], Tensor::from<int32_t>({1, 2}, {3, -2147483647 + 14})));
}

/// Calls `visit(small, large, tap)` for each pixel of the strided side and each pixel of the other that a tap joins it
/// to.
template <class Visit>
void for_each_tap(const Ints& small, const Ints& large, const Ints& filters, const ops::Window& window,
                  const Ints& margins, const Visit& visit) {
  const Ints small_pixels(small.begin(), small.end() - 1);
  const Ints large_pixels(large.begin(), large.end() - 1);
  const Ints kernel(filters.begin() + 2, filters.end());
  for (int64_t tap = 0; tap < element_count(kernel); ++tap) {
    const Ints offset = position_of(tap, kernel);
    for (int64_t pixel = 0; pixel < element_count(small_pixels); ++pixel) {
      Ints position = position_of(pixel, small_pixels);
      bool inside = true;
      for (size_t i = 0; i < kernel.size(); ++i) {
        position[i + 1] = position[i + 1] * window.stride(i) + offset[i] * window.dilation(i) - margins[i];
        inside &= position[i + 1] >= 0 && position[i + 1] < large[i + 1];
      }
      if (inside) visit(pixel, index_of(position, large_pixels), tap);
    }
  }
}

template <class ConvOp>
void check_conv(const ConvOp& op, const Ints& input, const Ints& filters, std::string_view algorithm = "") {
  constexpr bool kTransposed = std::is_same_v<ConvOp, ops::ConvTranspose>;
  SCOPED_TRACE(to_string(input) + " * " + to_string(filters) + attribute_text(op));
  const Tensor x = random_tensor(input, 1);
  const Tensor w = random_tensor(filters, 2);
  EXPECT_TRUE(test::kernel_name(op, {x, w}).starts_with(algorithm)) << test::kernel_name(op, {x, w});
  const Ints output = output_shape(op, x, w);
  const Ints& small = kTransposed ? input : output;
  const Ints& large = kTransposed ? output : input;
  Ints margins(input.size() - 2);
  std::copy_n(op.window.pads.begin(), op.window.pads.size() / 2, margins.begin());
  const int64_t taps = element_count(filters, 2, filters.size());
  const int64_t inner = filters[1];
  const float* data = x.values<float>().data();
  const float* weights = w.values<float>().data();
  std::vector<double> sums(element_count(output));
  double* to = sums.data();
  for_each_tap(small, large, filters, op.window, margins, [&](int64_t small_pixel, int64_t large_pixel, int64_t tap) {
    for (int64_t m = 0; m < filters[0]; ++m) {
      const int64_t at_small = small_pixel * small.back() + m;
      const int64_t at_large = large_pixel * large.back() + m / (filters[0] / op.groups) * inner;
      for (int64_t c = 0; c < inner; ++c) {
        to[kTransposed ? at_large + c : at_small] +=
            data[kTransposed ? at_small : at_large + c] * weights[(m * inner + c) * taps + tap];
      }
    }
  });
  check_product(op, x, w, output, sums);
}

TEST(Conv, ChoosesEachAlgorithm) {
  const ops::Window padded{.pads = {1, 1, 1, 1}};
  check_conv(ops::Conv{}, {1, 9, 7, 20}, {35, 20, 1, 1}, "gemm");
  check_conv(ops::Conv{{.strides = {2, 2}, .pads = {3, 3, 3, 3}}}, {2, 15, 17, 3}, {8, 3, 7, 7}, "gemm");
  check_conv(ops::Conv{padded, 19}, {2, 9, 21, 19}, {19, 1, 3, 3}, "depthwise");
  check_conv(ops::Conv{padded, 601}, {1, 7, 6, 601}, {601, 1, 3, 3}, "depthwise");
  check_conv(ops::Conv{{.pads = {2, 2}}, 17}, {1, 600, 17}, {17, 1, 5}, "depthwise");
  check_conv(ops::Conv{{.dilations = {3, 1}, .pads = {8, 0, 8, 0}}, 4}, {1, 2, 5, 4}, {4, 1, 2, 3}, "depthwise");
  check_conv(ops::Conv{{.strides = {2, 3}, .dilations = {3, 2}, .pads = {4, 0, 1, 0}}, 17}, {2, 41, 1, 17},
             {17, 1, 3, 1}, "depthwise");
  check_conv(ops::Conv{{.strides = {1, 2}, .pads = {0, 1, 0, 0}}, 3}, {1, 5, 1, 3}, {3, 1, 2, 1}, "depthwise");
  check_conv(ops::Conv{{.strides = {2}}}, {1, 90, 1}, {1, 1, 32}, "gemm");
  check_conv(ops::Conv{padded}, {2, 15, 19, 27}, {30, 27, 3, 3}, "winograd 4x4");
  check_conv(ops::Conv{{.pads = {0, 2, 1, 0}}}, {60, 3, 2, 45}, {70, 45, 3, 3}, "winograd 2x2");
}

TEST(Conv, TilesOneAxisOrDilatedSquares) {
  for (int64_t taps = 3; taps <= 7; ++taps) {
    check_conv(ops::Conv{{.dilations = {taps - 2}, .pads = {taps, 2}}}, {1, 130, 63}, {64, 63, taps}, "winograd 1x");
  }
  check_conv(ops::Conv{{.pads = {2, 0, 2, 0}}}, {2, 12, 9, 32}, {32, 32, 5, 1}, "winograd 1x4");
  check_conv(ops::Conv{{.pads = {0, 2, 0, 2}}}, {2, 9, 12, 32}, {32, 32, 1, 5}, "winograd 1x4");
  check_conv(ops::Conv{{.dilations = {2, 3}, .pads = {2, 3, 2, 3}}}, {1, 23, 24, 16}, {16, 16, 3, 3}, "winograd 4x4");
}

TEST(Conv, TransformsWeightsLateForFewTiles) {
  const bool has_registers = kernels::chosen_table().matrix.multiply_late != nullptr;
  check_conv(ops::Conv{{.pads = {1, 1, 1, 1}}}, {1, 7, 7, 75}, {70, 75, 3, 3},
             has_registers ? "winograd 4x4 from taps" : "");
  check_conv(ops::Conv{{.pads = {1, 1, 1, 1}}}, {1, 4, 27, 40}, {50, 40, 3, 3});
}

TEST(Conv, FoldsNarrowOutputs) {
  for (const int64_t columns : {1, 2, 3, 7, 11, 24}) {
    check_conv(ops::Conv{{.pads = {3, 1}}}, {1, 21, 32}, {columns, 32, 9}, "gemm");
    check_conv(ops::Conv{{}, 3}, {1, 9, 8, 24}, {3 * columns, 8, 3, 2}, "gemm");
    check_matmul({11, 1040}, {1040, columns});
  }
}

TEST(Conv, TransposedPhasesTakeTurnsOnALargeResult) {
  check_conv(ops::ConvTranspose{{.strides = {4}, .pads = {1, 2}}}, {1, 3100, 1}, {1, 16, 7});
}

TEST(Conv, CutsADeepWindowIntoChunks) {
  check_conv(ops::Conv{{.dilations = {2}}}, {1, 16, 150}, {5, 150, 7});
  check_conv(ops::Conv{{.strides = {2, 2}}}, {1, 5, 5, 200}, {5, 200, 2, 3});
}

TEST(Conv, OfNoChannelsIsItsBias) { check_conv(ops::Conv{}, {1, 4, 4, 0}, {3, 0, 3, 3}); }

TEST(Conv, MatchesPlainLoopsOnRandomWindows) {
  std::mt19937 random(1);
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  for (int round = 0; round < 45; ++round) {
    const int64_t axes = 1 + round % 3;
    const int64_t groups = between(1, 3);
    Ints input{between(1, 2)};
    Ints filters{groups * between(1, 5), between(1, 4)};
    ops::Window window{.pads = Ints(2 * axes)};
    Ints output_padding;
    for (int64_t i = 0; i < axes; ++i) {
      filters.push_back(between(1, 3));
      window.strides.push_back(between(1, 3));
      window.dilations.push_back(between(1, 2));
      window.pads[i] = between(0, 2);
      window.pads[axes + i] = between(0, 2);
      output_padding.push_back(between(0, window.strides[i] - 1));
      input.push_back(between(5, 9 - axes));
    }
    input.push_back(groups * filters[1]);
    check_conv(ops::Conv{window, groups}, input, filters);
    input.back() = filters[0];
    check_conv(ops::ConvTranspose{window, groups, output_padding}, input, filters);
  }
}

}  // namespace
}  // namespace offramp

#include "kernels/vector.h"

#include <cmath>
#include <functional>

#include "kernels/table.h"
#include "support/tensors.h"

namespace offramp::kernels {
namespace {

using test::kNaN;

using Floats = std::vector<float>;
using test::close;
using test::GuardedTensor;

GuardedTensor random(int64_t count, uint32_t seed = 1) { return GuardedTensor(test::random_floats(count, seed)); }
GuardedTensor unset(int64_t count) { return GuardedTensor(Floats(count, kNaN)); }

Floats tabulate(int64_t rows, int64_t columns, const std::function<double(int64_t, int64_t)>& value) {
  Floats values(rows * columns);
  for (int64_t i = 0; i < rows * columns; ++i) values[i] = static_cast<float>(value(i / columns, i % columns));
  return values;
}

double sum(int64_t count, const std::function<double(int64_t)>& term) {
  double total = 0;
  for (int64_t i = 0; i < count; ++i) total += term(i);
  return total;
}

/// Every tail of the widest vector, alone and after a whole one, and then each way to group several vectors.
void for_each_size(const std::function<void(const VectorKernels&, int64_t)>& check) {
  for (const Table& table : supported_tables()) {
    for (int64_t size = 1; size < 140 && !testing::Test::HasFailure(); size += size < 34 ? 1 : 15) {
      SCOPED_TRACE(std::string(table.name) + ", size " + std::to_string(size));
      check(table.vector, size);
    }
  }
}

double plain(Arithmetic arithmetic, double a, double b) {
  switch (arithmetic) {
    case Arithmetic::add: return a + b;
    case Arithmetic::sub: return a - b;
    case Arithmetic::mul: return a * b;
    case Arithmetic::div: return a / b;
    case Arithmetic::min: return std::min(a, b);
    case Arithmetic::max: return std::max(a, b);
    case Arithmetic::prelu: break;
  }
  return a < 0 ? a * b : a;
}

double plain(Reduction reduction, const float* x, int64_t count, int64_t stride) {
  constexpr std::array kMerges{Arithmetic::add, Arithmetic::mul, Arithmetic::min, Arithmetic::max};
  double result = x[0];
  for (int64_t i = 1; i < count; ++i) result = plain(kMerges[static_cast<int>(reduction)], result, x[i * stride]);
  return result;
}

double plain_softmax(bool log, const float* x, int64_t count, int64_t stride, int64_t index) {
  const double share = std::exp(x[index * stride]) / sum(count, [&](int64_t i) { return std::exp(x[i * stride]); });
  return log ? std::log(share) : share;
}

TEST(VectorKernels, MapsStayWithinTheirTensors) {
  for_each_size([](const VectorKernels& kernels, int64_t size) {
    const GuardedTensor x = random(size), y = unset(size);
    const auto expected = [&](const std::function<double(double)>& function) {
      return tabulate(1, size, [&](int64_t, int64_t i) { return function(x.data()[i]); });
    };
    kernels.activate({Activation::Kind::tanh}, x.data(), y.data(), size);
    EXPECT_TRUE(close(y.floats(), expected([](double v) { return std::tanh(v); })));
    kernels.map(Function::neg, x.data(), y.data(), size);
    EXPECT_TRUE(close(y.floats(), expected(std::negate()), 0));
    for (const float exponent : {2.0F, 3.0F, -2.0F, 0.5F, -0.5F}) {
      kernels.raise(x.data(), exponent, y.data(), size);
      EXPECT_TRUE(close(y.floats(), expected([&](double v) { return std::pow(v, exponent); }))) << exponent;
    }
  });
}

TEST(VectorKernels, Combine) {
  for_each_size([](const VectorKernels& kernels, int64_t size) {
    const GuardedTensor a = random(2 * size), b = random(size, 2), y = unset(2 * size);
    for (int kind = 0; kind <= static_cast<int>(Arithmetic::prelu); ++kind) {
      for (const int repeated : {0, 1, 2}) {
        kernels.combine(Arithmetic(kind), {a.data(), size, repeated == 1}, {b.data(), 0, repeated == 2}, y.data(), size,
                        2, size);
        const Floats expected = tabulate(2, size, [&](int64_t row, int64_t i) {
          return plain(Arithmetic(kind), a.data()[row * size + (repeated == 1 ? 0 : i)],
                       b.data()[repeated == 2 ? 0 : i]);
        });
        EXPECT_TRUE(close(y.floats(), expected, 0)) << kind << ", " << repeated;
      }
    }
  });
}

TEST(VectorKernels, Reduce) {
  for_each_size([](const VectorKernels& kernels, int64_t size) {
    // All above one, so that a lane of zeros would show in the product and the least.
    const GuardedTensor x(tabulate(3, size, [](int64_t row, int64_t i) { return 1.1 + std::sin(row + 3 * i) / 11; }));
    const GuardedTensor y = unset(size), by_row = unset(3);
    for (const Reduction reduction : {Reduction::sum, Reduction::product, Reduction::min, Reduction::max}) {
      kernels.reduce_rows(reduction, x.data(), by_row.data(), 3, size);
      EXPECT_TRUE(close(by_row.floats(), tabulate(3, 1, [&](int64_t row, int64_t) {
                          return plain(reduction, x.data() + row * size, size, 1);
                        })));
      kernels.reduce_columns(reduction, x.data(), size, y.data(), 3, size);
      EXPECT_TRUE(close(
          y.floats(), tabulate(1, size, [&](int64_t, int64_t i) { return plain(reduction, x.data() + i, 3, size); })));
    }
  });
}

TEST(VectorKernels, NaNWinsAnExtremeFromAnyPlace) {
  for_each_size([](const VectorKernels& kernels, int64_t size) {
    for (int64_t place = 0; place < size; ++place) {
      Floats x(size, 1);
      x[place] = kNaN;
      for (const Reduction reduction : {Reduction::min, Reduction::max}) {
        float y = 0;
        kernels.reduce_rows(reduction, x.data(), &y, 1, size);
        EXPECT_TRUE(std::isnan(y)) << place;
      }
    }
  });
}

TEST(VectorKernels, Softmax) {
  for_each_size([](const VectorKernels& kernels, int64_t size) {
    const GuardedTensor x = random(2 * size), y = unset(2 * size);
    for (const bool log : {false, true}) {
      kernels.softmax_rows(log, x.data(), y.data(), 2, size);
      EXPECT_TRUE(close(y.floats(), tabulate(2, size, [&](int64_t row, int64_t i) {
                          return plain_softmax(log, x.data() + row * size, size, 1, i);
                        })));
      kernels.softmax_columns(log, x.data(), y.data(), size, 2, size);
      EXPECT_TRUE(close(y.floats(), tabulate(2, size, [&](int64_t row, int64_t i) {
                          return plain_softmax(log, x.data() + i, 2, size, row);
                        })));
    }
  });
}

TEST(VectorKernels, LayerNorm) {
  for_each_size([](const VectorKernels& kernels, int64_t size) {
    const GuardedTensor x = random(5 * size), scale = random(size, 2), bias = random(size, 3), y = unset(5 * size);
    for (const bool rms : {false, true}) {
      kernels.layer_norm(rms, 0.01F, x.data(), scale.data(), rms ? nullptr : bias.data(), y.data(), 5, size);
      Floats expected;
      for (const float* row = x.data(); row < x.data() + 5 * size; row += size) {
        const double mean = rms ? 0 : sum(size, [&](int64_t i) { return row[i]; }) / size;
        const double spread = std::sqrt(sum(size, [&](int64_t i) { return std::pow(row[i] - mean, 2); }) / size + 0.01);
        for (int64_t i = 0; i < size; ++i) {
          expected.push_back((row[i] - mean) / spread * scale.data()[i] + (rms ? 0 : bias.data()[i]));
        }
      }
      EXPECT_TRUE(close(y.floats(), expected));
    }
  });
}

TEST(VectorKernels, MomentsAndStandardise) {
  for_each_size([](const VectorKernels& kernels, int64_t size) {
    const GuardedTensor x = random(3 * size), means = unset(size), squares = unset(size), y = unset(3 * size);
    const auto at = [&](int64_t row, int64_t i) { return x.data()[row * size + i]; };
    const auto mean = [&](int64_t, int64_t i) { return sum(3, [&](int64_t row) { return at(row, i); }) / 3; };
    const auto square = [&](int64_t, int64_t i) {
      return sum(3, [&](int64_t row) { return std::pow(at(row, i) - mean(0, i), 2); });
    };
    kernels.column_moments(x.data(), means.data(), squares.data(), 3, size);
    EXPECT_TRUE(close(means.floats(), tabulate(1, size, mean)));
    EXPECT_TRUE(close(squares.floats(), tabulate(1, size, square)));
    const GuardedTensor biases = random(size, 2);
    kernels.standardise(x.data(), means.data(), squares.data(), biases.data(), y.data(), 3, size);
    EXPECT_TRUE(close(y.floats(), tabulate(3, size, [&](int64_t row, int64_t i) {
                        return (at(row, i) - mean(0, i)) * square(0, i) + biases.data()[i];
                      })));
  });
}

TEST(VectorKernels, Pool) {
  for_each_size([](const VectorKernels& kernels, int64_t size) {
    const GuardedTensor x = random(6 * size), y = unset(2 * size);
    const std::array<int64_t, 2> rows{0, 3 * size};
    const std::array<Span, 2> spans{{{0, 2, 3}, {size, 2, 2}}};
    for (const bool average : {false, true}) {
      kernels.pool({average, x.data(), rows.data(), 2, 2, spans.data(), 2, size, size}, y.data());
      EXPECT_TRUE(close(y.floats(), tabulate(2, size, [&](int64_t pixel, int64_t i) {
                          const auto at = [&](int64_t shift) { return x.data()[(pixel + shift) * size + i]; };
                          return average ? (at(0) + at(1) + at(3) + at(4)) / (2 * spans[pixel].weight)
                                         : std::max({at(0), at(1), at(3), at(4)});
                        })));
    }
  });
}

TEST(VectorKernels, Blend) {
  for_each_size([](const VectorKernels& kernels, int64_t size) {
    const GuardedTensor x = random(size + 5), y = unset(size);
    const std::array<Tap, 2> taps{{{5, 0.25F}, {0, -2}}};
    kernels.blend(x.data(), taps.data(), 2, y.data(), size);
    EXPECT_TRUE(close(y.floats(),
                      tabulate(1, size, [&](int64_t, int64_t i) { return x.data()[i + 5] / 4 - 2 * x.data()[i]; })));
  });
}

TEST(VectorKernels, Float16) {
  // With ties, subnormals, and the two sides of overflow.
  const Floats edges{1 + 0x1p-11F, 1 + 0x3p-11F, 0x1p-25F, 0x3p-25F, 65519, 65520, -1e30F, kNaN};
  for_each_size([&](const VectorKernels& kernels, int64_t size) {
    if (!kernels.to_float16) return;
    const GuardedTensor x = random(size), halves(Tensor(DType::float16, {size})), y = unset(size);
    std::copy_n(edges.begin(), std::min<int64_t>(size, std::ssize(edges)), x.data());
    const Tensor expected = tensor_from_doubles(DType::float16, {size}, to_doubles(x.tensor()));
    kernels.to_float16(x.data<std::byte>(), halves.data<std::byte>(), size);
    EXPECT_TRUE(close(halves.tensor(), expected, 0));
    kernels.from_float16(halves.data<std::byte>(), y.data<std::byte>(), size);
    EXPECT_TRUE(close(y.tensor(), tensor_from_doubles(DType::float32, {size}, to_doubles(expected)), 0));
  });
}

void check_transpose(const VectorKernels& kernels, int64_t rows, int64_t columns, int64_t gap) {
  const int64_t x_stride = rows + gap;
  const int64_t y_stride = columns + gap;
  const GuardedTensor x = random(columns * x_stride - gap), y = unset(rows * y_stride - gap);
  kernels.transpose(x.data(), x_stride, y.data(), y_stride, rows, columns);
  Floats expected = tabulate(rows, y_stride,
                             [&](int64_t row, int64_t i) { return i < columns ? x.data()[i * x_stride + row] : kNaN; });
  expected.resize(rows * y_stride - gap);
  EXPECT_TRUE(close(y.floats(), expected, 0)) << rows << " by " << columns << ", gap " << gap;
}

TEST(VectorKernels, Transpose) {
  for_each_size([](const VectorKernels& kernels, int64_t size) {
    for (const int64_t other : {1, 2, 3, 5, 19}) {
      for (const int64_t gap : {0, 1}) {
        check_transpose(kernels, size, other, gap);
        check_transpose(kernels, other, size, gap);
      }
    }
  });
}

TEST(VectorKernels, DotsRowsAndColumns) {
  for_each_size([](const VectorKernels& kernels, int64_t size) {
    const int64_t stride = size + 2;
    const GuardedTensor x = random(2 * stride + size);
    const GuardedTensor along = random(size, 2);
    const GuardedTensor down = random(3, 3);
    const GuardedTensor rows = unset(3);
    const GuardedTensor columns = unset(size);
    kernels.dot_rows(x.data(), stride, along.data(), rows.data(), 3, size);
    kernels.dot_columns(x.data(), stride, down.data(), columns.data(), 3, size);
    const auto of_row = [&](int64_t row, int64_t) {
      return sum(size, [&](int64_t i) { return x.data()[row * stride + i] * along.data()[i]; });
    };
    const auto of_column = [&](int64_t, int64_t column) {
      return sum(3, [&](int64_t i) { return x.data()[i * stride + column] * down.data()[i]; });
    };
    EXPECT_TRUE(close(rows.floats(), tabulate(3, 1, of_row)));
    EXPECT_TRUE(close(columns.floats(), tabulate(1, size, of_column)));
  });
}

}  // namespace
}  // namespace offramp::kernels

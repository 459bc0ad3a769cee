#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "kernels/table.h"
#include "kernels/vector.h"
#include "support/tensors.h"

namespace offramp::kernels {
namespace {

using test::kNaN;

using test::kInfinity;

using Floats = std::vector<float>;
using Kind = Activation::Kind;
using Exact = double (*)(double);

/// Floats of every size and both signs, and many more where the functions bend.
Floats finite_samples() {
  Floats samples{0, FLT_MIN, FLT_MAX, 88.72F, 88.73F, 103.9F, 104.1F, 0.5F, 0.49999997F, 1.5F, 2.5F, 8388609.0F};
  for (uint32_t bits = 1; bits < 0x7f800000; bits += 1000003) samples.push_back(std::bit_cast<float>(bits));
  for (int i = 0; i < 3000; ++i) samples.push_back(static_cast<float>(i) * 0.00401F);
  for (size_t i = samples.size(); i-- > 0;) samples.push_back(-samples[i]);
  return samples;
}

Floats mapped(const Table& table, const Activation& activation, Floats x) {
  table.vector.activate(activation, x.data(), x.data(), std::ssize(x));
  return x;
}

Floats mapped(const Table& table, Function function, Floats x) {
  table.vector.map(function, x.data(), x.data(), std::ssize(x));
  return x;
}

/// Errors are in epsilons of the exact result or, where that is larger, of `least(x)`.
template <class Which>
void expect_accurate(
    const Which& which, Exact exact, double epsilons, Exact least = [](double) -> double { return FLT_MIN; }) {
  const Floats x = finite_samples();
  for (const Table& table : supported_tables()) {
    const Floats y = mapped(table, which, x);
    for (size_t i = 0; i < x.size(); ++i) {
      const double expected = exact(x[i]);
      if (y[i] == static_cast<float>(expected) || (std::isnan(y[i]) && std::isnan(expected))) continue;
      const double error = std::abs(y[i] - expected) / std::max(std::abs(expected), least(x[i])) / FLT_EPSILON;
      ASSERT_LE(error, epsilons) << table.name << " gives " << y[i] << " at " << x[i] << "; expected " << expected;
    }
  }
}

template <class Which>
void expect_limits(const Which& which, float low, float high) {
  for (const Table& table : supported_tables()) {
    const Floats y = mapped(table, which, {-kInfinity, kInfinity, kNaN, -kNaN});
    EXPECT_TRUE(test::close(y, Floats{low, high, kNaN, kNaN}, 0)) << table.name;
  }
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double size_of(double x) { return std::max<double>(std::abs(x), FLT_MIN); }
/// A sigmoid that would be subnormal may be zero.
double near_underflow(double) { return 1e-29; }

TEST(Math, ActivationsGiveTheSameBitsOnEveryInstructionSet) {
  const Floats x = finite_samples();
  for (int kind = 0; kind <= static_cast<int>(Kind::erf); ++kind) {
    const Activation activation{static_cast<Kind>(kind), 0.3F, 0.7F};
    const Floats expected = mapped(supported_tables().front(), activation, x);
    for (const Table& table : supported_tables()) {
      EXPECT_TRUE(mapped(table, activation, x) == expected) << table.name << ", kind " << kind;
    }
  }
}

TEST(Math, Exp) {
  expect_accurate(Activation{Kind::exp}, std::exp, 2);
  expect_limits(Activation{Kind::exp}, 0, kInfinity);
}

TEST(Math, Log) {
  expect_accurate(Function::log, std::log, 3);
  expect_limits(Function::log, kNaN, kInfinity);
}

TEST(Math, SineAndCosine) {
  expect_accurate(Function::sin, std::sin, 2);
  expect_accurate(Function::cos, std::cos, 2);
  for (const Function function : {Function::sin, Function::cos}) expect_limits(function, kNaN, kNaN);
}

TEST(Math, Erf) {
  expect_accurate(Activation{Kind::erf}, std::erf, 4);
  expect_limits(Activation{Kind::erf}, -1, 1);
}

TEST(Math, Tanh) {
  expect_accurate(Activation{Kind::tanh}, std::tanh, 4);
  expect_limits(Activation{Kind::tanh}, -1, 1);
}

TEST(Math, Sigmoid) {
  expect_accurate(Activation{Kind::sigmoid}, sigmoid, 4, near_underflow);
  expect_limits(Activation{Kind::sigmoid}, 0, 1);
}

TEST(Math, Silu) {
  const Exact silu = [](double x) { return x * sigmoid(x); };
  expect_accurate(Activation{Kind::silu}, silu, 4, near_underflow);
  expect_limits(Activation{Kind::silu}, 0, kInfinity);
}

TEST(Math, Gelu) {
  const Exact gelu = [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; };
  expect_accurate(Activation{Kind::gelu}, gelu, 3, size_of);
  expect_limits(Activation{Kind::gelu}, 0, kInfinity);
}

TEST(Math, GeluTanh) {
  const Exact gelu = [](double x) { return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x)); };
  expect_accurate(Activation{Kind::gelu_tanh}, gelu, 3, size_of);
  expect_limits(Activation{Kind::gelu_tanh}, 0, kInfinity);
}

TEST(Math, GatesCloseFullyForHugeNegatives) {
  for (const Table& table : supported_tables()) {
    for (const Kind kind : {Kind::silu, Kind::gelu, Kind::gelu_tanh}) {
      EXPECT_EQ(mapped(table, Activation{kind}, {-200, -1e10F, -FLT_MAX}), Floats(3, 0)) << table.name;
    }
  }
}

TEST(Math, Softplus) {
  const Exact softplus = [](double x) { return x > 100 ? x : std::log1p(std::exp(x)); };
  expect_accurate(Function::softplus, softplus, 4);
  expect_limits(Function::softplus, 0, kInfinity);
}

TEST(Math, ExactFunctions) {
  expect_accurate(Function::abs, std::fabs, 0);
  expect_accurate(Function::ceil, std::ceil, 0);
  expect_accurate(Function::floor, std::floor, 0);
  expect_accurate(Function::round, std::nearbyint, 0);
  expect_accurate(Function::sqrt, std::sqrt, 0);
  for (const Function function : {Function::ceil, Function::floor, Function::round}) {
    expect_limits(function, -kInfinity, kInfinity);
  }
  expect_limits(Function::neg, kInfinity, -kInfinity);
  expect_limits(Function::reciprocal, 0, 0);
}

TEST(Math, PiecewiseActivationsKeepNaN) {
  expect_limits(Activation{Kind::clamp, -1, 6}, -1, 6);
  expect_limits(Activation{Kind::leaky_relu, 0.5F}, -kInfinity, kInfinity);
  expect_limits(Activation{Kind::elu, 2}, -2, kInfinity);
  expect_limits(Activation{Kind::hard_sigmoid, 0.2F, 0.5F}, 0, 1);
}

TEST(Math, SoftmaxWeightsAreAccurateAndNeverSubnormal) {
  for (const Table& table : supported_tables()) {
    Floats x{0, -20, -50, -87.3F, -87.4F, -100, -1e30F, -kInfinity};
    Floats y(x.size());
    table.vector.softmax_rows(false, x.data(), y.data(), 1, std::ssize(x));
    for (size_t i = 0; i < x.size(); ++i) {
      const double expected = std::exp(double{x[i]}) < FLT_MIN ? 0 : std::exp(double{x[i]});
      EXPECT_NEAR(y[i], expected, expected * 4 * FLT_EPSILON) << table.name << " at " << x[i];
    }
  }
}

TEST(Math, TailsHaveTheBitsOfBodies) {
  const Floats x = test::random_floats(48, 1);
  const auto check = [&](const Table& table, const auto& which) {
    const Floats whole = mapped(table, which, x);
    for (int count = 0; count < 48; ++count) {
      const Floats part = mapped(table, which, Floats(x.begin(), x.begin() + count));
      ASSERT_TRUE(test::close(part, std::span(whole).first(count), 0)) << table.name << ", " << count;
    }
  };
  for (const Table& table : supported_tables()) {
    for (int kind = 0; kind <= static_cast<int>(Kind::erf); ++kind) check(table, Activation{Kind(kind), 0.25F, 0.5F});
    for (int function = 0; function <= static_cast<int>(Function::softplus); ++function)
      check(table, Function(function));
  }
}

}  // namespace
}  // namespace offramp::kernels

#include <algorithm>

#include "cpu/evaluate.h"
#include "cpu/prepare.h"
#include "support/plain.h"
#include "support/run_op.h"

namespace offramp::test {
namespace {

using RandomKind = ops::Random::Kind;
using Doubles = std::vector<double>;

/// Plans and runs anew, as a Session does for a new shape.
Doubles draw(const ops::Random& op, cpu::Memo& memo) {
  const cpu::Slot shape{true, DType::int64, {1}, int_list({8})};
  const cpu::Signature signature{{shape}, {{true, DType::float32, {8}}}, kernels::chosen_table(), 1, memo};
  return to_doubles(cpu::run_once(cpu::prepare(op, signature), signature)[0]);
}

/// Kolmogorov and Smirnov's statistic, scaled so that a true sample is above 2 less than once in a thousand.
double distance_from(Doubles sample, double (*share_below)(double)) {
  std::ranges::sort(sample);
  const auto count = static_cast<double>(sample.size());
  double distance = 0;
  for (int i = 0; i < sample.size(); ++i) distance = std::max(distance, std::abs(share_below(sample[i]) - i / count));
  return distance * std::sqrt(count);
}

TEST(Range, CountsUpOrDown) {
  const auto range = [](DType dtype, double start, double limit, double step) {
    const auto scalar = [&](double value) { return tensor_from_doubles(dtype, {}, {value}); };
    return to_doubles(run_op(ops::Range{}, {scalar(start), scalar(limit), scalar(step)})[0]);
  };
  EXPECT_EQ(range(DType::float32, 1, 2, 0.375), Doubles({1, 1.375, 1.75}));
  EXPECT_EQ(range(DType::int64, 5, -2, -3), Doubles({5, 2, -1}));
  EXPECT_EQ(range(DType::int32, -2e9, 2.1e9, 2e9), Doubles({-2e9, 0, 2e9}));
  EXPECT_EQ(range(DType::float64, 1, 1, 1), Doubles());
}

TEST(Random, FollowsItsDistribution) {
  const Doubles uniform = to_doubles(run_op(ops::Random{RandomKind::uniform, true, 1}, {int_list({10001})})[0]);
  EXPECT_GE(std::ranges::min(uniform), 0);
  EXPECT_LT(std::ranges::max(uniform), 1);
  EXPECT_LT(distance_from(uniform, [](double x) { return x; }), 2);
  const Doubles normal = to_doubles(run_op(ops::Random{RandomKind::normal, true, 1}, {int_list({10001})})[0]);
  EXPECT_LT(distance_from(normal, [](double x) { return std::erfc(-x / std::sqrt(2)) / 2; }), 2);
  double correlation = 0;
  for (size_t i = 1; i < normal.size(); ++i) correlation += normal[i - 1] * normal[i] / 10000;
  EXPECT_NEAR(correlation, 0, 0.04);
}

TEST(Random, ASeedFixesTheSequenceOfRuns) {
  const ops::Random op{RandomKind::normal, true, 7};
  cpu::Memo first, second, third;
  const Doubles start = draw(op, first);
  const Doubles next = draw(op, first);
  EXPECT_NE(start, next);
  EXPECT_EQ(draw(op, second), start);
  EXPECT_EQ(draw(op, second), next);
  EXPECT_NE(draw({RandomKind::normal, true, 8}, third), start);
}

TEST(Random, WithoutASeedStepsDiffer) {
  cpu::Memo first, second;
  EXPECT_NE(draw({}, first), draw({}, second));
}

}  // namespace
}  // namespace offramp::test

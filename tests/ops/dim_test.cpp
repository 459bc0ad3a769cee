#include "ops/dim.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include <gtest/gtest.h>

#include "ops/geometry.h"
#include "support/errors.h"

namespace offramp {

void PrintTo(const Dim& dim, std::ostream* stream) { *stream << to_string(dim); }

namespace {

const Dim n = Dim::symbol("n");
const Dim m = Dim::symbol("m");

Dim at(const Dim& dim, int64_t n_value, int64_t m_value = 0) {
  return dim.substitute([&](const std::string& name) { return Dim(name == "n" ? n_value : m_value); });
}

TEST(Dim, HasANormalForm) {
  EXPECT_EQ((n + 1) * (n - 1), n * n - 1);
  EXPECT_EQ(n * m - m * n, 0);
  EXPECT_EQ(floor_div(n * 6 + 7, 3), n * 2 + 2);
  EXPECT_EQ(floor_div(floor_div(n + 1, 2) + 1, 2), floor_div(n + 3, 4));
  EXPECT_EQ(min(n, n + m), n);
  EXPECT_EQ(max(n, m), max(m, n));
  EXPECT_NE(min(n, m), max(n, m));
  EXPECT_EQ(to_string(n * 2 - m * n + floor_div(m + 1, 2) - 3), "div(m+1,2)-m*n+2*n-3");
}

TEST(Dim, DividesExactlyOrNotAtAll) {
  EXPECT_EQ(exact_div(n * m * 12, m * 3), n * 4);
  EXPECT_EQ(exact_div((n - 2) * (m - 2) * 3, n - 2), m * 3 - 6);
  EXPECT_EQ(exact_div(n * 3, 2), std::nullopt);
  EXPECT_EQ(exact_div(n, m), std::nullopt);
  EXPECT_EQ(exact_div(n, 0), std::nullopt);
}

TEST(Dim, Broadcasts) {
  EXPECT_EQ(broadcast(1, n), n);
  EXPECT_EQ(broadcast(n, 4), 4);
  EXPECT_EQ(broadcast(broadcast(n, m), n), broadcast(m, n));
  EXPECT_EQ(broadcast(min(n, 512), n), n);
  EXPECT_NE(broadcast(min(n, 512), m), m);
  EXPECT_NE(broadcast(min(n, m), n), n);
  EXPECT_TRUE(broadcast(2, 3).is_unknown());
}

TEST(Dim, BecomesUnknownRatherThanWrongOrHuge) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  EXPECT_TRUE((Dim(kMost) + 1).is_unknown());
  EXPECT_TRUE((n * kMost * 2).is_unknown());
  EXPECT_TRUE(floor_div(-kMost - 1, -1).is_unknown());
  EXPECT_TRUE(floor_div(n, 0).is_unknown());
  EXPECT_TRUE((Dim::unknown() * 0).is_unknown());
  EXPECT_NE(Dim::unknown(), Dim::unknown());
  Dim huge = n + m;
  for (int i = 0; i < 40; ++i) huge = huge * max(huge, m * 3);
  EXPECT_TRUE(huge.is_unknown());
}

struct Sample {
  Dim dim;
  /// None where the expression has no value.
  std::optional<int64_t> value;
};

Sample random_expression(std::mt19937& random, int depth, int64_t n_value, int64_t m_value) {
  if (depth == 0 || random() % 5 == 0) {
    const int64_t number = static_cast<int64_t>(random() % 9) - 2;
    return std::array{Sample{n, n_value}, Sample{m, m_value}, Sample{number, number}}[random() % 3];
  }
  Sample a = random_expression(random, depth - 1, n_value, m_value);
  const Sample b = random_expression(random, depth - 1, n_value, m_value);
  if (!a.value || !b.value) return {};
  const int64_t x = *a.value;
  const int64_t y = *b.value;
  switch (random() % 7) {
    case 0: return {a.dim + b.dim, x + y};
    case 1: return {a.dim - b.dim, x - y};
    case 2: return {a.dim * b.dim, x * y};
    case 3: return {min(a.dim, b.dim), std::min(x, y)};
    case 4: return {max(a.dim, b.dim), std::max(x, y)};
    case 5:
      if (x < 0 || y < 0 || (x != y && x != 1 && y != 1)) return a;
      return {broadcast(a.dim, b.dim), x == 1 ? y : x};
    default:
      if (y == 0) return {};
      return {floor_div(a.dim, b.dim),
              static_cast<int64_t>(std::floor(static_cast<double>(x) / static_cast<double>(y)))};
  }
}

TEST(Dim, AgreesWithIntegerArithmetic) {
  std::mt19937 random(1);
  int checked = 0;
  for (int round = 0; round < 4000; ++round) {
    const int64_t n_value = round % 7;
    const int64_t m_value = round / 7 % 9;
    const Sample sample = random_expression(random, 3, n_value, m_value);
    if (!sample.value || sample.dim.is_unknown()) continue;
    ++checked;
    ASSERT_EQ(at(sample.dim, n_value, m_value), *sample.value)
        << to_string(sample.dim) << " at " << n_value << ", " << m_value;
    ASSERT_TRUE(!sample.dim.is_non_negative() || *sample.value >= 0) << to_string(sample.dim);
  }
  EXPECT_GT(checked, 3000);
}

TEST(Dim, RefusesAVeryLongName) {
  EXPECT_EQ(Dim::symbol(std::string(4096, 'n')).symbol_name(), std::string(4096, 'n'));
  EXPECT_TRUE(test::fails_with(ErrorCode::limit, "the most is 4096", [] { Dim::symbol(std::string(4097, 'n')); }));
}

TEST(SliceRange, CountsAsALoopDoesForFixedAndSymbolicSizes) {
  for (const int64_t step : {-2, -1, 1, 3}) {
    for (int64_t start = -4; start <= 4; ++start) {
      for (int64_t end = -5; end <= 4; ++end) {
        const Dim symbolic = ops::slice_range(n, start, end, step).count;
        for (int64_t size = 0; size <= 4; ++size) {
          const auto wrapped = [&](int64_t bound) { return bound < 0 ? bound + size : bound; };
          const int64_t high = step > 0 ? size : size - 1;
          const int64_t first = std::min(std::max<int64_t>(wrapped(start), 0), high);
          const int64_t last = std::min(std::max<int64_t>(wrapped(end), step > 0 ? 0 : -1), high);
          int64_t count = 0;
          for (int64_t i = first; step > 0 ? i < last : i > last; i += step) ++count;
          ASSERT_EQ(ops::slice_range(size, start, end, step).count, count);
          ASSERT_EQ(at(symbolic, size), count) << start << ":" << end << ":" << step << " of " << size;
        }
      }
    }
  }
}

}  // namespace
}  // namespace offramp

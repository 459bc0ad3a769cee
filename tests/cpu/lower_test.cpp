#include "cpu/lower.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace offramp::cpu {
namespace {

/// Each lowered step, as the sources that it covers.
std::string fused(const std::string& nodes) {
  const std::string inputs = "input x: float32[n,4]\ninput r: float32[n,4]\nconst w: float32[4,4] = [1]\n";
  std::vector<std::string> steps;
  for (const LoweredStep& step : lower(freeze(parse_graph(inputs + nodes)), kernels::chosen_table()))
    steps.push_back(join(step.sources, "+"));
  return join(steps, " ");
}

TEST(Lower, FusesAResidualAndThenAnActivation) {
  EXPECT_EQ(fused("a = matmul(x, w) from M\nb = add(r, a) from A\nc = gelu(b) from G\noutput c"), "M+A+G");
}

TEST(Lower, WaitsForALaterResidual) {
  EXPECT_EQ(fused("a = matmul(x, w) from M\ns = sin(r) from S\nb = add(a, s) from A\noutput b"), "S M+A");
}

TEST(Lower, GivesTheSumToTheLaterProduct) {
  EXPECT_EQ(fused("a = matmul(x, w) from M\nb = matmul(r, w) from N\nc = add(a, b) from A\noutput c"), "M N+A");
}

TEST(Lower, AddsNothingAfterAnActivation) {
  EXPECT_EQ(fused("a = matmul(x, w) from M\nb = relu(a) from R\nc = add(b, r) from A\noutput c"), "M+R A");
  EXPECT_EQ(fused("a = matmul(x, w) from M\nb = relu(a) from R\nc = tanh(b) from T\noutput c"), "M+R T");
}

TEST(Lower, TakesOneResidual) {
  EXPECT_EQ(fused("a = matmul(x, w) from M\nb = add(a, r) from A\nc = add(b, x) from B\noutput c"), "M+A B");
}

TEST(Lower, KeepsAResultThatIsNeededAsItIs) {
  EXPECT_EQ(fused("a = matmul(x, w) from M\nb = relu(a) from R\noutput a\noutput b"), "M R");
  EXPECT_EQ(fused("a = matmul(x, w) from M\nb = add(a, a) from A\noutput b"), "M A");
}

TEST(Lower, LeavesASumThatMayBroadcast) {
  EXPECT_EQ(fused("input s: float32[m,4]\na = matmul(x, w) from M\nb = add(a, s) from A\noutput b"), "M A");
}

TEST(Lower, GivesAnAttentionTheStepsOfALargeMask) {
  const auto masked = [](const std::string& length, const std::string& keys) {
    return fused("input q: float32[1," + length + ",1,4]\ninput i: int64[1,1," + length + ",1]\ninput j: int64[" +
                 keys + "]\nm = less_equal(j, i) from L\ny = attention(q, q, q, _, m) from A\noutput y");
  };
  EXPECT_EQ(masked("t", "t"), "A+L");
  EXPECT_EQ(masked("1000", "1000"), "A+L");
  EXPECT_EQ(masked("100", "100"), "L A");
  EXPECT_EQ(masked("t", "t,t"), "L A");
}

TEST(Lower, CutsAVeryLongChain) {
  std::string nodes = "v0 = sin(x) from S\n";
  for (int i = 0; i < 40; ++i) nodes += "v" + std::to_string(i + 1) + " = cos(v" + std::to_string(i) + ") from C\n";
  EXPECT_EQ(fused(nodes + "output v40"), "S+C C");
}

TEST(Lower, LeavesIntegerProducts) {
  EXPECT_EQ(fused("input i: int32[2,2]\na = matmul(i, i) from M\nb = relu(a) from R\noutput b"), "M R");
}

}  // namespace
}  // namespace offramp::cpu

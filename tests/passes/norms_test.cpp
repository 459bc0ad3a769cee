#include "passes/passes.h"
#include "support/rewrites.h"

namespace offramp::passes {
namespace {

using namespace test;

void fuse(Graph& graph) {
  fuse_norms(graph);
  fold_affine(graph);
}

const std::string kInputs = R"(
  input x: float32[n,4,4]
  input other: float32[n,4,4]
  const scale: float32[4] = random
  const bias: float32[4] = random
)";

const std::string kDeviation = kInputs + R"(
  mean = reduce_mean(x, [-1])
  centred = sub(x, mean)
  squares = pow(centred, 2.0)
  variance = reduce_mean(squares, [2])
  padded = add(variance, 0.125)
  deviation = sqrt(padded)
)";

const std::string kLayerNorm = kDeviation + R"(
  normal = div(centred, deviation)
  scaled = mul(scale, normal)
  y = add(scaled, bias)
  output y)";

const std::string kFused = "y = layer_norm(x, scale, bias) axis=2 epsilon=0.125\n output y";

TEST(FuseNorms, RecognisesPyTorchsLayerNorm) {
  EXPECT_TRUE(rewrites(fuse, kLayerNorm, kFused));
  EXPECT_TRUE(rewrites(fuse, with(kLayerNorm, "pow(centred, 2.0)", "mul(centred, centred)"), kFused));
  EXPECT_TRUE(rewrites(
      fuse,
      with(with(kLayerNorm, "sqrt(padded)", "pow(padded, -0.5)"), "div(centred, deviation)", "mul(deviation, centred)"),
      kFused));
  EXPECT_TRUE(rewrites(
      fuse, with(kLayerNorm, "normal = div(centred, deviation)", "r = div(1.0, deviation)\n normal = mul(centred, r)"),
      kFused));
}

TEST(FuseNorms, RecognisesTensorFlowsLayerNorm) {
  const std::string text = kDeviation + R"(
    inverse = reciprocal(deviation)
    factor = mul(inverse, scale)
    scaled = mul(x, factor)
    scaled_mean = mul(mean, factor)
    shift = sub(bias, scaled_mean)
    y = add(scaled, shift)
    output y)";
  EXPECT_TRUE(rewrites(fuse, text, kFused));
  EXPECT_TRUE(leaves_alone(fuse, with(text, "mul(x, factor)", "mul(other, factor)")));
  EXPECT_TRUE(leaves_alone(fuse, with(text, "mul(mean, factor)", "mul(variance, factor)")));
  EXPECT_TRUE(leaves_alone(fuse, with(text, "sub(bias, scaled_mean)", "sub(scaled_mean, bias)")));
}

TEST(FuseNorms, RecognisesJaxsLayerNorm) {
  const std::string text = R"(
    input x: float32[4,4]
    sum = reduce_sum(x, [1])
    flat_sum = reshape(sum, [4])
    mean = mul(flat_sum, 0.25)
    squares = mul(x, x)
    square_sum = reduce_sum(squares, [1])
    flat_square_sum = reshape(square_sum, [4])
    square_mean = div(flat_square_sum, 4.0)
    mean_square = mul(mean, mean)
    difference = sub(square_mean, mean_square)
    variance = relu(difference)
    column = reshape(variance, [4,1])
    padded = add(column, 0.125)
    deviation = sqrt(padded)
    centre = reshape(mean, [4,1])
    centred = sub(x, centre)
    y = div(centred, deviation)
    output y)";
  EXPECT_TRUE(rewrites(fuse, text, "y = layer_norm(x) axis=1 epsilon=0.125\n output y"));
  EXPECT_TRUE(leaves_alone(fuse, with(text, "4.0", "3.0")));
  EXPECT_TRUE(leaves_alone(fuse, with(text, "variance, [4,1]", "variance, [1,4]")));
  EXPECT_TRUE(leaves_alone(fuse, with(text, "mean, [4,1]", "mean, [1,4]")));
}

TEST(FuseNorms, RecognisesRmsNorm) {
  const std::string text = kInputs + R"(
    squares = pow(x, 2.0)
    mean = reduce_mean(squares, [-1])
    padded = add(0.125, mean)
    root = sqrt(padded)
    inverse = reciprocal(root)
    normal = mul(x, inverse)
    y = mul(scale, normal)
    output y)";
  EXPECT_TRUE(rewrites(fuse, text, "y = layer_norm(x, scale) axis=2 epsilon=0.125 rms=true\n output y"));
  EXPECT_TRUE(leaves_alone(fuse, with(text, "mul(x, inverse)", "mul(other, inverse)")));
  EXPECT_TRUE(leaves_alone(fuse, with(text, "mul(x, inverse)", "div(x, inverse)")));
}

TEST(FuseNorms, ChoosesTheOpByTheAxes) {
  const std::string text = kDeviation + "y = div(centred, deviation)\n output y";
  const auto over = [&](const std::string& axes) { return with(with(text, "[-1]", axes), "[2]", axes); };
  EXPECT_TRUE(rewrites(fuse, over("[2,1]"), "y = layer_norm(x) axis=1 epsilon=0.125\n output y"));
  EXPECT_TRUE(rewrites(fuse, over("[1]"), "y = group_norm(x) groups=4 epsilon=0.125\n output y"));
  EXPECT_TRUE(rewrites(fuse, over("[0]"), R"(
    t = transpose(x) order=[1,2,0]
    normal = layer_norm(t) axis=2 epsilon=0.125
    y = transpose(normal) order=[2,0,1]
    output y)"));
}

TEST(FuseNorms, TakesAnotherCentreForAnRmsNormOfTheDifference) {
  EXPECT_TRUE(rewrites(fuse, with(kLayerNorm, "[-1]", "[1]"), R"(
    mean = reduce_mean(x, [1])
    centred = sub(x, mean)
    y = layer_norm(centred, scale, bias) axis=2 epsilon=0.125 rms=true
    output y)"));
}

TEST(FuseNorms, LeavesNearMisses) {
  EXPECT_TRUE(leaves_alone(fuse, with(kLayerNorm, "2.0", "4.0")));
  EXPECT_TRUE(leaves_alone(fuse, with(kLayerNorm, "reduce_mean(squares", "reduce_sum(squares")));
  EXPECT_TRUE(leaves_alone(fuse, with(kLayerNorm, "div(centred, deviation)", "div(x, deviation)")));
  EXPECT_TRUE(leaves_alone(fuse, with(kLayerNorm, "sqrt(padded)", "abs(padded)")));
  EXPECT_TRUE(leaves_alone(fuse, with(kLayerNorm, "variance, 0.125", "variance, bias")));
  EXPECT_TRUE(leaves_alone(
      fuse, with(with(kLayerNorm, "add(variance, 0.125)", "sqrt(variance)"), "sqrt(padded)", "add(padded, 0.125)")));
  EXPECT_TRUE(leaves_alone(fuse, kLayerNorm + "\n output deviation"));
  EXPECT_TRUE(leaves_alone(fuse, kLayerNorm + "\n output variance"));
}

TEST(FuseGroupNorm, RecognisesRowsOfGroups) {
  const std::string text = R"(
    input x: float32[2,6,4,3]
    groups = reshape(x, [0,3,-1]) copy_zeros=true
    normal = layer_norm(groups) axis=2 epsilon=0.125
    y = reshape(normal, [2,6,4,3])
    output y)";
  EXPECT_TRUE(rewrites(fuse_group_norm, text, R"(
    last = transpose(x) order=[0,2,3,1]
    normal = group_norm(last) groups=3 epsilon=0.125
    y = transpose(normal) order=[0,3,1,2]
    output y)"));
  EXPECT_TRUE(leaves_alone(fuse_group_norm, with(text, "[0,3,-1]", "[0,4,-1]")));
  EXPECT_TRUE(leaves_alone(fuse_group_norm, with(text, "[0,3,-1]", "[0,6,-1]")));
  EXPECT_TRUE(leaves_alone(fuse_group_norm, with(text, "[0,3,-1]", "[4,3,-1]")));
  EXPECT_TRUE(leaves_alone(fuse_group_norm, with(text, "axis=2", "axis=2 rms=true")));
  EXPECT_TRUE(leaves_alone(fuse_group_norm, with(text, "normal, [2,6,4,3]", "normal, [2,6,12]")));
}

TEST(FuseGroupNorm, RecognisesAConvolutionsChannels) {
  const std::string text = R"(
    input x: float32[2,6,4]
    input w: float32[3,4,1]
    last = conv(x, w)
    first = transpose(last) order=[0,2,1]
    y = layer_norm(first) axis=2 epsilon=0.125
    output y)";
  EXPECT_TRUE(rewrites(fuse_group_norm, text, R"(
    last = conv(x, w)
    first = transpose(last) order=[0,2,1]
    again = transpose(first) order=[0,2,1]
    normal = group_norm(again) groups=3 epsilon=0.125
    y = transpose(normal) order=[0,2,1]
    output y)"));
  EXPECT_TRUE(leaves_alone(fuse_group_norm, with(text, "conv(x, w)", "relu(x)")));
  EXPECT_TRUE(leaves_alone(fuse_group_norm, with(text, "axis=2", "axis=1")));
}

}  // namespace
}  // namespace offramp::passes

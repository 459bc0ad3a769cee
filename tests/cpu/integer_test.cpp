#include <random>

#include <fmt/format.h>

#include "base/text.h"
#include "cpu/lower.h"
#include "support/run_op.h"
#include "support/tensors.h"

// Most scales here are powers of two. The float ops are then exact, so integers must give their very bytes, ties too.

namespace offramp::cpu {
namespace {

Ints random_ints(int64_t count, int64_t least, int64_t greatest, uint32_t seed) {
  std::mt19937 generator(seed);
  Ints values(count);
  for (int64_t& value : values) value = least + static_cast<int64_t>(generator() % (greatest - least + 1));
  return values;
}

std::string constant(const char* name, std::string_view dtype, const Ints& shape, int64_t least, int64_t greatest) {
  return fmt::format("const {}: {}{} = {}\n", name, dtype, to_string(shape),
                     to_string(random_ints(element_count(shape), least, greatest, name[0])));
}

/// `name` is the real value of a new input.
std::string input(const char* name, std::string_view dtype, const Ints& shape, double scale, int zero) {
  return fmt::format("input {0}q: {1}{2}\nconst {0}z: {1}[] = [{4}]\n{0} = dequantize({0}q, {3:#}, {0}z)\n", name,
                     dtype, to_string(shape), scale, zero);
}

/// `name` is `from`, quantised and dequantised. The integers are its name and a q.
std::string rounded(const char* name, const char* from, std::string_view dtype, double scale, int zero) {
  return fmt::format(
      "const {0}z: {2}[] = [{4}]\n{0}q = quantize({1}, {3:#}, {0}z) to={2}\n{0} = dequantize({0}q, {3:#}, {0}z)\n",
      name, from, dtype, scale, zero);
}

std::string output(std::string_view dtype, double scale, int zero) {
  return fmt::format("const oz: {0}[] = [{2}]\no = quantize(y, {1:#}, oz) to={0}\noutput o\n", dtype, scale, zero);
}

struct Weights {
  std::string_view dtype;
  int64_t least;
  int64_t greatest;
  int64_t least_zero;
  int64_t greatest_zero;
};

/// Without VNNI, the first makes long runs of 16-bit sums, the second short ones, and the others few.
constexpr Weights kWeights[] = {{"int8", -9, 9, 0, 0},
                                {"int8", -64, 64, 0, 0},
                                {"int8", -128, 127, 0, 0},
                                {"int8", -128, 127, -128, 127},
                                {"uint8", 0, 255, 0, 255}};

/// The real weights `w`, with a scale and a zero point for each index of `axis`, and the bias `b`.
std::string weights(const Weights& kind, const Ints& shape, size_t axis) {
  Ints spread(shape.size() - axis, 1);
  spread[0] = shape[axis];
  return constant("wq", kind.dtype, shape, kind.least, kind.greatest) + constant("ws", "float32", spread, 1, 2) +
         constant("zw", kind.dtype, spread, kind.least_zero, kind.greatest_zero) +
         constant("bq", "int32", {shape[axis]}, -3000, 3000) + "w = dequantize(wq, ws, zw)\nb = dequantize(bq, 0.5)\n";
}

/// Checks the result against the unfused one, and that every instruction set and thread count gives the same bits.
/// Returns the first word of each kernel's name.
std::string check(const std::string& text, double tolerance = 0) {
  const Program program = freeze(parse_graph(text));
  std::vector<Tensor> inputs;
  for (const TensorId id : program.inputs()) {
    const Type& type = program.tensors()[id].type;
    const Ints shape = to_static(type.shape).value();
    const IntegerRange range = is_float(type.dtype) ? IntegerRange{1, 4} : integer_range(type.dtype);
    inputs.push_back(
        tensor_from_ints(type.dtype, shape, random_ints(element_count(shape), range.least, range.greatest, id)));
  }
  const test::LoweredRun first = test::run_lowered(program, inputs, kernels::supported_tables().front(), 1);
  const Tensor expected = test::run_unfused(program, inputs)[0];
  EXPECT_EQ(first.outputs[0].dtype(), expected.dtype());
  EXPECT_EQ(first.outputs[0].shape(), expected.shape());
  const std::vector<double> ours = to_doubles(first.outputs[0]);
  const std::vector<double> theirs = to_doubles(expected);
  EXPECT_TRUE(std::ranges::equal(ours, theirs, [&](double a, double b) { return std::abs(a - b) <= tolerance; }))
      << to_text(program, {.most_elements = 4});
  for (const kernels::Table& table : kernels::supported_tables()) {
    for (const int threads : {1, 3}) {
      EXPECT_TRUE(identical(test::run_lowered(program, inputs, table, threads).outputs[0], first.outputs[0]))
          << table.name << ", threads: " << threads << "\n"
          << to_text(program, {.most_elements = 4});
    }
  }
  std::vector<std::string> words = first.kernels;
  for (std::string& word : words) word.resize(std::min(word.find(' '), word.size()));
  return join(words, " ");
}

/// By turns.
std::string_view byte_type(int turn) { return turn % 2 == 0 ? "uint8" : "int8"; }

TEST(IntegerSteps, MatMul) {
  int turn = 0;
  for (const Weights& kind : kWeights) {
    for (const Ints& sizes : {Ints{1, 1, 1}, {2, 3, 5}, {7, 13, 33}, {61, 37, 70}, {3, 90, 150}, {300, 6, 17}}) {
      const bool transposed = ++turn % 3 == 0;
      const Ints shape = transposed ? Ints{sizes[2], sizes[1]} : Ints{sizes[1], sizes[2]};
      EXPECT_EQ(check(input("x", byte_type(turn), {2, sizes[0], sizes[1]}, 0.5, 101) +
                      weights(kind, shape, transposed ? 0 : 1) +
                      fmt::format("y = matmul(x, w, b) transpose_b={}\n", transposed) +
                      output(byte_type(turn / 2), kind.greatest < 10 ? 32 : 512, 67)),
                "gemm");
    }
  }
}

TEST(IntegerSteps, ExtremeSumsAreExact) {
  for (const int weight : {127, -128, 64, 65, -64, -65, 32, 33}) {
    const std::string text = fmt::format(
        "input x: uint8[3,4096]\nconst w: int8[4096,20] = [{}]\nxr = dequantize(x, 1.0)\nwr = dequantize(w, 1.0)\n"
        "a = cast(xr) to=int32\nb = cast(wr) to=int32\ny = matmul(a, b)\noutput y",
        weight);
    for (const kernels::Table& table : kernels::supported_tables()) {
      const auto run = test::run_lowered(freeze(parse_graph(text)),
                                         {Tensor::from({3, 4096}, std::vector<uint8_t>(3 * 4096, 255))}, table, 1);
      EXPECT_EQ(run.kernels, std::vector<std::string>{"gemm uint8"});
      EXPECT_EQ(to_ints(run.outputs[0]), Ints(60, 4096 * 255 * weight)) << table.name;
    }
  }
}

struct ConvCase {
  Ints input;
  Ints filters;
  const char* attributes;
  const char* kernel;
};

TEST(IntegerSteps, Conv) {
  const ConvCase cases[] = {
      {{2, 11, 9, 3}, {20, 3, 3, 3}, "strides=[2,2] pads=[1,0,1,2]", "gemm"},
      {{1, 9, 9, 1}, {5, 1, 2, 3}, "", "gemm"},
      {{1, 14, 13, 10}, {70, 10, 3, 3}, "padding=same_upper dilations=[1,2]", "gemm"},
      {{1, 5, 6, 7}, {9, 7, 1, 1}, "strides=[2,1]", "gemm"},
      {{1, 30, 12}, {9, 4, 5}, "groups=3 pads=[2,2]", "gemm"},
      {{1, 3, 4, 5, 2}, {6, 1, 2, 2, 2}, "groups=2 pads=[1,0,0,0,1,1]", "gemm"},
      {{1, 40, 24, 24}, {24, 1, 3, 3}, "groups=24 pads=[1,1,1,1]", "depthwise"},
      {{1, 9, 6, 70}, {70, 1, 3, 3}, "groups=70 strides=[2,1] dilations=[1,2] pads=[1,1,1,1]", "depthwise"},
      {{1, 11, 5, 3}, {3, 1, 3, 3}, "groups=3 strides=[2,2] dilations=[2,1]", "depthwise"},
      {{1, 10, 4, 3}, {3, 1, 3, 3}, "groups=3 strides=[3,1]", "depthwise"},
      {{1, 40, 32}, {6, 16, 3}, "groups=2", "gemm"},
      {{2, 9, 7, 67}, {67, 1, 5, 2}, "groups=67 strides=[2,2] dilations=[1,3] padding=same_lower", "depthwise"},
      {{1, 50, 5}, {5, 1, 4}, "groups=5 strides=[3] pads=[5,0]", "depthwise"},
      {{0, 4, 4, 2}, {2, 2, 1, 1}, "", "empty"},
  };
  int turn = 0;
  for (const Weights& kind : kWeights) {
    for (const ConvCase& conv : cases) {
      ++turn;
      EXPECT_EQ(check(input("x", byte_type(turn), conv.input, 0.5, 101) + weights(kind, conv.filters, 0) +
                      fmt::format("c = conv(x, w, b) {}\ny = clamp(c) alpha=-9000 beta=20000\n", conv.attributes) +
                      output(byte_type(turn / 2), kind.greatest < 10 ? 32 : 256, 67)),
                conv.kernel);
    }
    ++turn;
  }
}

TEST(IntegerSteps, AProductTakesInTheSumThatAloneReadsIt) {
  const auto model = [](int turn, const Ints& other, const char* sum) {
    return input("x", byte_type(turn), {50, 30}, 0.5, 101) + input("r", byte_type(turn / 2), other, 128, 90) +
           weights(kWeights[1], {30, 70}, 1) + "p = matmul(x, w, b)\nc = clamp(p) alpha=-9000 beta=20000\n" +
           rounded("v", "c", byte_type(turn), 256, 60) + sum + "\ny = relu(s)\n" + output(byte_type(turn + 1), 512, 7);
  };
  EXPECT_EQ(check(model(0, {50, 70}, "s = add(v, r)")), "gemm");
  EXPECT_EQ(check(model(3, {50, 70}, "s = add(r, v)")), "gemm");
  EXPECT_EQ(check(model(1, {70}, "s = add(v, r)")), "gemm vector");
  EXPECT_EQ(check(model(2, {50, 70}, "s = add(v, r)") + "output vq"), "gemm vector");
  EXPECT_EQ(check(model(2, {50, 70}, "u = dequantize(vq, 64.0, vz)\ns = add(u, r)")), "gemm");
  EXPECT_EQ(check(model(2, {50, 70}, "u = dequantize(vq, 256.0)\ns = add(u, r)")), "gemm vector");
}

TEST(IntegerSteps, Int32ConvIsExactWhereverItsWeightsComeFrom) {
  const std::string x = input("x", "uint8", {2, 6, 5, 4}, 1, 9);
  const std::string conv =
      "a = cast(x) to=int32\nk = cast(w) to=int32\ny = conv(a, k) groups=2 pads=[1,0,2,1] strides=[1,2]\noutput y";
  EXPECT_EQ(check(x + constant("q", "int8", {6, 2, 3, 2}, -128, 127) + "w = dequantize(q, 1.0)\n" + conv), "gemm");
  EXPECT_TRUE(check(x + input("w", "int8", {6, 2, 3, 2}, 1, 3) + conv).ends_with("loops"));
}

TEST(IntegerSteps, AFloatResultTakesAResidualAndAnActivation) {
  const std::string product = weights(kWeights[4], {20, 70}, 1) + "input r: float32[50,70]\np = matmul(x, w, b)\n";
  const std::string tail = "s = add(p, r)\ny = leaky_relu(s) alpha=0.25\noutput y";
  EXPECT_EQ(check(input("x", "int8", {50, 20}, 0.5, 3) + product + tail), "gemm");
  const std::string dynamic = "input q: int8[50,20]\ninput by: float32[]\ninput z: int8[]\nx = dequantize(q, by, z)\n";
  EXPECT_EQ(check(dynamic + product + tail), "gemm");
  EXPECT_EQ(check(dynamic + product + "y = add(r, p)\noutput y"), "gemm");
}

TEST(IntegerSteps, AResultThatOthersReadStaysAFloat) {
  EXPECT_EQ(check(input("x", "uint8", {5, 8}, 0.5, 3) + weights(kWeights[1], {8, 4}, 1) + "y = matmul(x, w)\n" +
                  output("uint8", 256, 128) + "output y"),
            "gemm vector");
}

TEST(IntegerSteps, Arithmetic) {
  int turn = 0;
  for (const char* op : {"add", "sub", "mul"}) {
    for (const Ints& shape : {Ints{3, 70, 130}, {130}, {3, 1, 1}, {70, 1}, {}}) {
      ++turn;
      EXPECT_EQ(
          check(input("a", byte_type(turn), shape, 0.25, 30) + input("b", "uint8", {3, 70, 130}, 0.5, 140) +
                fmt::format("c = {}(a, b)\ny = relu(c)\n", op) + output(byte_type(turn / 2), op[0] == 'm' ? 8 : 1, 11)),
          "vector");
    }
  }
}

TEST(IntegerSteps, Pools) {
  int turn = 0;
  for (const char* window : {"kernel=[3,3] strides=[2,2] pads=[1,1,1,1]", "kernel=[2,3] strides=[3,2] ceil_mode=true",
                             "kernel=[3,2] pads=[2,0,1,1] strides=[2,2] ceil_mode=true count_padding=true"}) {
    const std::string x = input("x", byte_type(++turn), {2, 22, 10, 37}, 0.5, 100);
    EXPECT_EQ(check(x + "y = max_pool(x) " + window + "\n" + output(byte_type(turn), 0.5, 100)), "max");
    EXPECT_EQ(check(x + "y = max_pool(x) " + window + "\n" + output("int8", 0.7, -20)), "max");
    EXPECT_EQ(check(x + "y = average_pool(x) " + window + "\n" + output("uint8", 0.3, 120), 1), "average");
  }
  const std::string x = input("x", "int8", {2, 8, 4, 19}, 0.5, 9);
  EXPECT_EQ(check(x + "y = max_pool(x) kernel=[1,1] pads=[1,0,0,0]\n" + output("uint8", 4, 128)), "vector pool vector");
  EXPECT_EQ(check(x + "y = reduce_mean(x, [2,-3])\n" + output("int8", 0.125, 3)), "average");
  EXPECT_EQ(check(x + "y = reduce_mean(x, [3])\n" + output("int8", 0.3, 3), 1), "average");
  EXPECT_EQ(check(x + "y = reduce_mean(x, [0,2])\n" + output("int8", 0.25, 3)), "vector reduce vector");
}

TEST(IntegerSteps, Softmax) {
  for (const int64_t columns : {1, 10, 300}) {
    EXPECT_EQ(check(input("x", byte_type(columns), {40, columns}, 0.1, 3) + "y = softmax(x) axis=1\n" +
                        output("int8", 1.0 / 256, -128),
                    1),
              "softmax");
  }
}

TEST(IntegerSteps, AnyFunctionOfOneByteIsATable) {
  const std::string x = input("x", "int8", {7, 100}, 0.05, -3);
  EXPECT_EQ(check(x + "a = gelu(x)\nb = mul(a, 1.5)\ny = sin(b)\n" + output("uint8", 0.01, 128)), "table");
  EXPECT_EQ(check(x + "s = sigmoid(x)\n" + rounded("g", "s", "uint8", 1.0 / 256, 0) + "y = mul(x, g)\n" +
                  output("int8", 0.03, -100)),
            "table");
  EXPECT_EQ(check(input("y", "uint8", {700}, 0.05, 127) + output("int8", 0.05, -1)), "table");
  EXPECT_EQ(check(x + constant("c", "float32", {100}, 1, 3) + "y = mul(x, c)\n" + output("int8", 0.1, 0)),
            "vector vector vector");
}

TEST(IntegerSteps, TensorsBetweenStepsMayChangeTheirType) {
  for (const char* dtype : {"uint8", "int8"}) {
    EXPECT_EQ(check(input("x", dtype, {9, 12}, 0.5, 3) + weights(kWeights[1], {12, 12}, 1) + "t = abs(x)\n" +
                    rounded("u", "t", dtype, 0.5, 5) + "p = matmul(u, w)\n" + rounded("v", "p", dtype, 256, 60) +
                    "q = matmul(v, w, b)\n" + rounded("r", "q", dtype, 32768, 50) + "n = neg(v)\n" +
                    rounded("m", "n", dtype, 256, 70) + "y = add(r, m)\n" + output(dtype, 16384, 40)),
              "table gemm table gemm");
  }
}

TEST(IntegerSteps, WhatStaysInFloatsStillGivesTheSameBits) {
  const std::string x = input("x", "int16", {1, 12, 12, 40}, 0.00007, 0);
  const std::string filters = constant("k", "int8", {40, 40, 3, 3}, -128, 127) + "w = dequantize(k, 0.0013)\n";
  const std::string taps = constant("k", "int8", {40, 1, 3, 3}, -128, 127) + "w = dequantize(k, 0.013)\n";
  // The output is a float, which shows a difference in the last place that a Quantize would nearly always hide.
  const std::string end = "output y\n" + output("int8", 0.1, 0);
  for (const std::string& middle :
       {filters + "c = conv(x, w) pads=[1,1,1,1]\ny = gelu(c)\n",
        filters + "c = conv_transpose(x, w) strides=[2,1]\ny = relu(c)\n", taps + "y = conv(x, w) groups=40\n",
        taps + "c = conv(x, w) groups=40 dilations=[1,2] pads=[1,2,0,3]\ny = relu(c)\n",
        std::string("y = average_pool(x) kernel=[3,3] pads=[1,1,1,1]\n"),
        std::string("y = matmul(x, x) transpose_b=true\n"), std::string("y = attention(x, x, x) scale=0.1\n"),
        std::string("y = layer_norm(x) axis=3 epsilon=0.001\n"),
        std::string("y = group_norm(x) groups=4 epsilon=0.001\n"), std::string("y = softmax(x) axis=3\n"),
        std::string("y = reduce_sum(x, [3])\n"), std::string("y = resize(x, [1,17,19,40]) mode=linear\n")}) {
    check(std::string(x).append(middle).append(end));
  }
}

TEST(IntegerSteps, ConstantsAreDequantisedOnce) {
  const std::string blocks = "input x: float32[3,8]\n" + constant("q", "int4", {2, 4, 5}, -8, 7) +
                             constant("s", "float32", {2, 1, 5}, 1, 3) +
                             "d = dequantize(q, s)\nw = reshape(d, [8,5])\n";
  EXPECT_EQ(check(blocks + "y = matmul(x, w)\noutput y"), "gemm");
  EXPECT_EQ(check(blocks + "input r: float32[8,5]\ny = add(r, w)\noutput y"), "vector");
  EXPECT_EQ(check(blocks + "output w"), "");
}

TEST(IntegerSteps, AStepNamesAllThatItStandsFor) {
  const Program program = freeze(parse_graph(
      "input q: uint8[2,2]\nconst k: int8[2,2] = [1]\nx = dequantize(q, 0.5) from X\nw = dequantize(k, 0.5) from W\n"
      "p = matmul(x, w) from M\nr = relu(p) from R\ny = quantize(r, 0.5) from Q\noutput y"));
  const std::vector<LoweredStep> steps = lower(program, kernels::chosen_table());
  ASSERT_EQ(steps.size(), 1);
  EXPECT_EQ(join(steps[0].sources, " "), "M R Q W X");
}

}  // namespace
}  // namespace offramp::cpu

#include <random>

#include <fmt/format.h>

#include "base/text.h"
#include "runtime/frame.h"
#include "support/run_op.h"
#include "support/tensors.h"

// What a plan does with several steps at once: chains, views of channels, and pipelines.

namespace offramp {
namespace {

constexpr int64_t kSmallCache = 96 << 10;
constexpr int64_t kEndlessCache = int64_t{1} << 40;

std::string numbers(const std::string& name, const Ints& shape, float scale = 0.2F) {
  std::vector<float> values = test::random_floats(element_count(shape), name.back() + shape[0]);
  for (float& value : values) value *= scale;
  return fmt::format("const {}: float32{} = [{}]\n", name, to_string(shape), fmt::join(values, ","));
}

struct PlannedRun {
  std::vector<Tensor> outputs;
  std::vector<std::string> kernels;
  std::vector<double> microseconds;
  size_t arena_bytes;

  int64_t count(std::string_view part) const {
    return std::ranges::count_if(kernels, [&](const std::string& name) { return name.find(part) != name.npos; });
  }
};

PlannedRun run_planned(const Program& program, const std::vector<Tensor>& inputs, int threads, int64_t cache_bytes) {
  cpu::ThreadPool pool(threads);
  Executable executable(program, kernels::chosen_table(), pool);
  executable.cache_bytes = cache_bytes;
  std::vector<test::GuardedTensor> guarded(inputs.begin(), inputs.end());
  std::vector<View> views;
  views.reserve(inputs.size());
  for (const auto& input : guarded) {
    views.push_back({input.tensor().dtype(), input.tensor().shape(), input.data<std::byte>()});
  }
  Frame frame(executable);
  StepCosts costs;
  PlannedRun run;
  for (const View& output : frame.run(views, {pool, &costs})) run.outputs.push_back(output.clone());
  run.arena_bytes = executable.plans.latest()->arena.size();
  for (const PlannedStep& step : executable.plans.latest()->steps) run.kernels.push_back(step.kernel.name);
  for (const Step& step : executable.steps) run.microseconds.push_back(costs[&step].microseconds);
  return run;
}

/// Checks the result against that of the ops one by one, and that neither bands nor threads change a bit of it.
PlannedRun check_plans(const std::string& text, int64_t cache_bytes = kSmallCache) {
  const Program program = freeze(parse_graph(text));
  std::vector<Tensor> inputs;
  for (const TensorId id : program.inputs()) {
    inputs.push_back(test::random_tensor(to_static(program.tensors()[id].type.shape).value(), id));
  }
  const std::vector<Tensor> expected = test::run_unfused(program, inputs);
  const PlannedRun whole = run_planned(program, inputs, 1, kEndlessCache);
  PlannedRun banded = run_planned(program, inputs, 1, cache_bytes);
  const PlannedRun shared = run_planned(program, inputs, 3, cache_bytes);
  EXPECT_EQ(whole.count("in bands"), 0);
  for (size_t i = 0; i < expected.size(); ++i) {
    SCOPED_TRACE(to_text(program, {.most_elements = 4}));
    EXPECT_TRUE(test::close(whole.outputs[i], expected[i]));
    EXPECT_TRUE(identical(banded.outputs[i], whole.outputs[i]));
    EXPECT_TRUE(identical(shared.outputs[i], whole.outputs[i]));
  }
  return banded;
}

TEST(Chains, TakeElementWiseOpsInOnePass) {
  const std::string inputs = "input x: float32[3,50,70]\ninput r: float32[3,50,70]\n" + numbers("s", {70});
  using Names = std::vector<std::string>;
  EXPECT_EQ(check_plans(inputs + "a = mul(x, s)\nb = sub(r, a)\nc = abs(b)\ny = tanh(c)\noutput y").kernels,
            Names{"chain float32"});
  EXPECT_EQ(check_plans(inputs + "a = neg(s)\ny = add(x, a)\noutput y").count("chain"), 0);
  EXPECT_EQ(check_plans(inputs + "a = exp(x)\nb = neg(a)\ny = mul(a, b)\noutput y").count("chain"), 1);
}

TEST(Chains, DoNotOverwriteWhatALaterLinkReads) {
  check_plans("input x: float32[9,5000]\nt = sin(x)\nr = cos(x)\na = neg(x)\nb = mul(a, t)\ny = sub(r, b)\noutput y");
}

TEST(ChannelViews, PartsAreWrittenWhereTheConcatWantsThem) {
  const PlannedRun run = check_plans("input x: float32[2,9,7,8]\n" + numbers("w", {24, 8, 1, 1}) +
                                     numbers("k", {12, 12, 3, 3}) + numbers("d", {12, 1, 3, 3}) + R"(
    t = conv(x, w)
    a = slice(t, [0,0,0,0], [2,9,7,12], [1,1,1,1])
    b = slice(t, [0,0,0,-12], [2,9,7,99], [1,1,1,1])
    p = conv(b, k) pads=[1,1,1,1]
    c = add(p, b)
    e = conv(c, d) groups=12 pads=[1,1,1,1]
    m = max_pool(a) kernel=[3,3] pads=[1,1,1,1]
    y = concat(a, b, c, e, m) axis=3
    output y)");
  EXPECT_EQ(run.count("view"), 3);
  EXPECT_EQ(run.count("slice") + run.count("concat"), 0);
  EXPECT_EQ(run.arena_bytes, round_up(2 * 9 * 7 * 60 * 4, 64));
}

TEST(ChannelViews, GrowingConcatsShareOneTensor) {
  const PlannedRun run = check_plans("input x: float32[1,5,8]\n" + numbers("v", {8, 8}) + numbers("w", {16, 8}) + R"(
    a = relu(x)
    b = matmul(a, v)
    ab = concat(a, b) axis=2
    c = matmul(ab, w)
    y = concat(a, b, c) axis=2
    output y)");
  EXPECT_EQ(run.count("view"), 2);
}

TEST(ChannelViews, AttentionReadsOneProductsColumns) {
  std::string text = "input x: float32[2,21,8]\n" + numbers("w", {8, 48}) + "p = matmul(x, w)\n";
  for (int i = 0; i < 3; ++i) {
    text += fmt::format("s{0} = slice(p, [0,0,{1}], [2,21,{2}], [1,1,1])\nh{0} = reshape(s{0}, [2,21,2,8])\n", i,
                        16 * i, 16 * i + 16);
  }
  EXPECT_EQ(check_plans(text + "y = attention(h0, h1, h2)\noutput y").count("view"), 6);
  EXPECT_EQ(check_plans(text + "a = attention(h0, h1, h2)\ny = add(a, h0)\noutput y").count("slice"), 1);
}

TEST(ChannelViews, WhatOthersNeedDenseIsCopied) {
  const std::string parts =
      "input x: float32[4,8]\na = relu(x)\nb = tanh(x)\ny = concat(a, x, b, b) axis=1\noutput y\n";
  EXPECT_EQ(check_plans(parts + "output a").count("concat"), 1);
  EXPECT_EQ(check_plans(parts + "s = softmax(b) axis=1\noutput s").count("concat"), 1);
}

TEST(ChannelViews, PartsOfUnequalLengthsAreAnError) {
  const Program program = freeze(parse_graph(
      "input x: float32[n,8]\ninput z: float32[m,8]\ninput k: int64[2]\na = relu(x)\nb = relu(z)\nr = reshape(x, k)\n"
      "o = concat(a, b) axis=1\noutput o\noutput r"));
  const std::vector<Tensor> inputs{test::random_tensor({1, 8}, 1), test::random_tensor({5000, 8}, 2),
                                   Tensor::from<int64_t>({2}, {2, 4})};
  EXPECT_THROW(run_planned(program, inputs, 1, kEndlessCache), Error);
}

TEST(Pipelines, KeepAnExpandedImageInBands) {
  const PlannedRun run = check_plans("input x: float32[1,45,20,8]\n" + numbers("e", {48, 8, 1, 1}) +
                                     numbers("d", {48, 1, 3, 3}) + numbers("p", {8, 48, 1, 1}) + R"(
    a = conv(x, e)
    b = silu(a)
    c = conv(b, d) groups=48 pads=[1,1,1,1]
    q = conv(c, p)
    y = add(q, x)
    output y)");
  EXPECT_EQ(run.count("in bands"), 3);
  EXPECT_EQ(run.arena_bytes, 45 * 20 * 8 * 4);
  for (const double time : run.microseconds) EXPECT_GT(time, 0);
}

TEST(Pipelines, KeepWinogradsTilesInTheirPlaces) {
  const PlannedRun run = check_plans("input x: float32[1,3000,32]\n" + numbers("w", {32, 32, 5}, 0.1F) + R"(
    a = leaky_relu(x) alpha=0.1
    b = conv(a, w) dilations=[3] pads=[6,6]
    c = tanh(b)
    y = add(c, a)
    output y)",
                                     6 * kSmallCache);
  EXPECT_EQ(run.kernels[1], "winograd 1x4 float32 nwc in bands");
}

TEST(Pipelines, LeaveABatchOfSmallItemsAsOneProduct) {
  const std::string layers = numbers("w", {8, 8}) + "a = matmul(x, w)\ny = matmul(a, w)\noutput y";
  EXPECT_EQ(check_plans("input x: float32[2000,2,8]\n" + layers).count("in bands"), 0);
  EXPECT_EQ(check_plans("input x: float32[2,2000,8]\n" + layers).count("in bands"), 2);
}

TEST(Pipelines, RoundAPowerAsTheWholeStepDoes) {
  const std::string text = "input x: float32[2,2000,8]\nconst e: float32[2,1,1] = [3,4]\na = abs(x)\ny = pow(a, e)\n";
  EXPECT_EQ(check_plans(text + "output y").count("in bands"), 2);
}

/// Layers on images of 16 channels, each of which may read any earlier one of its size.
std::string random_layers(uint32_t seed) {
  std::mt19937 random(seed);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  const int64_t images = 1 + below(2);
  std::string text =
      fmt::format("input t0: float32[{},{},12,16]\ninput gate: float32[{},1,1,16]\n", images, 50 + below(20), images);
  for (int64_t i = 1, first_alike = 0; i <= 6; ++i) {
    const std::string earlier = fmt::format("t{}", first_alike + below(i - first_alike));
    const std::string w = fmt::format("w{}", i);
    const int64_t size = 1 + below(3);
    const bool shrinks = below(5) == 0;
    const std::string window =
        shrinks ? fmt::format("strides=[{},1] pads=[{},0,{},0]", 1 + below(2), below(size), below(size))
                : fmt::format("padding=same_{}", below(2) ? "upper" : "lower");
    const std::string choices[][2] = {
        {numbers(w, {16, 16, size, size}), "conv({0}, {1}) {3}"},
        {numbers(w, {16, 1, size, size}), "conv({0}, {1}) groups=16 dilations=[{4},1] {3}"},
        {"", "average_pool({0}) kernel=[{4},{4}] count_padding=true ceil_mode=true {3}"},
        {"", "max_pool({0}) kernel=[{4},{4}] {3}"},
        {numbers(w, {16, 16}), "matmul({0}, {1})"},
        {"", "add({0}, {2})"},
        {"", "mul(gate, {0})"},
        {"", "layer_norm({0}) axis=3 epsilon=0.1"},
        {numbers(w, {16, 32, 1, 1}), "concat({0}, {2}) axis=3\nt{5} = conv(j{5}, {1})"}};
    const int64_t choice = below(9);
    text += choices[choice][0] + fmt::format("{}{} = ", choice == 8 ? "j" : "t", i) +
            fmt::format(fmt::runtime(choices[choice][1]), fmt::format("t{}", i - 1), w, earlier, window, size, i) +
            "\n";
    if (shrinks && choice < 4) first_alike = i;
  }
  return text + "output t6";
}

TEST(Pipelines, ChangeNoBitOfRandomLayers) {
  int64_t banded = 0;
  for (uint32_t seed = 0; seed < 40; ++seed) banded += check_plans(random_layers(seed)).count("in bands");
  EXPECT_GT(banded, 60);
}

}  // namespace
}  // namespace offramp

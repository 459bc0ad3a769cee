#include "runtime/executor.h"

#include <algorithm>
#include <utility>

#include "base/elements.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace offramp {
namespace {

using test::close;

cpu::ThreadPool& pool() {
  static cpu::ThreadPool shared(2);
  return shared;
}

Executor executor_of(std::string_view text) { return {freeze(parse_graph(text)), kernels::chosen_table(), pool()}; }

struct Result {
  std::vector<Tensor> outputs;
  std::shared_ptr<const Plan> plan;
};

Result run(Executor& executor, const std::vector<Tensor>& inputs) {
  return {executor.run(inputs), executor.executable().plans.latest()};
}

Tensor floats(const std::vector<float>& values) { return Tensor::from({static_cast<int64_t>(values.size())}, values); }

TEST(Executor, RunsAChainInOneBlockAndLeavesItsInputAlone) {
  Executor executor = executor_of(R"(
    input x: float32[16]
    a = neg(x)
    b = reshape(a, [4,4])
    c = abs(b)
    d = add(c, 1.0)
    output d)");
  const Tensor x = floats(std::vector<float>(16, 2));
  const Result result = run(executor, {x});
  EXPECT_EQ(result.plan->arena.size(), 64);
  EXPECT_TRUE(close(result.outputs[0], floats(std::vector<float>(16, 3)).reshaped({4, 4})));
  EXPECT_EQ(x.values<float>()[0], 2);
}

TEST(Executor, ReusesMemoryByLifetime) {
  Executor executor = executor_of(R"(
    input x: float32[4,4]
    a = matmul(x, x)
    b = matmul(a, x)
    c = matmul(b, x)
    d = matmul(c, x)
    output d)");
  EXPECT_EQ(executor.executable().plans.latest()->arena.size(), 2 * 64);
}

TEST(Executor, OverwritesNothingThatAViewStillNeeds) {
  Executor executor = executor_of(R"(
    input x: float32[4]
    a = neg(x)
    tail = slice(a, [2], [4], [1])
    b = abs(a)
    c = concat(b, tail)
    output c)");
  EXPECT_TRUE(close(run(executor, {floats({1, 2, 3, 4})}).outputs[0], floats({1, 2, 3, 4, -3, -4})));
}

TEST(Executor, AResidualThatIsAlsoTheFactorIsNotOverwritten) {
  Executor executor = executor_of(R"(
    input x: float32[1,100]
    const w: float32[100,100] = [1]
    a = neg(x)
    b = matmul(a, w)
    c = add(b, a)
    output c)");
  const Tensor output = run(executor, {floats(std::vector<float>(100, 1)).reshaped({1, 100})}).outputs[0];
  EXPECT_TRUE(close(output.values<float>(), std::vector<float>(100, -101)));
}

TEST(Executor, EveryOutputOwnsItsElements) {
  Executor executor = executor_of(R"(
    input x: float32[1]
    const k: float32[1] = [5]
    y = neg(x)
    output x
    output k
    output y
    output again = y)");
  const Tensor x = floats({1});
  for (int round = 0; round < 2; ++round) {
    std::vector<float> seen;
    for (Tensor& output : run(executor, {x}).outputs)
      seen.push_back(std::exchange(output.mutable_values<float>()[0], 0));
    EXPECT_EQ(seen, (std::vector<float>{1, 5, -1, -1}));
  }
}

TEST(Executor, KeepsTheLatestPlansAndSmallOnes) {
  Executor executor = executor_of(R"(
    input x: float32[n,0]
    sums = reduce_sum(x, [1])
    y = slice(sums, [0,0], [1,1], [1,1])
    output y)");
  const auto plan_for = [&](int64_t size) { return run(executor, {Tensor(DType::float32, {size, 0})}).plan; };
  EXPECT_EQ(executor.executable().plans.latest(), nullptr);
  const auto used = plan_for(100);
  const auto left = plan_for(101);
  for (int64_t size = 0; size < 20; ++size) plan_for(size);
  EXPECT_EQ(plan_for(101), left);
  for (int64_t size = 0; size < 20; ++size) {
    plan_for(1'000'000 + size);
    EXPECT_EQ(plan_for(100), used);
  }
  EXPECT_NE(plan_for(101), left);
}

TEST(Executor, WorksOutShapesWhilePlanning) {
  Executor executor = executor_of(R"(
    input x: float32[n]
    size = shape(x) axes=[0] values=[d0]
    count = reshape(size, [])
    steps = range(0, count, 1)
    ramp = cast(steps)
    y = add(x, ramp)
    output y)");
  const Result result = run(executor, {floats({5, 5, 5})});
  EXPECT_TRUE(close(result.outputs[0], floats({5, 6, 7})));
  EXPECT_EQ(std::ranges::count_if(result.plan->steps, [](const PlannedStep& step) { return !!step.kernel.run; }), 1);
}

TEST(Executor, PlansAgainWhereAShapeDependsOnData) {
  Executor executor = executor_of(R"(
    input x: float32[2]
    early = neg(x)
    total = reduce_sum(x, [0])
    length = cast(total) to=int64
    filled = expand(total, length)
    y = concat(filled, early)
    output y)");
  const Result first = run(executor, {floats({1, 2})});
  EXPECT_TRUE(close(first.outputs[0], floats({3, 3, 3, -1, -2})));

  std::vector<float> expected(5000, 5000);
  expected.insert(expected.end(), {-4000, -1000});
  const Result larger = run(executor, {floats({4000, 1000})});
  EXPECT_TRUE(close(larger.outputs[0], floats(expected)));
  EXPECT_EQ(larger.plan->previous, first.plan->previous);

  const Result again = run(executor, {floats({3, 0})});
  EXPECT_TRUE(close(again.outputs[0], floats({3, 3, 3, -3, 0})));
  EXPECT_EQ(again.plan, first.plan);
  EXPECT_TRUE(close(run(executor, {floats({1, -1})}).outputs[0], floats({-1, 1})));
}

TEST(Executor, PlansPastABranchWhoseShapesAreKnown) {
  Executor executor = executor_of(R"(
    input c: bool[]
    input x: float32[n]
    y = if(c, x)
    {
      input a: float32[m]
      b = neg(a)
      output b
    }
    {
      input a: float32[m]
      output a
    }
    z = add(x, y)
    output z)");
  const Result taken = run(executor, {tensor_from_ints(DType::boolean, {}, {1}), floats({1, 2})});
  const Result other = run(executor, {tensor_from_ints(DType::boolean, {}, {0}), floats({1, 2})});
  EXPECT_TRUE(close(taken.outputs[0], floats({0, 0})));
  EXPECT_TRUE(close(other.outputs[0], floats({2, 4})));
  EXPECT_EQ(taken.plan, other.plan);
  EXPECT_EQ(taken.plan->previous, nullptr);
}

TEST(Executor, LoopsOverValuesThatSwapAndGrow) {
  Executor executor = executor_of(R"(
    input count: int64[]
    input x: float32[1]
    const yes: bool[] = [1]
    minus = neg(x)
    a, b, firsts = loop(count, yes, x, minus) carried=2
    {
      input i: int64[]
      input a: float32[m]
      input b: float32[k]
      const yes: bool[] = [1]
      longer = concat(a, b)
      first = gather(a, 0)
      output yes
      output b
      output longer
      output first
    }
    y = concat(a, b, firsts)
    output y)");
  const auto after = [&](int64_t count) {
    return run(executor, {Tensor::from<int64_t>({}, {count}), floats({1})}).outputs[0];
  };
  EXPECT_TRUE(close(after(3), floats({-1, 1, -1, 1, -1, -1, 1, -1, 1, -1, 1})));
  EXPECT_TRUE(close(after(0), floats({1, -1})));
  EXPECT_TRUE(close(after(1), floats({-1, 1, -1, 1})));
}

TEST(Executor, AlignsAConstantThatLiesAtAnOddAddress) {
  alignas(4) char bytes[1 + 2 * sizeof(float)];
  const float values[] = {10, 20};
  std::memcpy(bytes + 1, values, sizeof(values));
  Graph graph;
  Value* x = graph.add_input("x", {DType::float32, {2}});
  graph.add_output(
      {"y", graph.add(ops::Binary{}, {x, graph.add_constant(Tensor::view(DType::float32, {2}, bytes + 1))})});
  Executor executor(freeze(graph), kernels::chosen_table(), pool());
  const Result result = run(executor, {floats({1, 2})});
  EXPECT_TRUE(close(result.outputs[0], floats({11, 22})));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(result.plan->steps[0].inputs[1].address) % sizeof(float), 0);
}

TEST(Executor, ShedsACopyOnlyOnceNoPlanReadsIt) {
  alignas(4) const char bytes[1 + 2 * sizeof(float)] = {};
  Graph graph;
  Value* x = graph.add_input("x", {DType::float32, {2}});
  graph.add_output(
      {"y", graph.add(ops::Binary{}, {x, graph.add_constant(Tensor::view(DType::float32, {2}, bytes + 1))})});
  const Budget::Scope charged(std::make_shared<Budget>(0));
  Executor executor(freeze(graph), kernels::chosen_table(), pool());
  std::shared_ptr<const Plan> running = executor.executable().plans.latest();
  const size_t taken = Account().taken();
  executor.shed(Shedding::all);
  EXPECT_EQ(Account().taken(), taken);
  running.reset();
  EXPECT_TRUE(executor.shed(Shedding::all));
  EXPECT_TRUE(close(executor.run({floats({1, 2})})[0], floats({1, 2})));
}

TEST(Executor, NamesTheSourceNodeAndCarriesOn) {
  Executor executor = executor_of(R"(
    input x: float32[n]
    input i: int64[1]
    square = reshape(x, [2,2]) from /fold
    y = gather(square, i) from /pick
    output y)");
  const auto pick = [&](const std::vector<float>& x, int64_t index) {
    return run(executor, {floats(x), Tensor::from<int64_t>({1}, {index})}).outputs[0];
  };
  EXPECT_TRUE(test::fails_with(ErrorCode::invalid_input, "node /fold", [&] { pick({1, 2, 3}, 0); }));
  EXPECT_TRUE(test::fails_with(ErrorCode::invalid_input, "node /pick", [&] { pick({1, 2, 3, 4}, 2); }));
  EXPECT_TRUE(close(pick({1, 2, 3, 4}, 1), floats({3, 4}).reshaped({1, 2})));
}

TEST(Plans, OfALongChainAreFreedWithoutRecursion) {
  auto last = std::make_shared<Plan>();
  const std::weak_ptr<const Plan> first = last;
  for (int i = 0; i < 200'000; ++i) {
    auto next = std::make_shared<Plan>();
    next->previous = std::move(last);
    last = std::move(next);
  }
  last.reset();
  EXPECT_TRUE(first.expired());
}

}  // namespace
}  // namespace offramp

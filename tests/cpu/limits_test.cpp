#include "base/budget.h"
#include "base/watch.h"
#include "cpu/evaluate.h"
#include "cpu/lower.h"
#include "cpu/products/packing.h"
#include "graph/text.h"
#include "support/errors.h"
#include "support/run_op.h"
#include "support/tensors.h"

// Kernels for sizes that no real model has. tests/python/test_timeout_ops.py stops them while they run.

namespace offramp::test {
namespace {

constexpr size_t kSmallBudget = size_t{8} << 20;

/// The kernel of a graph's last step, as a plan would prepare it.
cpu::Kernel last_kernel(const std::string& text) {
  const Program program = freeze(parse_graph(text + "\noutput y"));
  const cpu::LoweredStep step = cpu::lower(program, kernels::chosen_table()).back();
  cpu::Signature signature{{}, {}, kernels::chosen_table(), 1, *step.memo};
  const auto slot_of = [&](TensorId id) -> cpu::Slot {
    if (id == kAbsent) return {};
    const ProgramTensor& tensor = program.tensors()[id];
    const Operand operand{tensor.type, tensor.constant};
    return cpu::to_slot(&operand, bool{tensor.constant});
  };
  std::ranges::transform(step.inputs, std::back_inserter(signature.inputs), slot_of);
  std::ranges::transform(step.outputs, std::back_inserter(signature.outputs), slot_of);
  return cpu::prepare_step(step, signature);
}

std::string quantised(const std::string& shape, const std::string& nodes) {
  return "input q: uint8" + shape + "\nx = dequantize(q, 0.5)\n" + nodes + "\ny = quantize(z, 0.5)";
}

TEST(KernelTables, StayChargedForAsLongAsTheirKernelLives) {
  for (const std::string& text : std::vector<std::string>{
           "input x: uint8[1]\ny = pad(x, _, [0,200000])",
           "input x: uint8[2]\ny = resize(x, [200000])",
           "input x: float32[2]\ny = resize(x, [100000]) mode=linear",
           "input x: float32[1,100000,1]\ny = max_pool(x) kernel=[2]",
           "input x: float32[20000,1]\ny = dft(x)",
           "input a: float32[200,1,1,1]\ninput b: float32[200,1,1]\ny = matmul(a, b)",
           "input a: float32[10000000,1]\ninput b: float32[1,1]\ny = matmul(a, b)",
           "input x: float32[1,2,1]\nconst w: float32[1,1,1] = [1]\ny = conv_transpose(x, w) strides=[5000]",
           "input x: float32[1,2000,2000,32]\nconst w: float32[32,32,3,3] = [1]\ny = conv(x, w)",
           quantised("[1,200000,1]", "z = max_pool(x) kernel=[200000]"),
           quantised("[1,1,1000]", "const k: int8[2000,1,1] = [1]\nw = dequantize(k, 0.5)\nz = conv(x, w) groups=1000"),
       }) {
    const Budget::Scope scope(std::make_shared<Budget>(kSmallBudget));
    const auto take_most = [] { check_fits_in_memory(kSmallBudget - 1'000'000); };
    {
      const cpu::Kernel kernel = last_kernel(text);
      EXPECT_TRUE(fails_with(ErrorCode::limit, "memory_limit", take_most)) << text;
    }
    EXPECT_NO_THROW(take_most()) << text;
  }
}

TEST(KernelSizes, PastTheirLimitsAreRefused) {
  const std::string wide_pads = " pads=[16777216,16777216,16777216,0,0,0] strides=[16777216,16777216,16777216]";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"input x: float32[100000000000]\ny = reduce_sum(x, [0])", "too large to compute with"},
           {"input x: float32[0,100000000000]\ny = reduce_sum(x, [0,1])", "too large to compute with"},
           {"input x: float32[1,1,1,1,1]\ny = conv(x, x)" + wide_pads, "too large to compute with"},
           {"input x: float32[1]\ny = expand(x, [1000000000000000])", "this machine has"},
       }) {
    EXPECT_TRUE(fails_with(ErrorCode::limit, message, [graph = text] { last_kernel(graph); })) << text;
  }
}

TEST(KernelSizes, AProductHasAtMostAnInt32OfColumns) {
  EXPECT_TRUE(fails_with(ErrorCode::limit, "columns", [] { cpu::Panels(int64_t{1} << 31, kernels::chosen_table()); }));
}

TEST(KernelSizes, AWindowWithoutChannelsTakesNoTime) {
  const ops::Conv op{.window = {.padding = ops::Window::Padding::same_upper}};
  const Tensor y =
      cpu::evaluate(op, {Tensor(DType::int32, {1, 9, 9, 0}), Tensor(DType::int32, {1, 0, 200000, 200000})});
  EXPECT_EQ(to_ints(y), Ints(81));
}

TEST(KernelSizes, AnEmptyInputGivesAConvolutionItsBias) {
  const Tensor bias = Tensor::from<float>({2}, {3, 4});
  const Tensor x(DType::float32, {1, 0, 1, 2});
  const Tensor expected = Tensor::from<float>({1, 2, 1, 2}, {3, 4, 3, 4});
  const Tensor weights = random_tensor({2, 1, 1, 1}, 1);
  EXPECT_TRUE(close(run_op(ops::Conv{{.pads = {1, 0, 1, 0}}, 2}, {x, weights, bias})[0], expected));
  EXPECT_TRUE(close(run_op(ops::ConvTranspose{{}, 2, {}, {2, 1}}, {x, weights, bias})[0], expected));
}

TEST(LongLoops, FindAnExtremeOnEitherSideOfAChanceToStop) {
  constexpr int64_t kLength = 40000;
  for (const int64_t place : {0, 16383, 16384, 16385, 23615, 23616, 39999}) {
    std::vector<float> values(kLength);
    values[place] = 1;
    for (const bool last : {false, true}) {
      const ops::ArgReduce op{ops::ArgReduce::Kind::max, 0, last};
      EXPECT_EQ(to_ints(cpu::evaluate(op, {Tensor::from<float>({kLength}, values)})), Ints{place});
    }
  }
}

TEST(LongLoops, PoolBytesInPiecesAsFloatsArePooled) {
  for (const auto& [shape, window] :
       std::vector<std::pair<Ints, std::string>>{{{1, 2, 3000, 1}, "[1,3000]"}, {{1, 60, 50, 1}, "[45,45]"}}) {
    const std::string node = "z = max_pool(x) padding=same_upper kernel=" + window;
    const Program program = freeze(parse_graph(quantised(to_string(shape), node) + "\noutput y"));
    Ints ramp = iota(element_count(shape));
    for (int64_t& value : ramp) value /= 24;
    const Tensor x = tensor_from_ints(DType::uint8, shape, ramp);
    const LoweredRun run = run_lowered(program, {x}, kernels::chosen_table(), 1);
    EXPECT_EQ(run.kernels, std::vector<std::string>{"max uint8"});
    EXPECT_TRUE(identical(run.outputs[0], run_unfused(program, {x})[0]));
  }
}

TEST(Memo, KeepsNothingOfWhatWasStopped) {
  cpu::Memo memo;
  const auto stopped = []() -> std::shared_ptr<int> { throw Stopped(ErrorCode::limit, "late"); };
  EXPECT_THROW(memo.get<int>("key", stopped), Stopped);
  EXPECT_EQ(*memo.get<int>("key", [] { return std::make_shared<int>(7); }), 7);
}

}  // namespace
}  // namespace offramp::test

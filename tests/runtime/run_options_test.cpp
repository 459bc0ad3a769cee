#include <algorithm>
#include <thread>

#include "offramp/session.h"
#include "runtime/executor.h"
#include "runtime/supervisor.h"
#include "support/errors.h"
#include "support/onnx_writer.h"
#include "support/tensors.h"

namespace offramp::test {
namespace {

using Floats = std::vector<float>;

/// Runs with a buffer for each output, `shift` bytes off its alignment, and compares with a run without. Returns a
/// letter for each output: W where its step wrote to the buffer, and c where it is left to be copied.
std::string ways_out(std::string_view text, size_t shift = 0) {
  Executor executor(freeze(parse_graph(text)), kernels::chosen_table(), cpu::ThreadPool::alone());
  const Program& program = executor.executable().program;
  const Tensor x = random_tensor(*to_static(program.tensors()[program.inputs()[0]].type.shape), 1);
  const std::vector<Tensor> expected = executor.run({x});

  std::vector<GuardedTensor> buffers;
  std::vector<std::span<std::byte>> destinations;
  for (const Tensor& output : expected) {
    buffers.emplace_back(random_floats(output.size() + (shift > 0), 2));
    destinations.emplace_back(buffers.back().data<std::byte>() + shift, output.byte_size());
  }
  const std::vector<Tensor> outputs = executor.run({x}, {destinations});
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_EQ(outputs[i].data(), destinations[i].data());
    EXPECT_TRUE(identical(outputs[i].clone(), expected[i]));
  }

  Frame frame(executor.executable());
  const View input{x.dtype(), x.shape(), static_cast<const std::byte*>(x.data())};
  std::string ways;
  for (const View& view : frame.run({&input, 1}, {cpu::ThreadPool::alone()}, destinations)) {
    ways += view.data == destinations[ways.size()].data() ? 'W' : 'c';
  }
  return ways;
}

TEST(OutputBuffers, AreWrittenByTheStepsThatMakeThem) {
  constexpr std::string_view kText = R"(
    input x: float32[4,4]
    a = matmul(x, x)
    in_place = softmax(a)
    b = matmul(in_place, x)
    flat = reshape(b, [16])
    c = matmul(b, b)
    part = slice(c, [1,0], [3,4], [1,1])
    const k: float32[1] = [5]
    output in_place
    output flat
    output part
    output again = b
    output x
    output k)";
  EXPECT_EQ(ways_out(kText), "WWcccc");
  EXPECT_EQ(ways_out(kText, 1), "cccccc");
}

TEST(OutputBuffers, TakeThePartsOfAConcat) {
  EXPECT_EQ(ways_out(R"(
    input x: float32[32,32]
    a = matmul(x, x)
    b = matmul(a, x)
    y = concat(a, b) axis=1
    output y)"),
            "W");
}

TEST(OutputBuffers, ServeAPlanThatResumes) {
  EXPECT_EQ(ways_out(R"(
    input x: float32[8]
    early = neg(x)
    size = abs(x)
    total = reduce_sum(size, [0])
    length = cast(total) to=int64
    late = expand(total, length)
    output early
    output late)"),
            "cW");
}

/// y = -(x + sum), and z is x. `sum` takes in each x.
Session open_adder() {
  const std::string file = write_onnx({
      .inputs = {{"x", DType::float32, {2}}, {"sum", DType::float32, {2}}},
      .nodes = {{"Add", {"x", "sum"}, {"next"}}, {"Neg", {"next"}, {"y"}}, {"Identity", {"x"}, {"z"}}},
      .outputs = {"y", "next", "z"},
  });
  return Session(std::as_bytes(std::span(file)), {.threads = 1, .state = {{"next", "sum"}}});
}

OutputBuffer buffer_of(const char* name, std::span<float> floats) { return {name, std::as_writable_bytes(floats)}; }

std::vector<NamedTensor> input_of(const Floats& x) {
  return {{"x", Tensor::view(DType::float32, {std::ssize(x)}, x.data())}};
}

TEST(OutputBuffers, MayBeAnInputAndLoseNothingToAnError) {
  const Session session = open_adder();
  Floats x{1, 2};
  Floats z(1);
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_input, "the output z is float32[2] and needs 8 bytes; its buffer has 4", [&] {
        session.run(input_of(x), {.outputs = {buffer_of("y", x), buffer_of("z", z)}});
      }));
  z.resize(3, 7);
  const std::vector<NamedTensor> outputs =
      session.run(input_of(x), {.outputs = {buffer_of("y", x), buffer_of("z", z)}});
  EXPECT_EQ(outputs[0].tensor.data(), x.data());
  EXPECT_EQ(x, (Floats{-1, -2}));
  EXPECT_EQ(z, (Floats{1, 2, 7}));
}

TEST(OutputBuffers, MustNameDifferentOutputsAndMemory) {
  const Session session = open_adder();
  Floats room(4);
  const auto refused = [&](std::string_view message, const std::vector<OutputBuffer>& buffers) {
    return fails_with(ErrorCode::invalid_input, message, [&] { session.run(input_of({1, 2}), {.outputs = buffers}); });
  };
  const std::span<float> all(room);
  EXPECT_TRUE(refused("next, which is unknown; the model has y: float32[2], z", {buffer_of("next", all)}));
  EXPECT_TRUE(refused("y is given two buffers", {buffer_of("y", all.first(2)), buffer_of("y", all.last(2))}));
  EXPECT_TRUE(refused("y and z overlap", {buffer_of("y", all.first(3)), buffer_of("z", all.last(2))}));
}

TEST(OutputBuffers, ReportAShapeThatDependsOnData) {
  const std::string file = write_onnx({{{"x", DType::float32, {"n"}}}, {}, {{"NonZero", {"x"}, {"y"}}}, {"y"}});
  const Session session(std::as_bytes(std::span(file)));
  std::vector<int64_t> room(2);
  const RunOptions options{.outputs = {{"y", std::as_writable_bytes(std::span(room))}}};
  EXPECT_EQ(session.run(input_of({0, 0, 1}), options)[0].tensor.shape(), (Ints{1, 1}));
  EXPECT_EQ(room[0], 2);
  EXPECT_EQ(session.run(input_of({0, 0}), options)[0].tensor.shape(), (Ints{1, 0}));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_input, "int64[1,3] and needs 24", [&] {
    session.run(input_of({1, 1, 1}), options);
  }));
}

TEST(Cancelling, EndsAnEndlessLoopWithoutSteps) {
  constexpr std::string_view kText = R"(
    input count: int64[]
    input x: float32[1]
    const yes: bool[] = [1]
    y = loop(count, yes, x) carried=1
    {
      input i: int64[]
      input a: float32[1]
      const yes: bool[] = [1]
      output yes
      output a
    }
    output y)";
  Executor executor(freeze(parse_graph(kText)), kernels::chosen_table(), cpu::ThreadPool::alone());
  std::atomic<bool> cancel = false;
  const std::jthread canceller([&] {
    while (!executor.executable().bodies[0][0]->plans.latest()) std::this_thread::yield();
    cancel = true;
  });
  const Tensor x = random_tensor({1}, 1);
  const std::vector<Tensor> endless{Tensor::from<int64_t>({}, {INT64_MAX}), x};
  EXPECT_TRUE(fails_with(ErrorCode::limit, "cancelled",
                         [&] { Supervisor({}).call([&] { executor.run(endless); }, {.cancel = &cancel}); }));
  EXPECT_TRUE(identical(executor.run({Tensor::from<int64_t>({}, {3}), x})[0], x));
}

TEST(Cancelling, IsReportedAsItselfFromAVariant) {
  const std::string file = write_onnx({
      .inputs = {{"a", DType::float32, {"n"}}, {"b", DType::float32, {"n"}}},
      .nodes = {{"Concat", {"a", "b"}, {"y"}, {{"axis", int64_t{0}}}}},
      .outputs = {"y"},
  });
  const Session session(std::as_bytes(std::span(file)));
  const std::vector<NamedTensor> inputs{{"a", random_tensor({1}, 1)}, {"b", random_tensor({2}, 2)}};
  const std::atomic<bool> cancel = true;
  Floats room(2);
  EXPECT_TRUE(fails_with(ErrorCode::limit, "cancelled", [&] { session.run(inputs, {.cancel = &cancel}); }));
  EXPECT_TRUE(fails_with(ErrorCode::limit, "cancelled", [&] { session.profile(inputs, {.cancel = &cancel}); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_input, "needs 12",
                         [&] { session.run(inputs, {.outputs = {buffer_of("y", room)}}); }));
}

#ifdef OFFRAMP_FAULTY_PLUGIN
TEST(Cancelling, BetweenStepsKeepsTheStateAndThePlacement) {
  const std::string file = write_onnx({
      .inputs = {{"x", DType::float32, {2}}, {"sum", DType::float32, {2}}},
      .nodes = {{"Add", {"x", "sum"}, {"next"}}, {"Neg", {"next"}, {"y"}}},
      .outputs = {"y", "next"},
  });
  std::atomic<bool> cancel = false;
  const Session session(std::as_bytes(std::span(file)), {.state = {{"next", "sum"}},
                                                         .delegates = {OFFRAMP_FAULTY_PLUGIN ":ops=add"},
                                                         .tracer = [&](const DeviceEvent&) { cancel = true; }});
  const Floats x{1, 2};
  session.run(input_of(x));
  cancel = false;
  EXPECT_TRUE(fails_with(ErrorCode::limit, "cancelled", [&] { session.run(input_of(x), {.cancel = &cancel}); }));
  EXPECT_EQ(session.explain().regions.size(), 1);
  EXPECT_TRUE(close(session.run(input_of(x))[0].tensor.values<float>(), Floats{-2, -4}));
}
#endif

}  // namespace
}  // namespace offramp::test

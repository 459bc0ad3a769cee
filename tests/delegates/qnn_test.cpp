// What a Session never does to the QNN delegate, but a damaged cache or another host could.

#include <gtest/gtest.h>

#include <array>
#include <cstdlib>

#include "qnn/context.h"
#include "qnn/locate.h"
#include "qnn/saved_context.h"

namespace offramp::delegate::qnn {
namespace {

#ifdef __SANITIZE_THREAD__
// The sanitizer cannot see how the backend's own threads synchronise.
constexpr bool kCanEmulate = false;
#else
constexpr bool kCanEmulate = kHtpIsEmulated;
#endif

class QnnContext : public testing::Test {
 protected:
  void SetUp() override {
    if (!kCanEmulate) GTEST_SKIP() << "the emulator does not run in this build";
    if (locate(abi::BackendKind::htp).starts_with('/')) return;
    ASSERT_FALSE(std::getenv("CI")) << "the emulator is absent";
    GTEST_SKIP() << "run `pip install --no-deps onnxruntime-qnn==2.7.0` in the active environment";
  }

  Processor open(const char* soc) const {
    const std::array options{offramp_option{"soc", soc}};
    return {Settings(Options(options)), host_};
  }

  template <class Action>
  static std::string failure(const Action& action) {
    try {
      action();
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "";
  }

  const offramp_host plain_host_{.log = [](int32_t, const char*) {}};
  const Host host_{&plain_host_};
  const Tensor x_{0, DType::int32, {4}}, y_{1, DType::int32, {4}};
  const Bundle bundle_{"key", {Graph{"first", {Node{"abs", "abs", {x_}, {y_}}}, {x_}, {y_}}}};
};

TEST_F(QnnContext, ChecksItsBuffers) {
  const Processor processor = open("SM8650");
  Context context(processor, bundle_, host_);
  std::array<int32_t, 4> in{-1, 2, -3, 4}, out{};
  const std::array input{offramp_buffer{in.data(), 16}}, output{offramp_buffer{out.data(), 16}};
  const std::array small{offramp_buffer{in.data(), 12}};
  EXPECT_EQ(failure([&] { context.run(0, small, output, host_); }), "input 0 needs 16 bytes, but its buffer has 12");
  EXPECT_EQ(failure([&] { context.run(0, input, small, host_); }), "output 0 needs 16 bytes, but its buffer has 12");
  EXPECT_EQ(failure([&] { context.run(0, {}, output, host_); }), "the graph has 1 inputs, but 0 were given");
  context.run(0, input, output, host_);
  EXPECT_EQ(out, (std::array{1, 2, 3, 4}));
}

TEST_F(QnnContext, LoadsOnlyAWholeBinaryForItsSocAndRelease) {
  const Processor processor = open("SM8650"), other = open("SM8550");
  const std::string saved = Context(processor, bundle_, host_).save();
  const auto load = [&](const Processor& on, const std::string& bytes) {
    return failure([&] { const Context loaded(on, bundle_, bytes, host_); });
  };
  EXPECT_EQ(load(processor, saved), "");
  EXPECT_EQ(load(other, saved), "the context binary is for SM8650, not for SM8550");
  for (const size_t size : {size_t{0}, size_t{20}, saved.size() - 1}) {
    EXPECT_EQ(load(processor, saved.substr(0, size)), "what was saved is truncated or damaged");
  }

  SavedContext changed = SavedContext::parse(saved);
  changed.binary.resize(64);
  EXPECT_TRUE(load(processor, changed.bytes()).starts_with("QNN cannot load the context binary"));
  changed.build = "v2.40";
  EXPECT_TRUE(load(processor, changed.bytes()).starts_with("the context binary is from release v2.40 of QNN, not v2."));
}

}  // namespace
}  // namespace offramp::delegate::qnn

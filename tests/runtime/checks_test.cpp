#include <gtest/gtest.h>

#include "base/elements.h"
#include "runtime/checks/measure.h"
#include "runtime/checks/scans.h"

namespace offramp::test {
namespace {

TEST(Scans, FindEachInfinityAndNanInEachFloatType) {
  constexpr int64_t kCount = 150;
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
    std::set<uint64_t> hashes;
    for (int64_t place = 0; place < kCount; ++place) {
      for (const double odd : {INFINITY, -INFINITY, NAN, -65504.0F}) {
        std::vector<double> values(kCount, 65504);
        values[place] = odd;
        const Tensor tensor = tensor_from_doubles(dtype, {kCount}, values);
        const uint64_t hash = checks::find_infinities(dtype, tensor.data(), kCount);
        EXPECT_EQ(hash == 0, std::isfinite(odd));
        EXPECT_EQ(checks::has_nan(dtype, tensor.data(), kCount), std::isnan(odd));
        hashes.insert(hash);
      }
    }
    EXPECT_EQ(hashes.size(), 3 * kCount + 1);
  }
}

TEST(Scans, TakeZerosOfEitherSignForBlank) {
  for (const DType dtype : {DType::float16, DType::float32, DType::float64, DType::int8}) {
    for (int64_t place = 0; place < 11; ++place) {
      for (const double odd : {-0.0, -128.0}) {
        std::vector<double> values(11);
        values[place] = odd;
        EXPECT_EQ(checks::is_blank(dtype, tensor_from_doubles(dtype, {11}, values).data(), 11), odd == 0);
      }
    }
  }
}

#ifdef OFFRAMP_FAULTY_PLUGIN

TEST(Measure, StartsOnNoRegionAfterItsTimeButTheFirst) {
  Machine machine({.threads = 1, .delegates = {OFFRAMP_FAULTY_PLUGIN}});
  const offload::Request request{"main", freeze(parse_graph(R"(
    input x: float32[4,4]
    a = sin(x)
    b = erf(a)
    y = matmul(b, b)
    output y)"))};
  offload::Placer placer(*machine.delegates);
  const auto timed = [&](std::chrono::seconds time) {
    std::vector<std::string> nodes;
    for (const Measurement& some : checks::measure(request, placer, machine, time).measurements) {
      nodes.insert(nodes.end(), some.nodes.begin(), some.nodes.end());
    }
    return nodes;
  };
  EXPECT_EQ(timed(std::chrono::seconds(0)), std::vector<std::string>{"y"});
  EXPECT_EQ(timed(std::chrono::hours(1)), (std::vector<std::string>{"y", "a"}));
}

#endif

}  // namespace
}  // namespace offramp::test

// What the cache or an .ofr file holds may be anything, under a digest that matches.

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "base/budget.h"
#include "offload/fault_record.h"
#include "offload/folder.h"
#include "offload/isolation/marker.h"
#include "runtime/placements.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace offramp::offload {
namespace {

TEST(FaultRecord, IsTakenOnlyIfItBlamesEachUnitOfTheBundleOnce) {
  const std::vector<size_t> sizes{3, 2};
  const BundleFaults faults = read_fault_record(write_fault_record({{}, {{0, 1, "a \"b\"\nc"}, {0, 2, ""}}}), sizes);
  ASSERT_EQ(faults.size(), 2);
  ASSERT_EQ(faults[1].size(), 2);
  EXPECT_EQ(faults[1][0].reason, "a \"b\"\nc");
  for (const char* record :
       {"", "x", "2 0 1 x", "-1 0 1 x", "1 0 3 x", "0 1 1 x", "0 0 1 x\n0 0 1 x", "0 0 2 x\n0 0 1 x"}) {
    EXPECT_TRUE(read_fault_record(record, sizes).empty()) << record;
  }
}

class StoredBytes : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }

  const std::filesystem::path root =
      std::filesystem::path(testing::TempDir()) / ("offramp " + std::to_string(getpid()));
  const Cache cache{root / "cache"};
};

TEST_F(StoredBytes, OfAMarkerCannotNameAFileOutsideTheCache) {
  std::filesystem::create_directories(cache.folder());
  std::ofstream(cache.folder() / (std::string(32, 'a') + ".marker")) << " ../" << std::string(29, 'b') << " call text";
  isolation::Marker::collect(cache);
  EXPECT_EQ(names_in(root), std::vector<std::string>{"cache"});
  EXPECT_TRUE(names_in(cache.folder()).empty());
}

#ifdef OFFRAMP_FAULTY_PLUGIN

/// A Session's worth, on a plug-in that saves nothing, so that all of the cache is the host's own.
struct Cached {
  Cached(const Cache& cache, const std::string& options, SessionOptions session)
      : machine([&] {
          session.threads = 1;
          session.delegates = {OFFRAMP_FAULTY_PLUGIN ":keeps=nothing," + options};
          session.cache_dir = cache.folder();
          return session;
        }()) {}

  Tensor run() { return placements.run({test::random_tensor({16, 16}, 1), zeros}).front(); }

  std::vector<std::string> devices() const {
    std::vector<std::string> all;
    for (const NodeInfo& node : placements.explain().nodes) all.push_back(node.device);
    return all;
  }

  const Program program = freeze(parse_graph(R"(
    input x: float32[16,16]
    input z: float32[16,16]
    const w: float32[16,16] = [0.25]
    a = matmul(x, w)
    b = add(a, z)
    c = sin(b)
    y = tanh(c)
    output y)"));
  const Tensor zeros = Tensor::from({16, 16}, std::vector<float>(256));
  Machine machine;
  Placements placements{"main", program, machine};
};

TEST_F(StoredBytes, OfFaultsVerdictsAndMeasurementsGiveTheRightAnswer) {
  const auto run = [&](PlacementRule rule) {
    return Cached(cache, "breaks=sin", {.placement = rule, .verify = true}).run();
  };
  const Tensor expected = run(PlacementRule::greedy);
  for (const PlacementRule rule : {PlacementRule::greedy, PlacementRule::measured}) {
    std::filesystem::remove_all(root);
    run(rule);
    const std::vector<std::string> names = names_in(cache.folder());
    ASSERT_GE(names.size(), 2);
    for (const std::string& name : names) {
      const std::string key = name.substr(0, 32);
      const std::string whole(cache.read(key).value().view);
      // Counts and places come last in a verdict.
      for (size_t back = 1; back <= whole.size(); back += back < 128 ? 3 : 61) {
        std::string changed = whole;
        changed[whole.size() - back] ^= 0x40;
        cache.write(key, changed);
        EXPECT_TRUE(test::close(run(rule), expected, 1e-5)) << back;
      }
      cache.write(key, whole);
    }
  }
}

TEST_F(StoredBytes, HoldNothingAgainstADeviceThatWasShortOfMemory) {
  const std::string options = "dtypes=float16";
  Cached cached(cache, options, {.verify = true});
  int refusals = 0;
  for (size_t limit = 64;; limit += 192, ++refusals) {
    const Budget::Scope charged(std::make_shared<Budget>(limit));
    if (!test::fails_with(ErrorCode::limit, "memory_limit", [&] { cached.run(); })) break;
  }
  EXPECT_GT(refusals, 10);
  Cached later(cache, options, {.verify = true});
  for (Cached* each : {&cached, &later}) {
    each->run();
    EXPECT_EQ(each->devices(), std::vector<std::string>(4, "faulty"));
  }
}

#endif

}  // namespace
}  // namespace offramp::offload

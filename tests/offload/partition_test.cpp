#include "offload/partition.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace offramp::offload {
namespace {

struct Dag {
  std::vector<std::vector<size_t>> producers;
  std::vector<int> devices;
};

Dag random_dag(std::mt19937& random, size_t nodes, int delegates) {
  Dag dag{std::vector<std::vector<size_t>>(nodes), std::vector<int>(nodes)};
  for (size_t node = 0; node < nodes; ++node) {
    dag.devices[node] = static_cast<int>(random() % (delegates + 1)) - 1;
    for (size_t count = node == 0 ? 0 : random() % 3; count > 0; --count)
      dag.producers[node].push_back(random() % node);
  }
  return dag;
}

size_t count_regions(const std::vector<Part>& parts) {
  return std::ranges::count_if(parts, [](const Part& part) { return part.device != kCpu; });
}

/// Tries every order of the nodes. A region starts at each delegated node that follows one of another device.
size_t fewest_regions(const Dag& dag) {
  std::vector<size_t> order(dag.devices.size());
  std::iota(order.begin(), order.end(), 0);
  size_t fewest = order.size();
  do {
    unsigned done = 0;
    int last = kCpu;
    size_t regions = 0;
    for (const size_t node : order) {
      if (!std::ranges::all_of(dag.producers[node], [&](size_t producer) { return (done >> producer & 1) != 0; }))
        break;
      regions += dag.devices[node] != kCpu && dag.devices[node] != last;
      last = dag.devices[node];
      done |= 1U << node;
    }
    if (done + 1 == 1U << order.size()) fewest = std::min(fewest, regions);
  } while (std::next_permutation(order.begin(), order.end()));
  return fewest;
}

TEST(Partition, RunsEachNodeOnceOnItsDeviceAndAfterItsProducers) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const Dag dag = random_dag(random, random() % 60, 1 + round % 3);
    std::vector<bool> done(dag.devices.size());
    int last = -2;
    for (const Part& part : partition(dag.producers, dag.devices)) {
      EXPECT_NE(std::exchange(last, part.device), part.device);
      EXPECT_FALSE(part.nodes.empty());
      EXPECT_TRUE(std::ranges::is_sorted(part.nodes));
      for (const size_t node : part.nodes) {
        EXPECT_EQ(dag.devices[node], part.device);
        EXPECT_FALSE(done[node]);
        for (const size_t producer : dag.producers[node]) EXPECT_TRUE(done[producer]) << "round " << round;
        done[node] = true;
      }
    }
    EXPECT_EQ(std::count(done.begin(), done.end(), false), 0);
  }
}

TEST(Partition, MakesAsFewRegionsAsAnyOrderDoes) {
  std::mt19937 random(2);
  for (int round = 0; round < 150; ++round) {
    const Dag dag = random_dag(random, 7, 1 + round % 3);
    EXPECT_EQ(count_regions(partition(dag.producers, dag.devices)), fewest_regions(dag)) << "round " << round;
  }
}

TEST(Partition, EndsOnAVeryLongChain) {
  constexpr size_t kNodes = 300'000;
  for (const int delegates : {1, 2}) {
    Dag chain{{{}}, {kCpu}};
    for (size_t node = 1; node < kNodes; ++node) {
      chain.producers.push_back({node - 1});
      chain.devices.push_back(static_cast<int>(node % (delegates + 1)) - 1);
    }
    EXPECT_EQ(partition(chain.producers, chain.devices).size(), kNodes);
  }
}

TEST(Partition, SplitsARegionThatWouldWaitForItself) {
  // 0 feeds 2 both directly and by way of the CPU.
  EXPECT_EQ(count_regions(partition({{}, {0}, {0, 1}}, {0, kCpu, 0})), 2);
}

TEST(Partition, HoldsADelegateBackWhereThatSavesARegion) {
  // Delegate 0 could start at once, but then has to come again after delegate 1.
  const std::vector<Part> parts = partition({{}, {}, {}, {2}}, {0, 0, 1, 0});
  ASSERT_EQ(parts.size(), 2);
  EXPECT_EQ(parts[1].nodes, (std::vector<size_t>{0, 1, 3}));
}

}  // namespace
}  // namespace offramp::offload

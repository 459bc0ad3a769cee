#pragma once

#include <cstddef>
#include <vector>

namespace offramp::offload {

constexpr int kCpu = -1;

struct Part {
  int device;
  /// Ascending.
  std::vector<size_t> nodes;
};

/// Groups nodes by their devices into parts that can run one after another, as few as possible being off the CPU. Node
/// i reads the results of `producers[i]`, which come before it.
///
/// With one delegate the number is the least. With several, that problem is NP-hard, and it is the least of the orders
/// that a beam search tries, which is all of them up to eight regions on two delegates. The search is cut short in a
/// very large graph, whose later nodes each take the first part that they can.
std::vector<Part> partition(const std::vector<std::vector<size_t>>& producers, const std::vector<int>& devices);

}  // namespace offramp::offload

#pragma once

#include <cmath>

#include "offramp/delegate/graph.h"

namespace offramp::delegate::opencl {

struct Bounds {
  double least = -HUGE_VAL;
  double greatest = HUGE_VAL;
};

/// What a product does to its sums, in this order, before it stores them.
struct Epilogue {
  const Node* activation = nullptr;
  Bounds before{};
  Tensor residual{};
  Bounds after{};
};

/// A node, with those that it has taken in.
struct Fused {
  size_t place;
  const Node* node;
  Tensor output;
  Epilogue epilogue{};
};

/// In an order in which they can run.
std::vector<Fused> fuse(const Graph& graph);

}  // namespace offramp::delegate::opencl

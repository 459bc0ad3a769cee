#pragma once

#include <optional>

#include "common/constants.h"
#include "common/tensors.h"
#include "offramp/delegate/graph.h"

// Shapes and constants. Nothing here adds an operation.

namespace offramp::delegate::nnapi {

inline bool is_per_channel(const Tensor& x) { return x.scales.size() > 1; }
inline bool same_encoding(const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype && a.scales == b.scales && a.zero_points == b.zero_points;
}

/// The same elements under another shape.
Tensor viewed(Tensor x, Ints shape);

/// The shape of a graph tensor's operand: its own, with the leading axes merged if it has more than four.
Ints folded(const Ints& shape);

/// [before, shape[axis], after]
Ints around(const Ints& shape, int64_t axis);

/// Shapes that broadcast, with each run of axes that broadcast alike merged into one.
std::vector<Ints> merged(std::vector<Ints> shapes);

/// One of the consecutive blocks of `shape` that make up a constant.
Tensor block_of(Tensor x, Ints shape, int64_t index);

/// The real value of a float constant of one element.
std::optional<double> single_value(const Tensor& x);

/// x as `dtype`, if that takes only moving an 8-bit constant and its zero points by 128. Otherwise x.
Tensor with_signedness(const Tensor& x, DType dtype);

}  // namespace offramp::delegate::nnapi

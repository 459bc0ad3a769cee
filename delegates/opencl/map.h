#pragma once

#include "opencl/builder.h"

// Launches of kernels/map.cl.

namespace offramp::delegate::opencl {

/// Where the elements of an operand lie, for each index of a shape.
struct Strided {
  Slot slot;
  Ints strides;
  int64_t offset = 0;
  /// As map.cl names it.
  const char* type = "";
};

struct Function {
  /// As map.cl names it, after "op_".
  std::string name;
  double alpha = 0;
  double beta = 0;
  Bounds bounds{};
};

Ints dense_strides(const Ints& shape);
/// Those of a dense tensor of `shape` that is broadcast to `rank` axes.
Ints broadcast_strides(const Ints& shape, size_t rank);

/// How map.cl names a type of the same size, for elements that are only moved.
const char* raw_type(const Tensor& tensor);

/// `operands` are the result, and then the inputs.
void add_map(Builder& builder, const Function& function, const Ints& shape, const std::vector<Strided>& operands);
/// Of elements such as those of `like`.
void add_copy(Builder& builder, const Tensor& like, const Ints& shape, Strided to, Strided from);

}  // namespace offramp::delegate::opencl

#pragma once

#include "cpu/kernel.h"

// What preparing most ops needs to know of a signature.

namespace offramp::cpu {

/// "`algorithm` float32", after the first input's type.
std::string typed_name(std::string_view algorithm, const Signature& signature);

std::vector<size_t> every_input(const Signature& signature);

/// The inputs that have as many elements as the output, each of the same size.
std::vector<size_t> inputs_like_output(const Signature& signature);

/// A shape as three axes: those before one axis, that axis, and those after it.
struct Around {
  int64_t outer;
  int64_t length;
  int64_t inner;
};
Around around_axis(const Ints& shape, size_t axis);

/// Kernels work out strides and costs without checking each product. This many elements, times any number of a window,
/// leave room for that.
constexpr int64_t kMostKernelElements = int64_t{1} << 36;

/// Throws `limit` for a shape with more than `kMostKernelElements`, were its empty axes left out.
void check_kernel_shape(const Ints& shape);

/// Checks every tensor's shape so, and that the machine could hold each output, before any table is made for them.
void check_kernel_sizes(const Signature& signature);

}  // namespace offramp::cpu

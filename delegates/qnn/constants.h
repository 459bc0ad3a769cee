#pragma once

#include "common/tensors.h"
#include "offramp/delegate/graph.h"

// The constants that emitters make and read.

namespace offramp::delegate::qnn {

/// Whether it stands for real numbers, rather than for integers or truth values.
inline bool is_real(const Tensor& tensor) { return is_float(tensor) || tensor.is_quantised(); }

/// For a scalar parameter.
inline uint32_t index(int64_t value) { return static_cast<uint32_t>(value); }
/// A vector of uint32, for a parameter.
Tensor sizes(const Ints& values);
/// A row of two uint32 for each axis, from the pads before each axis and then those after.
Tensor pad_pairs(const Ints& pads);

/// A constant with the element type of `like`. If that is quantised, it gets a scale that holds `value` exactly.
Tensor filled(const Tensor& like, const Ints& shape, double value);
/// A constant of the float type of `like`.
Tensor floats(const Tensor& like, const Ints& shape, const std::vector<float>& values);
/// The elements of a constant of floats or of int32.
std::vector<double> numbers_of(const Tensor& constant);

}  // namespace offramp::delegate::qnn

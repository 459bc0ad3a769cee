#pragma once

#include "offramp/session.h"
#include "options.h"

namespace offramp::cli {

/// With a likely size for each dynamic dimension.
Shape default_shape(const TensorInfo& input);

/// Sets floats at random in 0..1, the same each time, and elements of other types to `integer`.
void make_up(Tensor& tensor, int integer);

}  // namespace offramp::cli

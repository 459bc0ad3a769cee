#pragma once

#include "allowance.h"
#include "offramp/session.h"
#include "sources.h"

namespace offramp::cli {

/// The array in `source`, which must have the type and the shape of `input`. Only float64 is converted, to float32.
Tensor array_tensor(const Source& source, const TensorInfo& input, Allowance& allowance);

}  // namespace offramp::cli

#pragma once

#include <cstdint>

#include "offramp/tensor.h"

// Quick looks at a tensor's elements, which every verified run may pay for.

namespace offramp::checks {

/// Stands for the places and the kinds of its NaNs and infinities. Zero if it has none.
uint64_t find_infinities(DType dtype, const void* elements, int64_t count);

/// Of either sign.
bool is_all_zeros(DType dtype, const void* elements, int64_t count);

/// Whether it would hide a fault: zeros do so in a product, and a NaN in all that it reaches.
bool is_blank(DType dtype, const void* elements, int64_t count);
bool has_nan(DType dtype, const void* elements, int64_t count);

}  // namespace offramp::checks

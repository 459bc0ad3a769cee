#pragma once

#include "import/tflite/file.h"

namespace offramp::tflite {

/// A constant's elements, in place unless they are sparse or narrower than a byte. No tensor if it is no constant.
Tensor load_constant(const File& file, const TensorDef& tensor);

/// A tensor that holds one element everywhere, and counts as implied by the file.
Tensor filled(const File& file, const Ints& shape, const Tensor& element);

}  // namespace offramp::tflite

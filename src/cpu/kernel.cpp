#include "cpu/kernel.h"

namespace offramp::cpu {

Ints Slot::strides() const {
  Ints strides = dense_strides(shape);
  for (int64_t& stride : strides) {
    if (!is_dense() && stride >= spacing.width) stride = stride / spacing.width * spacing.pitch;
  }
  return strides;
}

Ints Slot::broadcast_strides(size_t axes) const {
  Ints result = strides();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) result[axis] = 0;
  }
  result.insert(result.begin(), axes - shape.size(), 0);
  return result;
}

}  // namespace offramp::cpu

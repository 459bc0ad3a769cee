#include "cpu/kernel.h"

namespace offramp::cpu {

Ints Slot::strides() const {
  Ints strides = dense_strides(shape);
  for (int64_t& stride : strides) {
    if (!is_dense() && stride >= spacing.width) stride = stride / spacing.width * spacing.pitch;
  }
  return strides;
}

}  // namespace offramp::cpu

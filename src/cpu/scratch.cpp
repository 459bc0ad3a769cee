#include "cpu/scratch.h"

namespace offramp::cpu {

size_t reserve_scratch(Kernel& kernel, int64_t floats) {
  const size_t offset = kernel.scratch_bytes;
  kernel.scratch_bytes += round_up(floats * static_cast<int64_t>(sizeof(float)), kAlignment);
  check_fits_in_memory(kernel.scratch_bytes);
  return offset;
}

size_t reserve_bytes(Kernel& kernel, int64_t bytes) {
  return reserve_scratch(kernel, ceil_div(bytes + static_cast<int64_t>(kAlignment), sizeof(float)));
}

}  // namespace offramp::cpu

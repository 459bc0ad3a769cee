#include "cpu/integer/padded_bytes.h"

#include <cstring>

#include "cpu/traits.h"

namespace offramp::cpu {

PaddedBytes::PaddedBytes(const Ints& shape, const std::vector<ops::Margins>& margins,
                         const kernels::IntegerKernels& kernels)
    : shape_(shape), before_(shape.size()), padded_(shape), kernels_(kernels) {
  for (size_t i = 0; i < margins.size(); ++i) {
    before_[i + 1] = margins[i].before;
    padded_[i + 1] += margins[i].before + margins[i].after;
  }
  check_kernel_shape(padded_);
}

void PaddedBytes::copy(const uint8_t* input, uint8_t flip, uint8_t fill, int64_t begin, int64_t end,
                       uint8_t* to) const {
  const size_t last = shape_.size() - 2;
  const int64_t bytes = shape_[last] * shape_.back();
  const int64_t lead = before_[last] * shape_.back();
  for (int64_t line = begin; line < end; ++line, to += line_bytes()) {
    int64_t from = 0;
    int64_t stride = bytes;
    bool inside = bytes > 0;
    for (int64_t axis = static_cast<int64_t>(last) - 1, rest = line; axis >= 0; rest /= padded_[axis--]) {
      const int64_t position = rest % padded_[axis] - before_[axis];
      inside &= position >= 0 && position < shape_[axis];
      from += position * stride;
      stride *= shape_[axis];
    }
    if (inside) {
      std::memset(to, fill, lead);
      kernels_.flip(flip, input + from, to + lead, bytes);
      std::memset(to + lead + bytes, fill, line_bytes() - lead - bytes);
    } else {
      std::memset(to, fill, line_bytes());
    }
  }
}

}  // namespace offramp::cpu

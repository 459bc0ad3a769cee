#include "cpu/products/padded_input.h"

#include "cpu/scratch.h"
#include "cpu/traits.h"

namespace offramp::cpu {

PaddedInput::PaddedInput(const Slot& input, const std::vector<ops::Margins>& margins, Kernel& kernel)
    : shape_(input.shape), strides_(input.strides()), before_(shape_.size()), padded_(shape_) {
  for (size_t i = 0; i < margins.size(); ++i) {
    before_[i + 1] = margins[i].before;
    padded_[i + 1] += margins[i].before + margins[i].after;
  }
  check_kernel_shape(padded_);
  // Pixels a multiple of 1 KiB apart would crowd into a few sets of the L1 cache.
  pitch_ = shape_.back() + (shape_.back() % 256 == 0 ? 16 : 0);
  if (padded_ != shape_) scratch_offset_ = reserve_scratch(kernel, element_count(Ints{padded_[0], strides()[0]}));
}

Ints PaddedInput::strides() const {
  if (padded_ == shape_) return strides_;
  Ints spaced = padded_;
  spaced.back() = pitch_;
  return dense_strides(spaced);
}

void PaddedInput::fill(const float* input, int64_t line, int64_t begin, int64_t end, float* padded) const {
  const size_t last = shape_.size() - 2;
  const int64_t channels = shape_.back();
  float* to = padded + line * padded_[last] * pitch_;
  int64_t from = 0;
  bool inside = true;
  for (size_t axis = last; axis-- > 0; line /= padded_[axis]) {
    const int64_t position = line % padded_[axis] - before_[axis];
    inside &= position >= 0 && position < shape_[axis];
    from += position * strides_[axis];
  }
  const int64_t first = inside ? std::clamp(before_[last], begin, end) : end;
  const int64_t stop = inside ? std::clamp(before_[last] + shape_[last], begin, end) : end;
  std::fill(to + begin * pitch_, to + first * pitch_, 0.0F);
  const int64_t run = strides_[last] == channels && pitch_ == channels ? stop - first : 1;
  for (int64_t x = first; x < stop; x += run) {
    std::copy_n(input + from + (x - before_[last]) * strides_[last], run * channels, to + x * pitch_);
  }
  std::fill(to + stop * pitch_, to + end * pitch_, 0.0F);
}

const float* PaddedInput::get(const Call& call) const {
  // An empty input has no address, and rows are located in it all the same.
  static constexpr float kNothing = 0;
  if (padded_ == shape_) return call.inputs[0] ? call.input<float>(0) : &kNothing;
  float* padded = scratch_at(call, scratch_offset_);
  const int64_t width = padded_[padded_.size() - 2];
  call.pool.run_ranges(element_count(padded_, 0, padded_.size() - 1), pitch_, [&](int64_t begin, int64_t end, int) {
    for (int64_t line = begin / width; line * width < end; ++line) {
      fill(call.input<float>(0), line, std::max<int64_t>(begin - line * width, 0), std::min(end - line * width, width),
           padded);
    }
  });
  return padded;
}

}  // namespace offramp::cpu

#include "made_up.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "elements.h"
#include "picture_input.h"

namespace offramp::cli {

Shape default_shape(const TensorInfo& input) {
  constexpr int64_t kDefaultLength = 128;
  if (const auto layout = picture_layout(input); layout && layout->batched) return layout->shape();
  Shape shape;
  for (const Dimension& dimension : input.shape) {
    const auto* size = std::get_if<int64_t>(&dimension);
    shape.push_back(size ? *size : shape.empty() ? 1 : kDefaultLength);
  }
  return shape;
}

void make_up(Tensor& tensor, int integer) {
  // Past this many the elements repeat, which is far quicker.
  constexpr int64_t kMostDrawn = 1 << 22;
  std::minstd_rand random;
  std::uniform_real_distribution<float> unit;
  const bool floats = is_float(tensor.dtype());
  const int64_t drawn = std::min(tensor.size(), floats ? kMostDrawn : 1);
  for (int64_t index = 0; index < drawn; ++index) set_element(tensor, index, floats ? unit(random) : integer);

  auto* const bytes = static_cast<char*>(tensor.mutable_data());
  for (size_t done = drawn * bit_width(tensor.dtype()) / 8; done < tensor.byte_size(); done *= 2) {
    std::memcpy(bytes + done, bytes, std::min(done, tensor.byte_size() - done));
  }
}

}  // namespace offramp::cli

#include "nnapi/tensors.h"

namespace offramp::delegate::nnapi {

Tensor viewed(Tensor x, Ints shape) {
  const int64_t size = x.size();
  x.shape = std::move(shape);
  require(x.size() == size, "NNAPI's result would have another shape");
  return x;
}

Ints folded(const Ints& shape) {
  const int64_t rank = std::ssize(shape);
  if (rank <= 4) return shape;
  return {count_of(shape, 0, rank - 3), shape[rank - 3], shape[rank - 2], shape[rank - 1]};
}

Ints around(const Ints& shape, int64_t axis) {
  return {count_of(shape, 0, axis), shape[axis], count_of(shape, axis + 1, std::ssize(shape))};
}

std::vector<Ints> merged(std::vector<Ints> shapes) {
  const int64_t rank = std::ssize(*std::ranges::max_element(shapes, {}, &Ints::size));
  for (Ints& shape : shapes) shape = with_rank(shape, rank);
  std::vector<Ints> results(shapes.size());
  std::vector<bool> previous;
  for (int64_t axis = 0; axis < rank; ++axis) {
    std::vector<bool> varies(shapes.size());
    for (size_t i = 0; i < shapes.size(); ++i) varies[i] = shapes[i][axis] > 1;
    if (std::count(varies.begin(), varies.end(), true) == 0) continue;
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (varies != previous) results[i].push_back(1);
      results[i].back() *= shapes[i][axis];
    }
    previous = varies;
  }
  return previous.empty() ? std::vector(shapes.size(), Ints{1}) : results;
}

Tensor block_of(Tensor x, Ints shape, int64_t index) {
  x.id = -1;
  x.shape = std::move(shape);
  x.data = static_cast<const std::byte*>(x.data) + index * x.bytes();
  return x;
}

std::optional<double> single_value(const Tensor& x) {
  if (!x.data || x.size() != 1 || !is_float(x)) return std::nullopt;
  return x.dtype == DType::float32 ? x.values<float>()[0] : half_value(x.values<uint16_t>()[0]);
}

Tensor with_signedness(const Tensor& x, DType dtype) {
  const auto is_byte = [](DType type) { return type == DType::int8 || type == DType::uint8; };
  if (x.dtype == dtype || !x.data || !x.is_quantised() || !is_byte(x.dtype) || !is_byte(dtype)) return x;
  std::vector<uint8_t> elements(x.size());
  std::ranges::transform(x.values<uint8_t>(), elements.begin(), [](uint8_t element) { return element ^ 0x80; });
  Tensor result = x.holding(std::move(elements));
  result.dtype = dtype;
  for (int32_t& zero_point : result.zero_points) zero_point += dtype == DType::uint8 ? 128 : -128;
  return result;
}

}  // namespace offramp::delegate::nnapi

#include "shapes.h"

#include <algorithm>

#include "parse.h"

namespace offramp::cli {

std::optional<Shape> shape_in(std::string_view argument) {
  std::optional<Shape> shape = parse_numbers<int64_t>(argument.substr(argument.rfind('=') + 1), 'x');
  return shape && *std::min_element(shape->begin(), shape->end()) >= 0 ? shape : std::nullopt;
}

bool fits(const Shape& shape, const TensorInfo& input) {
  return std::equal(shape.begin(), shape.end(), input.shape.begin(), input.shape.end(),
                    [](int64_t size, const Dimension& dimension) {
                      return std::holds_alternative<std::string>(dimension) || std::get<int64_t>(dimension) == size;
                    });
}

std::optional<Shape> fixed_shape(const TensorInfo& input) {
  Shape shape;
  for (const Dimension& dimension : input.shape) {
    if (!std::holds_alternative<int64_t>(dimension)) return std::nullopt;
    shape.push_back(std::get<int64_t>(dimension));
  }
  return shape;
}

void learn(Sizes& sizes, const TensorInfo& input, const Shape& shape) {
  for (size_t axis = 0; axis < std::min(shape.size(), input.shape.size()); ++axis) {
    if (const auto* name = std::get_if<std::string>(&input.shape[axis])) sizes.emplace(*name, shape[axis]);
  }
}

TensorInfo resolved(TensorInfo input, const Sizes& sizes) {
  for (Dimension& dimension : input.shape) {
    const auto* name = std::get_if<std::string>(&dimension);
    if (name && sizes.contains(*name)) dimension = sizes.at(*name);
  }
  return input;
}

}  // namespace offramp::cli

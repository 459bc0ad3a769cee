#include "opencl/map.h"

#include <fmt/core.h>

namespace offramp::delegate::opencl {
namespace {

constexpr size_t kMostAxes = 6;

/// The sizes, and each operand's strides, from the innermost axis on.
struct Walk {
  Ints sizes;
  std::vector<Ints> strides;
};

/// Leaves out axes of one, and joins those that every operand walks as one.
Walk simplest_walk(const Ints& shape, const std::vector<Strided>& operands) {
  Walk walk{{}, std::vector<Ints>(operands.size())};
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    bool joins = !walk.sizes.empty();
    for (size_t i = 0; joins && i < operands.size(); ++i) {
      joins = operands[i].strides[axis] == walk.strides[i].back() * walk.sizes.back();
    }
    if (joins) {
      walk.sizes.back() *= shape[axis];
      continue;
    }
    walk.sizes.push_back(shape[axis]);
    for (size_t i = 0; i < operands.size(); ++i) walk.strides[i].push_back(operands[i].strides[axis]);
  }
  return walk;
}

Argument eight_ints(const Ints& first, int32_t others, int64_t last) {
  std::array<int32_t, 8> all{};
  all.fill(others);
  std::ranges::copy(first, all.begin());
  all.back() = static_cast<int32_t>(last);
  return vector_of(all);
}

}  // namespace

Ints dense_strides(const Ints& shape) {
  Ints strides(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = count_of(shape, axis + 1, std::ssize(shape));
  return strides;
}

Ints broadcast_strides(const Ints& shape, size_t rank) {
  Ints strides = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= shape[axis] > 1;
  strides.insert(strides.begin(), rank - shape.size(), 0);
  return strides;
}

const char* raw_type(const Tensor& tensor) {
  const size_t bytes = element_bytes(tensor.dtype);
  return bytes == 1 ? "uchar" : bytes == 2 ? "ushort" : "int";
}

void add_map(Builder& builder, const Function& function, const Ints& shape, const std::vector<Strided>& operands) {
  const Walk walk = simplest_walk(shape, operands);
  require(walk.sizes.size() <= kMostAxes, "it walks at most 6 axes");
  const int64_t items =
      walk.sizes.empty() ? 1 : parts_of(walk.sizes[0], 4) * count_of(walk.sizes, 1, std::ssize(walk.sizes));
  Launch launch{{"map", " -DFUNCTION=op_" + function.name},
                "map",
                {items, 1, 1},
                {ints(items), eight_ints(walk.sizes, 1, 1), floats(function.alpha), floats(function.beta),
                 floats(function.bounds.least, function.bounds.greatest)}};
  for (size_t i = 0; i < operands.size(); ++i) {
    launch.variant.macros += fmt::format(" -D{}={}", "YABC"[i], operands[i].type);
    launch.arguments.emplace_back(operands[i].slot);
    launch.arguments.push_back(eight_ints(walk.strides[i], 0, operands[i].offset));
  }
  builder.add(std::move(launch));
}

void add_copy(Builder& builder, const Tensor& like, const Ints& shape, Strided to, Strided from) {
  to.type = from.type = raw_type(like);
  add_map(builder, {"none"}, shape, {to, from});
}

}  // namespace offramp::delegate::opencl

#include <cmath>

#include "import/tflite/flexbuffer.h"
#include "import/tflite/lowerings.h"

// MediaPipe's ops for cropping around landmarks. A transform is a 4 x 4 matrix, of which only the plane is used.

namespace offramp::tflite {
namespace {

Value* product_of(const Call& call, Value* a, Value* b, bool transpose_b = false) {
  return call.emit(ops::MatMul{transpose_b}, {a, b});
}

void require_second_version(const Call& call) {
  require_supported(call.version() == 2, "it is of version {}; Offramp has version 2", call.version());
}

/// Where input 1 takes points[count, 2].
Value* transformed(const Call& call, Value* points) {
  Value* rows = call.slice(call.reshape(call.input(1), Dims{4, 4}), 0, 0, 2);
  Value* turned = product_of(call, points, call.slice(rows, 1, 0, 2), true);
  return call.add(turned, call.gather(rows, call.dim(3), 1));
}

/// From a crop's pixels to the picture's. The crop is turned as two of the landmarks are, and bounds some others.
Values landmarks_to_transform(const Call& call) {
  require_second_version(call);
  const FlexNumbers options(call.custom_options());
  Value* points = call.slice(call.reshape(call.input(0), call.ints({-1, 3})), 1, 0, 2);
  const auto chosen = [&](const Ints& indices) { return call.gather(points, call.ints(indices)); };
  Value* direction = chosen({convert<int64_t>(options.real("right_rotation_idx"))});
  direction = call.sub(direction, chosen({convert<int64_t>(options.real("left_rotation_idx"))}));
  Value* length = call.unary(UnaryKind::sqrt, product_of(call, direction, direction, true));
  Value* has_length = call.less(call.like(length, 0), length);
  direction = call.emit(ops::Select{}, {has_length, call.div(direction, length), call.floats({1, 2}, {1, 0})});
  // The rotation by the direction's angle less the target, as the direction's two parts make up its four elements.
  const double c = std::cos(options.real("target_rotation_radians"));
  const double s = std::sin(options.real("target_rotation_radians"));
  Value* rotation =
      call.reshape(product_of(call, direction, call.floats({2, 4}, {c, s, -s, c, s, -c, c, s})), Dims{2, 2});

  Value* upright = product_of(call, chosen(options.integers("subset_idxs")), rotation);
  const Values bounds{call.reduce(ReduceKind::max, upright, {0}), call.reduce(ReduceKind::min, upright, {0})};
  Value* size = call.emit(ops::Binary{BinaryKind::sub}, bounds);
  size = call.mul(size, call.floats({2}, {options.real("scale_x"), options.real("scale_y")}));
  Value* corner = call.scaled(call.sub(call.emit(ops::Binary{BinaryKind::add}, bounds), size), 0.5);
  const Ints pixels{options.count("output_width"), options.count("output_height")};
  Value* linear = call.mul(rotation, call.div(size, call.cast(call.ints(pixels), DType::float32)));
  Value* rows = call.concat({linear, call.floats({2, 1}, {0, 0}), product_of(call, rotation, corner, true)}, 1);
  return {call.with_rank(call.concat({rows, call.floats({2, 4}, {0, 0, 1, 0, 0, 0, 0, 1})}), 3)};
}

Values transform_landmarks(const Call& call) {
  require_second_version(call);
  Value* x = call.input(0, 3, 3);
  Value* points = call.reshape(x, part_of(x->shape(), 1));
  Value* plane = transformed(call, call.slice(points, 1, 0, 2));
  return {call.with_rank(call.concat({plane, call.slice(points, 1, 2, x->shape()[2])}, 1), 3)};
}

/// A pixel whose centre lies beyond those of the input's edge is zero.
Values transform_tensor(const Call& call) {
  require_second_version(call);
  const FlexNumbers options(call.custom_options());
  Value* x = call.input(0, 4, 4);
  const Dims grid{1, options.count("output_height"), options.count("output_width"), 1};
  const auto places = [&](int64_t axis) { return call.expand(call.positions(call.dim(grid[axis]), 3 - axis), grid); };
  Value* half = call.like(x, 0.5);
  Value* centres = call.add(call.cast(call.concat({places(2), places(1)}, 3), DType::float32), half);
  Value* points = call.sub(transformed(call, centres), half);
  Value* last = call.cast(call.dims({x->shape()[2] - 1, x->shape()[1] - 1}), DType::float32);
  Value* margin = call.reduce(ReduceKind::min, call.binary(BinaryKind::min, points, call.sub(last, points)), {3});
  Value* samples = call.emit(ops::GridSample{.coordinates = ops::GridSample::Coordinates::pixels}, {x, points});
  Value* zero = call.like(x, 0);
  return {call.select(call.less(margin, zero), zero, samples)};
}

}  // namespace

Lowerings landmark_lowerings() {
  return {
      {"Landmarks2TransformMatrix", landmarks_to_transform},
      {"TransformLandmarks", transform_landmarks, 2},
      {"TransformTensorBilinear", transform_tensor, 2},
  };
}

}  // namespace offramp::tflite

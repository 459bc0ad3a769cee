#include "ops/inference.h"

// The ops that sample an image, or take boxes.

namespace offramp::ops {
namespace {

void require_rank(int64_t rank, const Operand& x) {
  require(x.rank() == rank, "an input has {} dimensions; expected {}", x.rank(), rank);
}

void require_samples(const Operand& x, const Type& output) {
  require(product(x.shape()) != 0 || may_equal(product(output.shape), 0), "an empty input cannot fill its output");
}

}  // namespace

Type infer_type(const Resize& op, const Inputs& in) {
  in.expect_at_most(4);
  if (op.mode != Resize::Mode::nearest) require_float32(in[0]);
  const int64_t rank = in[0].rank();
  require_shape({DType::float32, {rank}}, in.optional(2), "list of scales");
  require_shape({DType::float32, {2 * rank}}, in.optional(3), "region");
  Type type{in[0].dtype(), in.vector(1, rank)};
  require_samples(in[0], type);
  return type;
}

Type infer_type(const GridSample&, const Inputs& in) {
  // A cubic sample reads 4 pixels to the power of this.
  constexpr int64_t kMostAxes = 6;
  in.expect_at_most(2);
  require_float32(in[0]);
  require_rank_at_least(3, in[0]);
  require_rank_at_least(2, in[1]);
  const int64_t axes = in[0].rank() - 2;
  require_supported(axes <= kMostAxes, "it has {} spatial axes; the most is {}", axes, kMostAxes);
  Type type{DType::float32, in[1].shape()};
  type.shape.front() = in[0].shape().front();
  type.shape.back() = axes;
  require_shape(type, &in[1], "grid");
  type.shape.back() = in[0].shape().back();
  require_samples(in[0], type);
  return type;
}

Type infer_type(const RoiPool& op, const Inputs& in) {
  in.expect_at_most(3);
  require_float32(in[0]);
  require_rank(4, in[0]);
  require_rank(2, in[1]);
  const Dim& boxes = in[1].shape().front();
  require_shape({DType::float32, {boxes, 4}}, &in[1], "list of boxes");
  require_shape({DType::int64, {boxes}}, &in[2], "list of images");
  require(op.height > 0 && op.width > 0, "its output is {} by {}; expected at least 1 by 1", op.height, op.width);
  require(op.samples >= 0, "its sampling ratio is {}; expected at least 0", op.samples);
  Type type{DType::float32, {boxes, op.height, op.width, in[0].shape().back()}};
  require_samples(in[0], type);
  return type;
}

std::vector<Type> infer_type(const NonMaxSuppression&, const Inputs& in) {
  in.expect_at_most(5);
  require_float32(in[1]);
  require_rank(3, in[1]);
  const Dims& scores = in[1].shape();
  require_shape({DType::float32, {scores[0], scores[2], 4}}, &in[0], "tensor of boxes");
  require_shape({DType::float32, {}}, &in[2], "overlap threshold");
  require_shape({DType::float32, {}}, in.optional(3), "score threshold");
  const Dim most = min(max(in.vector(4, 1).front(), 0), scores[2]);
  return {{DType::int64, {scores[0] * scores[1] * most, 3}}, {DType::int64, {1}}};
}

}  // namespace offramp::ops

#include <algorithm>

#include "ops/geometry.h"
#include "ops/inference.h"

namespace offramp::ops {
namespace {

void require_indices(const Operand& indices) {
  require(indices.dtype() == DType::int32 || indices.dtype() == DType::int64,
          "its indices are {}; expected int32 or int64", to_string(indices.dtype()));
}

void check_element_indices(int64_t axis, const Operand& x, const Operand& indices) {
  require_axis(axis, x);
  require_indices(indices);
  require(indices.rank() == x.rank(), "its indices have {} dimensions; expected {}", indices.rank(), x.rank());
  for (int64_t i = 0; i < x.rank(); ++i) {
    const Dim spare = x.shape()[i] - indices.shape()[i];
    if (i != axis && spare.is_static() && spare.value() < 0) {
      fail(ErrorCode::invalid_model, "its indices {} reach beyond its data {}", to_string(indices.shape()),
           to_string(x.shape()));
    }
  }
}

/// The shape of what `indices` pick from `x`, each of their rows being one position.
Dims picked_shape(int64_t batch_axes, const Operand& x, const Operand& indices) {
  require_indices(indices);
  require(batch_axes >= 0 && batch_axes < indices.rank() && batch_axes <= x.rank(),
          "{} batch axes do not fit indices of {} dimensions", batch_axes, indices.rank());
  const Dim& depth = indices.shape().back();
  require_supported(depth.is_static(), "the last size of its indices must be fixed");
  require(depth.value() <= x.rank() - batch_axes, "its indices have {} coordinates, and its data {} dimensions",
          depth.value(), x.rank() - batch_axes);
  require(std::equal(x.shape().begin(), x.shape().begin() + batch_axes, indices.shape().begin(), may_equal),
          "its data and its indices differ on a batch axis");
  Dims shape(indices.shape().begin(), indices.shape().end() - 1);
  shape.insert(shape.end(), x.shape().begin() + batch_axes + depth.value(), x.shape().end());
  return shape;
}

}  // namespace

Type infer_type(const Reshape& op, const Inputs& in) {
  in.expect_at_most(2);
  const Dims asked = in.vector(1);
  const auto misfit = [&] {
    fail(ErrorCode::invalid_model, "{} cannot be reshaped to {}", to_string(in[0].shape()), to_string(asked));
  };
  Dims shape = asked;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (!op.copy_zeros || shape[i] != 0) continue;
    if (i >= in[0].rank()) misfit();
    shape[i] = in[0].shape()[i];
  }
  const Dim count = product(in[0].shape());
  if (const auto rest = std::ranges::find(shape, -1); rest != shape.end()) {
    *rest = 1;
    const Dim others = product(shape);
    if (others == 0 || std::ranges::find(shape, -1) != shape.end()) misfit();
    *rest = floor_div(count, others);
  }
  if (!may_equal(count, product(shape))) misfit();
  return {in[0].dtype(), shape};
}

Type infer_type(const Transpose& op, const Inputs& in) {
  in.expect_at_most(1);
  if (!std::ranges::is_permutation(op.order, iota(in[0].rank()))) {
    fail(ErrorCode::invalid_model, "{} is not an order of {} axes", to_string(op.order), in[0].rank());
  }
  return {in[0].dtype(), permuted(in[0].shape(), op.order)};
}

Type infer_type(const Concat& op, const Inputs& in) {
  require_axis(op.axis, in[0]);
  Type type = in[0].type;
  for (size_t i = 1; i < in.size(); ++i) {
    require_type(type.dtype, in[i]);
    const Dims& part = in[i].shape();
    bool fits = in[i].rank() == type.rank();
    for (int64_t axis = 0; fits && axis < type.rank(); ++axis) {
      if (axis == op.axis) {
        type.shape[axis] = type.shape[axis] + part[axis];
      } else {
        fits = may_equal(type.shape[axis], part[axis]);
        if (part[axis].is_static()) type.shape[axis] = part[axis];
      }
    }
    if (!fits) {
      fail(ErrorCode::invalid_model, "{} and {} cannot be joined on axis {}", to_string(in[0].shape()), to_string(part),
           op.axis);
    }
  }
  return type;
}

Type infer_type(const Slice&, const Inputs& in) {
  in.expect_at_most(4);
  Type type = in[0].type;
  const Dims starts = in.vector(1, type.rank());
  const Dims ends = in.vector(2, type.rank());
  const Dims steps = in.vector(3, type.rank());
  for (int64_t i = 0; i < type.rank(); ++i) {
    type.shape[i] = slice_range(type.shape[i], starts[i], ends[i], steps[i]).count;
  }
  return type;
}

Type infer_type(const Pad& op, const Inputs& in) {
  in.expect_at_most(3);
  Type type = in[0].type;
  require_shape({type.dtype, {}}, in.optional(1), "value");
  const Dims pads = in.vector(2, 2 * type.rank());
  for (int64_t i = 0; i < type.rank(); ++i) {
    const Dim& before = pads[i];
    const Dim& after = pads[type.rank() + i];
    const Dim kept = type.shape[i] + min(before, 0) + min(after, 0);
    type.shape[i] = type.shape[i] + before + after;
    if (op.mode != Pad::Mode::constant && kept.is_static() && kept.value() <= 0) {
      require(may_equal(type.shape[i], 0), "axis {} has no elements to pad with", i);
    }
  }
  return type;
}

Type infer_type(const Expand&, const Inputs& in) {
  in.expect_at_most(2);
  return {in[0].dtype(), broadcast_shapes(in[0].shape(), in.vector(1))};
}

Type infer_type(const Gather& op, const Inputs& in) {
  in.expect_at_most(2);
  require_axis(op.axis, in[0]);
  require_indices(in[1]);
  Type type = in[0].type;
  type.shape.insert(type.shape.erase(type.shape.begin() + op.axis), in[1].shape().begin(), in[1].shape().end());
  return type;
}

Type infer_type(const GatherElements& op, const Inputs& in) {
  in.expect_at_most(2);
  check_element_indices(op.axis, in[0], in[1]);
  return {in[0].dtype(), in[1].shape()};
}

Type infer_type(const GatherND& op, const Inputs& in) {
  in.expect_at_most(2);
  return {in[0].dtype(), picked_shape(op.batch_axes, in[0], in[1])};
}

Type infer_type(const ScatterElements& op, const Inputs& in) {
  in.expect_at_most(3);
  if (op.combine != Combine::replace) require_compute_type(in[0]);
  check_element_indices(op.axis, in[0], in[1]);
  require_shape({in[0].dtype(), in[1].shape()}, &in[2], "tensor of updates");
  return in[0].type;
}

Type infer_type(const ScatterND& op, const Inputs& in) {
  in.expect_at_most(3);
  if (op.combine != Combine::replace) require_compute_type(in[0]);
  require_shape({in[0].dtype(), picked_shape(0, in[0], in[1])}, &in[2], "tensor of updates");
  return in[0].type;
}

std::vector<Type> infer_type(const NonZero&, const Inputs& in) {
  in.expect_at_most(1);
  require_type(DType::boolean, in[0]);
  return {{DType::int64, {in[0].rank(), product(in[0].shape())}}, {DType::int64, {1}}};
}

Type infer_type(const Shape& op, const Inputs& in) {
  require(in.size() == op.axes.size(), "it has {} inputs and {} axes", in.size(), op.axes.size());
  require(op.values.size() <= kMostContents, "it has {} values; the most is {}", op.values.size(), kMostContents);
  require(std::ranges::none_of(op.values, &Dim::is_unknown), "one of its values is unknown");
  for (size_t i = 0; i < in.size(); ++i) require_axis(op.axes[i], in[i]);
  return {DType::int64, {static_cast<int64_t>(op.values.size())}};
}

}  // namespace offramp::ops

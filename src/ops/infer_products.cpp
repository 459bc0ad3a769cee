#include <algorithm>

#include "ops/geometry.h"
#include "ops/inference.h"

namespace offramp::ops {
namespace {

/// Keeps every product of a window's numbers and a tensor's sizes far from overflow.
constexpr int64_t kLargestWindowNumber = int64_t{1} << 24;

void check_list(const Ints& values, size_t length, int64_t least, std::string_view role) {
  if (values.empty()) return;
  require(values.size() == length, "it has {} {}; expected {}", values.size(), role, length);
  for (const int64_t value : values) {
    require(value >= least, "its {} include {}; expected at least {}", role, value, least);
    require_supported(value <= kLargestWindowNumber, "its {} include {}; the most is {}", role, value,
                      kLargestWindowNumber);
  }
}

/// Returns the number of spatial axes.
size_t check_window(const Window& window, const Operand& x) {
  require_rank_at_least(3, x);
  const size_t axes = x.rank() - 2;
  check_list(window.strides, axes, 1, "strides");
  check_list(window.dilations, axes, 1, "dilations");
  check_list(window.pads, 2 * axes, 0, "pads");
  return axes;
}

void check_weights(const Inputs& in, int64_t groups) {
  in.expect_at_most(3);
  require_type(in[0].dtype(), in[1]);
  const Dims& weights = in[1].shape();
  require(in[1].rank() == in[0].rank(), "its weights have {} dimensions; expected {}", in[1].rank(), in[0].rank());
  require(std::find(weights.begin() + 2, weights.end(), 0) == weights.end(), "its kernel is empty");
  require(groups > 0 && (!weights[0].is_static() || weights[0].value() % groups == 0),
          "{} channels do not make {} groups", to_string(weights[0]), groups);
}

void require_channels(const Operand& x, const Dim& expected) {
  require(may_equal(x.shape().back(), expected), "its input has {} channels; its weights expect {}",
          to_string(x.shape().back()), to_string(expected));
}

Dim checked_output(const Window& window, size_t axis, const Dim& input, const Dim& kernel, bool ceil_mode) {
  Dim output = window_output(window, axis, input, kernel, ceil_mode);
  if (output.is_static() && output.value() <= 0 && (input != 0 || output != 0)) {
    fail(ErrorCode::invalid_model, "its input has size {} on spatial axis {}, too small for a kernel of {}",
         to_string(input), axis, to_string(kernel));
  }
  return output;
}

}  // namespace

Type infer_type(const MatMul& op, const Inputs& in) {
  in.expect_at_most(3);
  require_compute_type(in[0]);
  require_type(in[0].dtype(), in[1]);
  require_rank_at_least(2, in[0]);
  require_rank_at_least(2, in[1]);
  const Dims& a = in[0].shape();
  const Dims& b = in[1].shape();
  const Dim& depth = b[b.size() - (op.transpose_b ? 1 : 2)];
  const Dim& columns = b[b.size() - (op.transpose_b ? 2 : 1)];
  if (!may_equal(a.back(), depth)) {
    fail(ErrorCode::invalid_model, "{} cannot be multiplied by {}{}", to_string(a), to_string(b),
         op.transpose_b ? " transposed" : "");
  }
  require_shape({in[0].dtype(), {columns}}, in.optional(2), "bias");
  Dims shape = broadcast_shapes({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  shape.insert(shape.end(), {a[a.size() - 2], columns});
  return {in[0].dtype(), shape};
}

Type infer_type(const Attention&, const Inputs& in) {
  in.expect_at_most(5);
  require_float32(in[0]);
  for (size_t i = 0; i < 5; ++i) {
    if (i >= 3 && !in.optional(i)) continue;
    require_type(i == 4 ? DType::boolean : DType::float32, in[i]);
    require(in[i].rank() == 4, "input {} has {} dimensions; expected 4", i, in[i].rank());
  }
  const Dims& q = in[0].shape();
  const Dims& k = in[1].shape();
  const Dims& v = in[2].shape();
  if (!may_equal(q[3], k[3]) || !may_equal(k[1], v[1])) {
    fail(ErrorCode::invalid_model, "its queries {}, keys {} and values {} do not fit each other", to_string(q),
         to_string(k), to_string(v));
  }
  Dims rows = broadcast_shapes({q[0], q[2], q[1]}, broadcast_shapes({k[0], k[2], 1}, {v[0], v[2], 1}));
  for (const Operand* mask : {in.optional(3), in.optional(4)}) {
    if (!mask) continue;
    const Dims& shape = mask->shape();
    require(shape[3] == 1 || may_equal(shape[3], k[1]), "its mask covers {} keys; there are {}", to_string(shape[3]),
            to_string(k[1]));
    rows = broadcast_shapes(rows, {shape[0], shape[1], shape[2]});
  }
  return {DType::float32, {rows[0], rows[2], rows[1], v[3]}};
}

std::vector<Type> infer_type(const Recurrent& op, const Inputs& in) {
  const bool is_lstm = op.kind == Recurrent::Kind::lstm;
  in.expect_at_most(op.kind == Recurrent::Kind::rnn ? 5 : 6);
  require_float32(in[0]);
  require(in[0].rank() == 3 && in[1].rank() == 2, "its input and weights have {} and {} dimensions; expected 3 and 2",
          in[0].rank(), in[1].rank());
  const Dims& x = in[0].shape();
  const Dim& hidden = in[1].shape()[1];
  const Type state{DType::float32, {x[1], hidden}};
  require_shape({DType::float32, {hidden * op.gates(), hidden}}, &in[1], "matrix of recurrent weights");
  require_shape({DType::float32, {x[0], x[1], hidden * op.gates()}}, &in[0], "input's product");
  require_shape(state, in.optional(2), "first state");
  require(is_lstm || !in.optional(3), "only an LSTM has a cell");
  require_shape(state, in.optional(3), "first cell");
  require_shape({DType::int64, {x[1]}}, in.optional(4), "list of lengths");
  require_shape({DType::float32, {is_lstm ? hidden * 3 : hidden}}, in.optional(5),
                is_lstm ? "list of peepholes" : "bias");
  std::vector<Type> outputs(is_lstm ? 3 : 2, state);
  outputs.front().shape = {x[0], x[1], hidden};
  return outputs;
}

Type infer_type(const Conv& op, const Inputs& in) {
  if (in[0].dtype() != DType::int32) require_float32(in[0]);
  const size_t axes = check_window(op.window, in[0]);
  check_weights(in, op.groups);
  const Dims& weights = in[1].shape();
  require_channels(in[0], weights[1] * op.groups);
  require_shape({in[0].dtype(), {weights[0]}}, in.optional(2), "bias");
  Type type = in[0].type;
  for (size_t i = 0; i < axes; ++i) {
    type.shape[i + 1] = checked_output(op.window, i, type.shape[i + 1], weights[i + 2], false);
  }
  type.shape.back() = weights[0];
  return type;
}

Type infer_type(const ConvTranspose& op, const Inputs& in) {
  require_float32(in[0]);
  const size_t axes = check_window(op.window, in[0]);
  check_weights(in, op.groups);
  check_list(op.output_padding, axes, 0, "output paddings");
  check_list(op.output_sizes, axes, 0, "output sizes");
  const Dims& weights = in[1].shape();
  require_channels(in[0], weights[0]);
  Type type = in[0].type;
  for (size_t i = 0; i < axes; ++i) type.shape[i + 1] = transposed_output(op, i, type.shape[i + 1], weights[i + 2]);
  type.shape.back() = weights[1] * op.groups;
  require_shape({DType::float32, {type.shape.back()}}, in.optional(2), "bias");
  return type;
}

Type infer_type(const Pool& op, const Inputs& in) {
  in.expect_at_most(1);
  require_float32(in[0]);
  const size_t axes = check_window(op.window, in[0]);
  require(!op.kernel.empty(), "it has no kernel sizes");
  check_list(op.kernel, axes, 1, "kernel sizes");
  Type type = in[0].type;
  for (size_t i = 0; i < axes; ++i) {
    type.shape[i + 1] = checked_output(op.window, i, type.shape[i + 1], op.kernel[i], op.ceil_mode);
  }
  return type;
}

}  // namespace offramp::ops

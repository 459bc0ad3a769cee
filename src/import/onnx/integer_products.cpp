#include "import/onnx/lowerings.h"
#include "import/onnx/quantisation.h"
#include "import/onnx/windows.h"

// Dynamic quantisation. An int32 product of bytes is written on casts of Dequantize with a scale of 1: that is exact as
// it stands, and keeps the bytes for whatever can multiply them.

namespace offramp::onnx {
namespace {

Value* bytes(const Call& call, size_t index, int64_t least_rank) {
  Value* x = call.input(index, least_rank);
  require(x->dtype() == DType::uint8 || x->dtype() == DType::int8, "its input {} is {}; expected uint8 or int8", index,
          to_string(x->dtype()));
  return x;
}

/// Shapes a scale or a zero point to broadcast. A vector goes along the axis that has `trailing_axes` after it.
Value* spread(const Call& call, Value* parameter, int64_t trailing_axes) {
  if (!parameter || product(parameter->shape()) == 1) return parameter ? call.as_scalar(parameter) : nullptr;
  return parameter->rank() == 1 ? call.with_trailing_axes(parameter, trailing_axes) : parameter;
}

Value* centred(const Call& call, Value* q, Value* zero) {
  return call.cast(call.emit(ops::Dequantize{}, {q, call.scalar(DType::float32, 1), zero}), DType::int32);
}

Value* matmul(const Call& call, Value* a, Value* b) { return lower_as("MatMul", call.with_inputs({a, b})).front(); }

Values matmul_integer(const Call& call) {
  Value* a = centred(call, bytes(call, 0, 1), spread(call, call.optional_input(2), 1));
  Value* b = centred(call, bytes(call, 1, 1), spread(call, call.optional_input(3), 0));
  return {matmul(call, a, b)};
}

Values conv_integer(const Call& call) {
  Value* x = bytes(call, 0, 3);
  Value* weights = bytes(call, 1, 3);
  Value* zero = call.optional_input(2) ? call.as_scalar(call.input(2)) : nullptr;
  const ops::Conv op{read_window(call, x->rank() - 2), call.integer("group", 1)};
  check_kernel_shape(call);
  Value* filters = centred(call, weights, spread(call, call.optional_input(3), weights->rank() - 1));
  return {call.channels_first(call.emit(op, {centred(call, call.channels_last(x), zero), filters}))};
}

/// The bytes, their scale and their zero point. The range that they cover includes zero.
Values quantize_by_range(const Call& call, Value* x) {
  require(x->dtype() == DType::float32, "its input is {}; expected float32", to_string(x->dtype()));
  const auto extreme = [&](ReduceKind reduction, BinaryKind kind) {
    return call.binary(kind, call.as_scalar(call.reduce(reduction, x, iota(x->rank()))), call.like(x, 0));
  };
  Value* least = extreme(ReduceKind::min, BinaryKind::min);
  Value* range = call.sub(extreme(ReduceKind::max, BinaryKind::max), least);
  Value* scale = call.div(call.select(call.equal(range, call.like(x, 0)), call.like(x, 1), range), call.like(x, 255));
  Value* zero = call.emit(ops::Quantize{}, {call.unary(UnaryKind::neg, least), scale});
  return {call.emit(ops::Quantize{}, {x, scale, zero}), scale, zero};
}

Values dynamic_quantize(const Call& call) { return quantize_by_range(call, call.input(0)); }

/// The result has the type of the weights' scale.
Value* real_product(const Call& call, Value* a, Value* b, Quantisation of_b, Value* bias) {
  Value* weights = dequantize(call, b, {spread(call, of_b.scale, 0), spread(call, of_b.zero, 0)});
  Value* y = matmul(call, a, weights);
  return call.cast(bias ? call.add(y, call.cast(bias, DType::float32)) : y, of_b.scale->dtype());
}

Values matmul_integer_to_float(const Call& call) {
  Value* a =
      dequantize(call, bytes(call, 0, 1), {spread(call, call.input(2), 1), spread(call, call.optional_input(4), 1)});
  return {real_product(call, a, bytes(call, 1, 1), {call.input(3), call.optional_input(5)}, call.optional_input(6))};
}

Values dynamic_quantize_matmul(const Call& call) {
  Value* a = call.emit(ops::Dequantize{}, quantize_by_range(call, call.input(0)));
  return {real_product(call, a, bytes(call, 1, 1), {call.input(2), call.optional_input(3)}, call.optional_input(4))};
}

}  // namespace

Lowerings integer_product_lowerings() {
  return {
      {"ConvInteger", conv_integer, 4, "auto_pad dilations group kernel_shape pads strides"},
      {"DynamicQuantizeLinear", dynamic_quantize},
      {"MatMulInteger", matmul_integer, 4},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul, 5},
      {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float, 7},
  };
}

}  // namespace offramp::onnx

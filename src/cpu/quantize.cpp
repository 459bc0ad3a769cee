#include "cpu/integer/group.h"
#include "cpu/prepare.h"
#include "cpu/traits.h"
#include "cpu/walk.h"

// Quantize and Dequantize in all their forms. A Walk's tensors are x, the scale, the zero point and the output.

namespace offramp::cpu {
namespace {

/// Calls `function(x, scale, zero)` for each element.
template <class X, class Zero, class Y, class Function>
void map_block(const Block& block, const Call& call, bool has_zero, const Function& function) {
  static constexpr Zero kZero = 0;
  const Axis columns = block.columns;
  for (int64_t row = 0; row < block.rows.size; ++row) {
    const X* x = call.input<X>(0) + block.offset(0, row);
    const float* scale = call.input<float>(1) + block.offset(1, row);
    const Zero* zero = has_zero ? call.input<Zero>(2) + block.offset(2, row) : &kZero;
    Y* y = call.output<Y>() + block.offset(3, row);
    if (columns.strides[1] == 0 && columns.strides[2] == 0) {
      const float one_scale = *scale;
      const Zero one_zero = *zero;
      for (int64_t i = 0; i < columns.size; ++i) y[i] = function(x[i], one_scale, one_zero);
    } else {
      for (int64_t i = 0; i < columns.size; ++i) {
        y[i] = function(x[i], scale[i * columns.strides[1]], has_zero ? zero[i * columns.strides[2]] : kZero);
      }
    }
  }
}

template <class X, class Zero, class Y, class Function>
Kernel map_kernel(const Signature& signature, const Function& function) {
  const Ints& shape = signature.outputs[0].shape;
  const bool has_zero = signature.has_input(2);
  const Walk walk(shape, {dense_strides(shape), signature.inputs[1].broadcast_strides(shape.size()),
                          has_zero ? signature.inputs[2].broadcast_strides(shape.size()) : Ints(shape.size()),
                          dense_strides(shape)});
  const auto run = [=](const Call& call) {
    walk.run(call.pool, 2, [&](const Block& block) { map_block<X, Zero, Y>(block, call, has_zero, function); });
  };
  return {.name = typed_name("plain", signature), .run = run};
}

template <class T>
Kernel quantize_kernel(IntegerRange range, const Signature& signature) {
  using Wide = std::conditional_t<sizeof(T) <= 2, float, double>;
  const auto least = static_cast<Wide>(range.least);
  const auto greatest = static_cast<Wide>(range.greatest);
  return map_kernel<float, T, T>(signature, [=](float x, float scale, T zero) {
    // Adding this leaves no bits for a fraction, which rounds to even without a call of the C library.
    constexpr Wide kRounder = Wide{1.5} / std::numeric_limits<Wide>::epsilon();
    const Wide steps = std::min(std::max<Wide>(least - zero, x / scale), greatest - zero);
    return static_cast<T>(steps + kRounder - kRounder + zero);
  });
}

template <class T>
Kernel dequantize_kernel(const Signature& signature) {
  using Wide = std::conditional_t<sizeof(T) <= 2, int32_t, double>;
  return map_kernel<T, T, float>(signature, [](T q, float scale, T zero) {
    return static_cast<float>(static_cast<Wide>(q) - static_cast<Wide>(zero)) * scale;
  });
}

/// Whether the integers are bytes with one scale and one zero point, which the vector loops take.
bool has_one_encoding(DType dtype, const Signature& signature) {
  return bit_width(dtype) == 8 && signature.inputs[1].size() == 1 &&
         (!signature.has_input(2) || signature.inputs[2].size() == 1);
}

/// Calls `convert(call, encoding, begin, count)` on ranges of the elements.
template <class Convert>
Kernel vector_kernel(DType dtype, const Signature& signature, const Convert& convert) {
  const auto run = [=, size = signature.outputs[0].size(), has_zero = signature.has_input(2)](const Call& call) {
    const Encoding encoding = read_encoding(dtype, call.inputs[1], has_zero ? call.inputs[2] : nullptr);
    call.pool.run_ranges(size, 1,
                         [&](int64_t begin, int64_t end, int) { convert(call, encoding, begin, end - begin); });
  };
  return {.name = typed_name("vector", signature), .run = run};
}

}  // namespace

Kernel prepare(const ops::Quantize& op, const Signature& signature) {
  if (has_one_encoding(op.to, signature)) {
    const auto convert = [&kernels = signature.kernels.integer](const Call& call, Encoding to, int64_t i,
                                                                int64_t count) {
      kernels.quantise(call.input<float>(0) + i, to.scale, {.zero = to.unsigned_zero(), .flip = to.flip()},
                       call.output<uint8_t>() + i, count);
    };
    return vector_kernel(op.to, signature, convert);
  }
  return visit_dtype(signature.outputs[0].dtype, [&]<class T>(T) -> Kernel {
    if constexpr (std::is_integral_v<T> && sizeof(T) <= 4) return quantize_kernel<T>(integer_range(op.to), signature);
    return {};
  });
}

Kernel prepare(const ops::Dequantize&, const Signature& signature) {
  if (has_one_encoding(signature.inputs[0].dtype, signature)) {
    const auto convert = [&kernels = signature.kernels.integer](const Call& call, Encoding from, int64_t i,
                                                                int64_t count) {
      kernels.dequantise(call.input<uint8_t>(0) + i, {from.scale, from.unsigned_zero(), from.flip()},
                         call.output<float>() + i, count);
    };
    return vector_kernel(signature.inputs[0].dtype, signature, convert);
  }
  return visit_dtype(signature.inputs[0].dtype, [&]<class T>(T) -> Kernel {
    if constexpr (std::is_integral_v<T>) return dequantize_kernel<T>(signature);
    return {};
  });
}

}  // namespace offramp::cpu

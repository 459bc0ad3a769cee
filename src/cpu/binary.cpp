#include "cpu/chain.h"
#include "cpu/prepare.h"
#include "cpu/scalar.h"
#include "cpu/traits.h"
#include "cpu/walk.h"
#include "kernels/vector.h"

// Element-wise ops of several inputs. A Walk's tensors are the inputs, in order, and then the output.

namespace offramp::cpu {
namespace {

using BinaryKind = ops::Binary::Kind;
using BlockLoop = void (*)(const Block&, const Call&);

template <class Loop>
Kernel broadcast_kernel(const std::string& name, const Signature& signature, int64_t cost, const Loop& loop) {
  const Ints& shape = signature.outputs[0].shape;
  std::vector<Ints> strides;
  strides.reserve(signature.inputs.size() + 1);
  for (const Slot& input : signature.inputs) strides.push_back(input.broadcast_strides(shape.size()));
  strides.push_back(dense_strides(shape));
  const auto run = [=, walk = Walk(shape, strides)](const Call& call) {
    walk.run(call.pool, cost, [&](const Block& block) { loop(block, call); });
  };
  return {.name = name, .run = run, .may_overwrite = inputs_like_output(signature)};
}

template <class T, auto kFunction>
void plain_loop(const Block& block, const Call& call) {
  using Result = decltype(kFunction(T{}, T{}));
  const Axis columns = block.columns;
  for (int64_t row = 0; row < block.rows.size; ++row) {
    const T* a = call.input<T>(0) + block.offset(0, row);
    const T* b = call.input<T>(1) + block.offset(1, row);
    Result* y = call.output<Result>() + block.offset(2, row);
    if constexpr (std::is_same_v<T, Bool>) {
      if (columns.strides[0] == 1 && columns.strides[1] == 1) {  // as for masks: a loop that the compiler vectorises
        std::transform(a, a + columns.size, b, y, [](T u, T v) { return kFunction(u, v); });
        continue;
      }
    }
    for (int64_t i = 0; i < columns.size; ++i) y[i] = kFunction(a[i * columns.strides[0]], b[i * columns.strides[1]]);
  }
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    T result = 1;
    if (exponent < 0) base = divide<T>(1, base);
    for (; exponent != 0; exponent /= 2, base = multiply(base, base)) {
      if (exponent % 2 != 0) result = multiply(result, base);
    }
    return result;
  }
}

template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    return subtract(a, multiply(divide(a, b), b));
  }
}

template <class T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
T prelu(T a, T b) {
  return a < 0 ? multiply(a, b) : a;
}

template <BinaryKind kKind, class T>
T bitwise(T a, T b) {
  if constexpr (std::is_same_v<T, Bool>) {
    return {static_cast<uint8_t>(bitwise<kKind, int>(a.byte != 0, b.byte != 0))};
  } else if constexpr (kKind == BinaryKind::shift_left || kKind == BinaryKind::shift_right) {
    if (as_wrapping(b) >= 8 * sizeof(T)) return 0;
    return static_cast<T>(kKind == BinaryKind::shift_left ? as_wrapping(a) << b : as_wrapping(a) >> b);
  } else {
    return kKind == BinaryKind::bit_and ? a & b : kKind == BinaryKind::bit_or ? a | b : a ^ b;
  }
}

template <class T>
BlockLoop bitwise_loop(BinaryKind kind) {
  if (kind == BinaryKind::bit_and) return plain_loop<T, bitwise<BinaryKind::bit_and, T>>;
  if (kind == BinaryKind::bit_or) return plain_loop<T, bitwise<BinaryKind::bit_or, T>>;
  if (kind == BinaryKind::bit_xor) return plain_loop<T, bitwise<BinaryKind::bit_xor, T>>;
  if (kind == BinaryKind::shift_left) return plain_loop<T, bitwise<BinaryKind::shift_left, T>>;
  return plain_loop<T, bitwise<BinaryKind::shift_right, T>>;
}

template <class T>
BlockLoop arithmetic_loop(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::add: return plain_loop<T, add<T>>;
    case BinaryKind::sub: return plain_loop<T, subtract<T>>;
    case BinaryKind::mul: return plain_loop<T, multiply<T>>;
    case BinaryKind::div: return plain_loop<T, divide<T>>;
    case BinaryKind::pow: return plain_loop<T, power<T>>;
    case BinaryKind::min: return plain_loop<T, minimum<T>>;
    case BinaryKind::max: return plain_loop<T, maximum<T>>;
    case BinaryKind::mod: return plain_loop<T, floored_remainder<T>>;
    case BinaryKind::fmod: return plain_loop<T, truncated_remainder<T>>;
    default: return plain_loop<T, prelu<T>>;
  }
}

BlockLoop binary_loop(BinaryKind kind, DType dtype) {
  if (kind < BinaryKind::bit_and)
    return visit_compute_type(dtype, [&]<class T>(T) { return arithmetic_loop<T>(kind); });
  if (dtype == DType::boolean) return bitwise_loop<Bool>(kind);
  return dtype == DType::int32 ? bitwise_loop<int32_t>(kind) : bitwise_loop<int64_t>(kind);
}

/// A float32 tensor to one power. Small ones are a few products, whose rounding stays near that of `pow`.
Kernel scalar_power_kernel(const Signature& signature) {
  const auto loop = [raise = signature.kernels.vector.raise](const Block& block, const Call& call) {
    const float exponent = *call.input<float>(1);
    const float size = std::abs(exponent);
    if (size != 0.5F && size != 1 && size != 2 && size != 3 && size != 4) {
      return plain_loop<float, power<float>>(block, call);
    }
    raise(call.input<float>(0) + block.start[0], exponent, call.output<float>() + block.start[2], block.columns.size);
  };
  return broadcast_kernel(typed_name("scalar power", signature), signature, 2, loop);
}

template <ops::Compare::Kind kKind, class T>
Bool compare(T a, T b) {
  return {kKind == ops::Compare::Kind::equal ? a == b : kKind == ops::Compare::Kind::less ? a < b : a <= b};
}

/// `Word` is any type of the elements' size. Both are read, so that the choice needs no branch.
template <class Word>
void select_loop(const Block& block, const Call& call) {
  const Axis columns = block.columns;
  for (int64_t row = 0; row < block.rows.size; ++row) {
    const Bool* condition = call.input<Bool>(0) + block.offset(0, row);
    const Word* a = call.input<Word>(1) + block.offset(1, row);
    const Word* b = call.input<Word>(2) + block.offset(2, row);
    Word* y = call.output<Word>() + block.offset(3, row);
    if (columns.strides[0] == 1 && columns.strides[1] == 0 && columns.strides[2] == 0) {
      std::transform(condition, condition + columns.size, y, [u = *a, v = *b](Bool flag) { return flag.byte ? u : v; });
      continue;
    }
    for (int64_t i = 0; i < columns.size; ++i) {
      const Word mask = condition[i * columns.strides[0]].byte ? ~Word{0} : 0;
      y[i] = (a[i * columns.strides[1]] & mask) | (b[i * columns.strides[2]] & ~mask);
    }
  }
}

}  // namespace

Kernel prepare(const ops::Binary& op, const Signature& signature) {
  const DType dtype = signature.inputs[0].dtype;
  if (dtype == DType::float32) {
    if (can_chain(op)) return prepare_chain(op, {}, signature);
    if (op.kind == BinaryKind::pow && (signature.whole ? *signature.whole : signature).inputs[1].size() == 1)
      return scalar_power_kernel(signature);
  }
  // The remainder of two floats takes a step for each bit between their exponents.
  const bool is_slow = is_float(dtype) && (op.kind == BinaryKind::mod || op.kind == BinaryKind::fmod);
  return broadcast_kernel(typed_name("plain", signature), signature, is_slow ? 64 : 4, binary_loop(op.kind, dtype));
}

Kernel prepare(const ops::Compare& op, const Signature& signature) {
  using enum ops::Compare::Kind;
  const BlockLoop loop = visit_compute_type(signature.inputs[0].dtype, [&]<class T>(T) -> BlockLoop {
    if (op.kind == equal) return plain_loop<T, compare<equal, T>>;
    if (op.kind == less) return plain_loop<T, compare<less, T>>;
    return plain_loop<T, compare<less_equal, T>>;
  });
  return broadcast_kernel(typed_name("plain", signature), signature, 2, loop);
}

Kernel prepare(const ops::Select&, const Signature& signature) {
  const DType dtype = signature.outputs[0].dtype;
  const size_t bytes = byte_size(dtype);
  const BlockLoop loop = bytes == 1   ? select_loop<uint8_t>
                         : bytes == 2 ? select_loop<uint16_t>
                         : bytes == 4 ? select_loop<uint32_t>
                                      : select_loop<uint64_t>;
  return broadcast_kernel(std::string("plain ").append(to_string(dtype)), signature, 2, loop);
}

}  // namespace offramp::cpu

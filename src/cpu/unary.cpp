#include <numbers>

#include "cpu/chain.h"
#include "cpu/prepare.h"
#include "cpu/scalar.h"
#include "cpu/traits.h"

namespace offramp::cpu {
namespace {

using UnaryKind = ops::Unary::Kind;

/// Roughly what an element costs, in copied floats, where a function of the C library computes it.
constexpr int64_t kLibraryCost = 16;

template <class From, class To = From, class F>
Kernel plain_kernel(const Signature& signature, int64_t cost, const F& function) {
  const auto run = [=, count = signature.outputs[0].size()](const Call& call) {
    call.pool.run_ranges(count, cost, [&](int64_t begin, int64_t end, int) {
      const From* x = call.input<From>(0);
      To* y = call.output<To>();
      for (int64_t i = begin; i < end; ++i) y[i] = function(x[i]);
    });
  };
  return {.name = typed_name("plain", signature), .run = run, .may_overwrite = inputs_like_output(signature)};
}

template <class T>
T of_integer(UnaryKind kind, T x) {
  switch (kind) {
    case UnaryKind::abs: return x < 0 ? subtract<T>(0, x) : x;
    case UnaryKind::neg: return subtract<T>(0, x);
    case UnaryKind::sign: return (x > 0) - (x < 0);
    case UnaryKind::relu: return std::max<T>(x, 0);
    default: return ~x;
  }
}

template <class T>
T of_float(UnaryKind kind, T alpha, T beta, T x) {
  const auto clamp = [](T value, T low, T high) { return std::min(std::max(value, low), high); };
  const auto gated = [x](T gate) { return gate == 0 ? std::copysign(gate, x) : x * gate; };
  const auto sigmoid = [](T value) { return 1 / (1 + std::exp(-value)); };
  switch (kind) {
    case UnaryKind::abs: return std::abs(x);
    case UnaryKind::neg: return -x;
    case UnaryKind::sign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case UnaryKind::relu: return x < 0 ? 0 : x;
    case UnaryKind::clamp: return clamp(x, alpha, beta);
    case UnaryKind::ceil: return std::ceil(x);
    case UnaryKind::floor: return std::floor(x);
    case UnaryKind::round: return std::nearbyint(x);
    case UnaryKind::reciprocal: return 1 / x;
    case UnaryKind::sqrt: return std::sqrt(x);
    case UnaryKind::exp: return std::exp(x);
    case UnaryKind::log: return std::log(x);
    case UnaryKind::erf: return std::erf(x);
    case UnaryKind::sin: return std::sin(x);
    case UnaryKind::cos: return std::cos(x);
    case UnaryKind::tan: return std::tan(x);
    case UnaryKind::asin: return std::asin(x);
    case UnaryKind::acos: return std::acos(x);
    case UnaryKind::atan: return std::atan(x);
    case UnaryKind::sinh: return std::sinh(x);
    case UnaryKind::cosh: return std::cosh(x);
    case UnaryKind::tanh: return std::tanh(x);
    case UnaryKind::asinh: return std::asinh(x);
    case UnaryKind::acosh: return std::acosh(x);
    case UnaryKind::atanh: return std::atanh(x);
    case UnaryKind::sigmoid: return sigmoid(x);
    case UnaryKind::silu: return gated(sigmoid(x));
    case UnaryKind::gelu: return gated(std::erfc(-x / std::numbers::sqrt2_v<T>) / 2);
    case UnaryKind::gelu_tanh:
      return gated(sigmoid(std::sqrt(8 / std::numbers::pi_v<T>) * (x + T(0.044715) * x * x * x)));
    case UnaryKind::softplus: return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
    case UnaryKind::leaky_relu: return x < 0 ? alpha * x : x;
    case UnaryKind::elu: return x < 0 ? alpha * std::expm1(x) : x;
    case UnaryKind::hard_sigmoid: return clamp(alpha * x + beta, 0, 1);
    case UnaryKind::hard_swish: return x * clamp(alpha * x + beta, 0, 1);
    case UnaryKind::bit_not:
    case UnaryKind::is_nan: break;
  }
  return x;
}

}  // namespace

Kernel prepare(const ops::Unary& op, const Signature& signature) {
  const DType dtype = signature.inputs[0].dtype;
  if (dtype == DType::boolean) return plain_kernel<Bool>(signature, 1, [](Bool x) { return Bool{x.byte == 0}; });
  if (dtype == DType::float32 && can_chain(op)) return prepare_chain(op, {}, signature);
  return visit_compute_type(dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      return plain_kernel<T>(signature, 2, [op](T x) { return of_integer(op.kind, x); });
    } else {
      if (op.kind == UnaryKind::is_nan) return plain_kernel<T, Bool>(signature, 1, [](T x) { return Bool{is_nan(x)}; });
      return plain_kernel<T>(signature, kLibraryCost,
                             [op](T x) { return of_float(op.kind, convert<T>(op.alpha), convert<T>(op.beta), x); });
    }
  });
}

}  // namespace offramp::cpu

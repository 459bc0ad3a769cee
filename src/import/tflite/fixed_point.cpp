#include "import/tflite/fixed_point.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>

#include "base/elements.h"
#include "base/error.h"

namespace offramp::tflite {
namespace {

// 16-bit fixed point, held in ints. A name's suffix is the number of its bits before the point, where that is not 0.

constexpr int kOne = INT16_MAX;

int saturated(int x) { return std::clamp(x, INT16_MIN, INT16_MAX); }
int times(int a, int b) { return saturated((a * b + (1 << 14)) >> 15); }
int shifted(int x, int shift) { return (x + (x < 0 ? -1 : 1) * (1 << (shift - 1))) / (1 << shift); }
int fixed(double x, int integer_bits = 0) { return static_cast<int>(std::lround(std::ldexp(x, 15 - integer_bits))); }

/// A Taylor series around -1/8 covers [-1/4, 0), and each higher bit of x brings a factor.
int exp_of_negative(int x, int integer_bits) {
  static const std::array kFactors{fixed(std::exp(-0.25)), fixed(std::exp(-0.5)), fixed(std::exp(-1)),
                                   fixed(std::exp(-2)),    fixed(std::exp(-4)),   fixed(std::exp(-8)),
                                   fixed(std::exp(-16))};
  static const int kCentre = fixed(std::exp(-0.125));
  static const int kThird = fixed(1.0 / 3);
  if (x == 0) return kOne;
  const int quarter = 1 << (13 - integer_bits);
  const int part = (x & (quarter - 1)) - quarter;
  const int offset = part * (1 << integer_bits) + (1 << 12);
  const int square = times(offset, offset);
  const int higher = shifted(times(shifted(times(square, square), 2) + times(square, offset), kThird) + square, 1);
  int result = saturated(kCentre + times(kCentre, offset + higher));
  int quarters = (part - x) / quarter;
  for (const int factor : kFactors) {
    if (quarters % 2 != 0) result = times(result, factor);
    quarters /= 2;
  }
  return quarters == 0 ? result : 0;
}

/// 2 / (1 + x) with two bits before the point, by three steps of Newton's method.
int two_over_one_plus(int x) {
  constexpr int kOne2 = 1 << 13;
  const int half = (x + kOne + 1) / 2;
  int guess2 = fixed(48.0 / 17, 2) + times(half, fixed(-32.0 / 17, 2));
  for (int i = 0; i < 3; ++i) guess2 += saturated(4 * times(guess2, kOne2 - times(half, guess2)));
  return guess2;
}

int tanh_of(int x, int integer_bits) {
  const int size = saturated(4 * (two_over_one_plus(exp_of_negative(-std::abs(x), integer_bits + 1)) - (1 << 13)));
  return x == 0 ? 0 : x > 0 ? size : -size;
}

int sigmoid_of(int x) {
  const int upper = saturated(2 * two_over_one_plus(exp_of_negative(-std::abs(x), 3)));
  return x == 0 ? 1 << 14 : x > 0 ? upper : kOne - upper;
}

/// Negative indices count from the end, just as an int16's bits have it.
class FunctionTable {
 public:
  Value* look_up(const Emitter& e, Value* x, const std::function<int(int)>& function) {
    std::call_once(made_, [&] {
      values_.resize(1 << 16);
      for (size_t i = 0; i < values_.size(); ++i) values_[i] = static_cast<int16_t>(function(static_cast<int16_t>(i)));
    });
    const Tensor table = Tensor::view(DType::int16, {std::ssize(values_)}, values_.data());
    return e.cast(e.gather(e.graph().add_constant(table), x), DType::int64);
  }

 private:
  std::once_flag made_;
  /// No Tensor, which would stay charged to the first Session's memory.
  std::vector<int16_t> values_;
};

}  // namespace

Value* rounding_shift(const Emitter& e, Value* x, const Ints& shifts) {
  Ints divisors = shifts;
  Ints halves = shifts;
  for (size_t i = 0; i < shifts.size(); ++i) divisors[i] = int64_t{1} << shifts[i], halves[i] = divisors[i] / 2;
  Value* away = e.mul(e.unary(UnaryKind::sign, x), e.ints(halves));
  away = e.add(x, away);
  return e.div(away, e.ints(divisors));
}

Value* rescale(const Emitter& e, Value* x, const std::vector<float>& factors) {
  Ints multipliers(factors.size());
  Ints shifts(factors.size());
  for (size_t i = 0; i < factors.size(); ++i) {
    require(factors[i] >= 0 && factors[i] < 0x1p30, "its scales make a factor of {}", factors[i]);
    int exponent = 0;
    const double fraction = std::frexp(factors[i], &exponent);
    if (exponent < -31) continue;
    multipliers[i] = std::llround(std::ldexp(fraction, 31 + std::max(exponent, 0)));
    shifts[i] = std::max(-exponent, 0);
  }
  // Halves go up here. A shift takes its input as unsigned, so the product is raised above zero for it.
  Value* product = e.mul(x, e.ints(multipliers));
  product = e.add(product, e.dim((int64_t{1} << 62) + (1 << 30)));
  product = e.binary(BinaryKind::shift_right, product, e.dim(31));
  return rounding_shift(e, e.sub(product, e.dim(int64_t{1} << 31)), shifts);
}

Value* saturate(const Emitter& e, Value* x, int64_t least, int64_t most) {
  x = e.binary(BinaryKind::max, x, e.dim(least));
  return e.binary(BinaryKind::min, x, e.dim(most));
}

Value* fixed_tanh(const Emitter& e, Value* x, int integer_bits) {
  static std::array<FunctionTable, kMostIntegerBits + 1> tables;
  return tables.at(integer_bits).look_up(e, x, [=](int value) { return tanh_of(value, integer_bits); });
}

Value* fixed_sigmoid(const Emitter& e, Value* x) {
  static FunctionTable table;
  return table.look_up(e, x, sigmoid_of);
}

}  // namespace offramp::tflite

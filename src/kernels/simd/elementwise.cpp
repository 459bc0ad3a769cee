#include "kernels/simd/math.h"
#include "kernels/simd/vector.h"

namespace offramp::kernels::OFFRAMP_ISA {
namespace {

template <class F>
HWY_FLATTEN void map_with(const float* x, float* y, int64_t count, F function) {
  for_vectors(count, [=](int64_t i, auto lanes) { lanes.write(function(lanes.read(x + i)), y + i); });
}

Vec round_to_even(Vec x) {
#if HWY_TARGET == HWY_SCALAR
  return splat(__builtin_nearbyintf(hn::GetLane(x)));  // Highway's own takes the float just below a half up
#else
  return hn::Round(x);
#endif
}

/// pow(x, 0.5), which differs from the square root at -0 and at minus infinity.
Vec half_power(Vec x) { return hn::IfThenElse(x == splat(-kInfinity), splat(kInfinity), hn::Sqrt(x + zero())); }

/// sin(x), or with `cosine` that of a quarter turn more.
Vec sine(Vec x, bool cosine) {
  const auto by_library = [=](float angle) { return cosine ? __builtin_cosf(angle) : __builtin_sinf(angle); };
  if constexpr (kLanes == 1) return splat(by_library(hn::GetLane(x)));

  constexpr hn::RebindToUnsigned<Floats> kWords;
  const Vec rounder = splat(0x1.8p23F);
  const Vec rounded = fused(x, splat(0.636619772F), rounder);
  constexpr float kQuarterTurn[] = {0x1.921fb6p0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F};
  Vec rest = x;
  for (const float part : kQuarterTurn) rest = fused(rounded - rounder, splat(-part), rest);
  const Vec square = rest * rest;
  const Vec odd = fused(rest * square, polynomial(square, -1.F / 6, 1.F / 120, -1.F / 5040, 1.F / 362880), rest);
  const Vec even = polynomial(square, 1, -0.5F, 1.F / 24, -1.F / 720, 1.F / 40320, -1.F / 3628800);
  const auto quarters = hn::BitCast(kWords, rounded) + hn::Set(kWords, cosine ? 1 : 0);
  const Vec size = hn::IfThenElse(hn::RebindMask(kFloats, hn::TestBit(quarters, hn::Set(kWords, 1))), even, odd);
  const Vec y = hn::Xor(size, hn::BitCast(kFloats, hn::ShiftLeft<31>(hn::ShiftRight<1>(quarters))));

  // Beyond this, three parts of a quarter turn are too few.
  constexpr float kLargestAngle = 1e5F;
  const Vec near = cosine ? y : hn::IfThenElse(x == zero(), x, y);
  if (hn::AllFalse(kFloats, hn::Abs(x) > splat(kLargestAngle))) return near;
  HWY_ALIGN float angles[kLanes];
  HWY_ALIGN float results[kLanes];
  store(x, angles);
  store(near, results);
  for (int64_t i = 0; i < kLanes; ++i) {
    if (__builtin_fabsf(angles[i]) > kLargestAngle) results[i] = by_library(angles[i]);
  }
  return load(results);
}

struct Combination {
  Rows a;
  Rows b;
  float* y;
  int64_t y_stride;
  int64_t rows;
  int64_t columns;
};

template <bool kARepeats, bool kBRepeats, class F>
HWY_FLATTEN void combine_rows(Combination job, F function) {
  for (int64_t row = 0; row < job.rows; ++row) {
    const float* a = job.a.data + row * job.a.stride;
    const float* b = job.b.data + row * job.b.stride;
    float* y = job.y + row * job.y_stride;
    const Vec repeated = kARepeats ? splat(*a) : kBRepeats ? splat(*b) : zero();
    for_vectors(job.columns, [&](int64_t i, auto lanes) {
      lanes.write(function(kARepeats ? repeated : lanes.read(a + i), kBRepeats ? repeated : lanes.read(b + i)), y + i);
    });
  }
}

template <class F>
void combine_with(const Combination& job, F function) {
  if (job.a.repeats) return combine_rows<true, false>(job, function);
  if (job.b.repeats) return combine_rows<false, true>(job, function);
  combine_rows<false, false>(job, function);
}

}  // namespace

void map(Function function, const float* x, float* y, int64_t count) {
  switch (function) {
    case Function::abs: return map_with(x, y, count, [](Vec v) { return hn::AndNot(splat(-0.0F), v); });
    case Function::neg: return map_with(x, y, count, [](Vec v) { return hn::Neg(v); });
    case Function::ceil: return map_with(x, y, count, [](Vec v) { return hn::CopySign(hn::Ceil(v), v); });
    case Function::floor: return map_with(x, y, count, [](Vec v) { return hn::CopySign(hn::Floor(v), v); });
    case Function::round: return map_with(x, y, count, [](Vec v) { return round_to_even(v); });
    case Function::reciprocal: return map_with(x, y, count, [](Vec v) { return splat(1) / v; });
    case Function::sqrt: return map_with(x, y, count, [](Vec v) { return hn::Sqrt(v); });
    case Function::log: return map_with(x, y, count, [](Vec v) { return log(v); });
    case Function::sin: return map_with(x, y, count, [](Vec v) { return sine(v, false); });
    case Function::cos: return map_with(x, y, count, [](Vec v) { return sine(v, true); });
    case Function::softplus: return map_with(x, y, count, [](Vec v) { return softplus(v); });
  }
}

void raise(const float* x, float exponent, float* y, int64_t count) {
  if (exponent == 2) return map_with(x, y, count, [](Vec v) { return v * v; });
  if (exponent == 0.5F) return map_with(x, y, count, [](Vec v) { return half_power(v); });
  if (exponent == -0.5F) return map_with(x, y, count, [](Vec v) { return splat(1) / half_power(v); });
  const int factors = static_cast<int>(__builtin_fabsf(exponent));
  map_with(x, y, count, [=](Vec v) {
    const Vec factor = exponent < 0 ? splat(1) / v : v;
    Vec product = factor;
    for (int i = 1; i < factors; ++i) product = product * factor;
    return product;
  });
}

void combine(Arithmetic arithmetic, const Rows& a, const Rows& b, float* y, int64_t y_stride, int64_t rows,
             int64_t columns) {
  const Combination job{a, b, y, y_stride, rows, columns};
  switch (arithmetic) {
    case Arithmetic::add: return combine_with(job, [](Vec u, Vec v) { return u + v; });
    case Arithmetic::sub: return combine_with(job, [](Vec u, Vec v) { return u - v; });
    case Arithmetic::mul: return combine_with(job, [](Vec u, Vec v) { return u * v; });
    case Arithmetic::div: return combine_with(job, [](Vec u, Vec v) { return u / v; });
    case Arithmetic::min: return combine_with(job, [](Vec u, Vec v) { return minimum(u, v); });
    case Arithmetic::max: return combine_with(job, [](Vec u, Vec v) { return maximum(u, v); });
    case Arithmetic::prelu: return combine_with(job, [](Vec u, Vec v) { return hn::IfThenElse(u < zero(), u * v, u); });
  }
}

}  // namespace offramp::kernels::OFFRAMP_ISA

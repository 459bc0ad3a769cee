#include "kernels/simd/integer/loops.h"

namespace offramp::kernels::OFFRAMP_ISA::integer {
namespace {

/// Calls `body(first, count)` for whole vectors of bytes, with a count that the compiler knows, and then for the rest.
template <class Body>
OFFRAMP_INLINE void by_vectors(int64_t count, Body body) {
  int64_t first = 0;
  for (; first + kBytes <= count; first += kBytes) body(first, kBytes);
  if (first < count) body(first, count - first);
}

template <class Function>
OFFRAMP_INLINE void combine(const ByteRows a, const ByteRows b, const Rounder round, uint8_t* y, int64_t y_stride,
                            int64_t rows, int64_t columns, Function function) {
  const Centrer centre_a(a.scaling);
  const Centrer centre_b(b.scaling);
  for (int64_t row = 0; row < rows; ++row) {
    by_vectors(columns, [&](int64_t first, int64_t count) {
      const auto read = [&](const ByteRows& x) {
        const uint8_t* start = x.data + row * x.stride;
        return x.repeats ? splat<Bytes>(*start) : load_first(start + first, count);
      };
      const Four<Floats> left = centre_a(read(a));
      const Four<Floats> right = centre_b(read(b));
      Four<Floats> steps;
      OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) steps[v] = function(left[v], right[v]);
      store_first(round(steps), y + row * y_stride + first, count);
    });
  }
}

__attribute__((flatten)) void add(const ByteRows& a, const ByteRows& b, const Rounding& rounding, uint8_t* y,
                                  int64_t y_stride, int64_t rows, int64_t columns) {
  const auto a_scale = splat<Floats>(a.scaling.scale);
  const auto b_scale = splat<Floats>(b.scaling.scale);
  combine(a, b, Rounder(rounding), y, y_stride, rows, columns,
          [=](Floats left, Floats right) { return mul_add(left, a_scale, right * b_scale); });
}

__attribute__((flatten)) void mul(const ByteRows& a, const ByteRows& b, const Rounding& rounding, uint8_t* y,
                                  int64_t y_stride, int64_t rows, int64_t columns) {
  const auto scale = splat<Floats>(a.scaling.scale * b.scaling.scale);
  combine(a, b, Rounder(rounding), y, y_stride, rows, columns,
          [=](Floats left, Floats right) { return left * right * scale; });
}

__attribute__((flatten)) void look_up_all(const uint8_t* table, const uint8_t* x, uint8_t* y, int64_t size) {
  by_vectors(size, [=](int64_t first, int64_t count) {
    store_first(look_up(table, load_first(x + first, count)), y + first, count);
  });
}

__attribute__((flatten)) void flip(uint8_t flip, const uint8_t* x, uint8_t* y, int64_t size) {
  by_vectors(size,
             [=](int64_t first, int64_t count) { store_first(load_first(x + first, count) ^ flip, y + first, count); });
}

__attribute__((flatten)) void quantise(const float* x, float scale, const Rounding& rounding, uint8_t* y,
                                       int64_t size) {
  const Rounder round(rounding);
  // Division is slow. The products with the floats on each side of the reciprocal lie on each side of the quotient, so
  // where they give the same bytes, it does too.
  const bool has_reciprocal = scale > 0x1p-100F && scale < 0x1p100F;
  const auto below = as<float>(as<uint32_t>(1 / scale) - 1);
  const auto above = as<float>(as<uint32_t>(1 / scale) + 1);
  by_vectors(size, [&](int64_t first, int64_t count) {
    Four<Floats> values{};
    OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) {
      if (v * kLanes < count) values[v] = as<Floats>(load_first(x + first + v * kLanes, (count - v * kLanes) * 4));
    }
    const auto narrowed = [&](auto steps) {
      return narrow<false>({{steps(values[0]), steps(values[1]), steps(values[2]), steps(values[3])}}, round.zero);
    };
    Bytes bytes = narrowed([=](Floats value) { return value * below; });
    if (__builtin_expect(!has_reciprocal || !same(bytes, narrowed([=](Floats value) { return value * above; })), 0)) {
      bytes = narrowed([=](Floats value) { return value / scale; });
    }
    store_first(after_narrowing(round.limit(bytes)), y + first, count);
  });
}

__attribute__((flatten)) void dequantise(const uint8_t* x, const Scaling& scaling, float* y, int64_t size) {
  const Centrer centre(scaling);
  const float scale = scaling.scale;
  by_vectors(size, [&](int64_t first, int64_t count) {
    const Four<Floats> values = centre(before_widening(load_first(x + first, count)));
    OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) {
      if (v * kLanes >= count) continue;
      store_first(as<Bytes>(values[v] * scale), y + first + v * kLanes, (count - v * kLanes) * 4);
    }
  });
}

}  // namespace

extern const IntegerKernels kKernels;
constinit const IntegerKernels kKernels{
    .lanes = kLanes,
    .panel_vectors = kPanelVectors,
    .tile_rows = kTileRows,
    .signed_inputs = kSignedInputs,
    .short_sums = kShortSums,
    .requantising = kRequantising,
    .tap_group = kTapGroup,
#ifdef OFFRAMP_STAGED
    .staged = &kStagedKernels,
#endif
    .multiply = multiply,
    .subtract_zeros = subtract_zeros,
    .requantise = requantise,
    .requantise_and_add = requantise_and_add,
    .rescale = rescale,
    .depthwise = depthwise,
#ifdef OFFRAMP_QUAD_TAPS
    .depthwise_3x3 = depthwise_3x3,
#endif
    .max_pool = max_pool,
    .average_pool = average_pool,
    .add = add,
    .mul = mul,
    .look_up = look_up_all,
    .flip = flip,
    .quantise = quantise,
    .dequantise = dequantise,
};

}  // namespace offramp::kernels::OFFRAMP_ISA::integer

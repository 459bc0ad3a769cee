#include "kernels/simd/matrix.h"

namespace offramp::kernels::OFFRAMP_ISA {
namespace {

constexpr int kLatePoints = 6;
constexpr float kNear = kWinograd4Points[0];
constexpr float kFar = kWinograd4Points[1];
constexpr float kPointValues[] = {0, kNear, -kNear, kFar, -kFar};

/// One over the product of a point's distances from the other finite ones. It is left out of the weights.
constexpr float kNearScale = 0.5F / (kNear * kNear * (kNear * kNear - kFar * kFar));
constexpr float kFarScale = 0.5F / (kFar * kFar * (kFar * kFar - kNear * kNear));
constexpr float kScales[] = {1 / (kNear * kNear * kFar * kFar), kNearScale, kNearScale, kFarScale, kFarScale, 1};

/// One row of points. The first and the last are those of one row of taps, and the others mix all three.
template <bool kMixes>
HWY_NOINLINE void multiply_point_row(const LateProduct& p, int row, Prefetcher prefetch) {
  constexpr int64_t kRowFloats = kLatePoints * kLateTiles * kLanes;
  Vec sums[kLatePoints][kLateTiles];
  OFFRAMP_UNROLL for (auto& point : sums) { OFFRAMP_UNROLL for (Vec& sum : point) sum = zero(); }
  const Vec value = splat(kMixes ? kPointValues[row] : 0);
  const float* taps = p.taps + (!kMixes && row > 0 ? 6 * kLanes : 0);
  for (int64_t first = 0; first < p.depth; first += kLanes) {
    const float* inputs = p.inputs + first / kLanes * kLatePoints * kRowFloats + row * kRowFloats;
    for (const float* end = inputs + smaller(p.depth - first, kLanes); inputs != end; ++inputs, taps += 9 * kLanes) {
      Vec mixed[3];
      OFFRAMP_UNROLL for (int x = 0; x < 3; ++x) {
        const auto tap = [=](int y) { return load(taps + (y * 3 + x) * kLanes); };
        mixed[x] = kMixes ? hn::MulAdd(hn::MulAdd(tap(2), value, tap(1)), value, tap(0)) : tap(0);
      }
      const auto add = [&](int point, Vec weight) {
        OFFRAMP_UNROLL for (int tile = 0; tile < kLateTiles; ++tile) {
          const Vec input = splat(inputs[(point * kLateTiles + tile) * kLanes]);
          sums[point][tile] = hn::MulAdd(input, weight, sums[point][tile]);
        }
      };
      add(0, mixed[0]);
      add(5, mixed[2]);
      OFFRAMP_UNROLL for (int point = 1; point < 5; point += 2) {
        const float at = kPointValues[point];
        const Vec even = hn::MulAdd(mixed[2], splat(at * at), mixed[0]);
        add(point, hn::MulAdd(mixed[1], splat(at), even));
        add(point + 1, hn::NegMulAdd(mixed[1], splat(at), even));
        prefetch();
      }
    }
  }
  float* to = p.products + row * kRowFloats;
  const bool continues = p.continues;
  OFFRAMP_UNROLL for (int point = 0; point < kLatePoints; ++point) {
    const Vec scale = splat(kScales[row] * kScales[point]);
    OFFRAMP_UNROLL for (int tile = 0; tile < kLateTiles; ++tile, to += kLanes) {
      store(hn::MulAdd(sums[point][tile], scale, continues ? load(to) : zero()), to);
    }
  }
}

}  // namespace

void multiply_late(const LateProduct& product) {
  const int64_t fetches = 2 * product.depth;
  const int64_t share = product.upcoming_floats * static_cast<int64_t>(sizeof(float)) / kLatePoints;
  Prefetcher prefetch{reinterpret_cast<uintptr_t>(product.upcoming),
                      static_cast<uintptr_t>(smaller(share / fetches, kCacheLine))};
  for (int row = 0; row < kLatePoints; ++row, prefetch.address += share) {
    const bool mixes = row > 0 && row + 1 < kLatePoints;
    mixes ? multiply_point_row<true>(product, row, prefetch) : multiply_point_row<false>(product, row, prefetch);
  }
}

}  // namespace offramp::kernels::OFFRAMP_ISA

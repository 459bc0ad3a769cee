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

/// Where a row of points gets its weights. The first and the last are those of one row of taps, and the others mix all
/// three. The first group keeps them for the rest.
enum class Source : uint8_t { one_row, three_rows, kept };

template <Source kSource, bool kKeeps>
HWY_NOINLINE void multiply_point_row(const LateProduct& p, int row, int64_t group, float* kept, Prefetcher prefetch) {
  constexpr int64_t kRowFloats = kLatePoints * kLateTiles * kLanes;
  Vec sums[kLatePoints][kLateTiles];
  OFFRAMP_UNROLL for (auto& point : sums) { OFFRAMP_UNROLL for (Vec& sum : point) sum = zero(); }
  const Vec value = splat(kSource == Source::three_rows ? kPointValues[row] : 0);
  const float* taps = p.taps + (kSource == Source::one_row && row > 0 ? 6 * kLanes : 0);
  const float* const row_inputs = p.inputs + group * p.input_stride + row * kRowFloats;
  for (int64_t first = 0, depth = p.depth; first < depth; first += kLanes) {
    const float* inputs = row_inputs + first / kLanes * kLatePoints * kRowFloats;
    for (const float* end = inputs + smaller(depth - first, kLanes); inputs != end;
         ++inputs, taps += 9 * kLanes, kept += kLatePoints * kLanes) {
      const auto add = [&](int point, Vec weight) {
        if (kKeeps) store(weight, kept + point * kLanes);
        OFFRAMP_UNROLL for (int tile = 0; tile < kLateTiles; ++tile) {
          const Vec input = splat(inputs[(point * kLateTiles + tile) * kLanes]);
          sums[point][tile] = hn::MulAdd(input, weight, sums[point][tile]);
        }
      };
      if constexpr (kSource == Source::kept) {
        OFFRAMP_UNROLL for (int point = 0; point < kLatePoints; ++point) add(point, load(kept + point * kLanes));
        prefetch();
        continue;
      }
      Vec mixed[3];
      OFFRAMP_UNROLL for (int x = 0; x < 3; ++x) {
        const auto tap = [=](int y) { return load(taps + (y * 3 + x) * kLanes); };
        mixed[x] =
            kSource == Source::three_rows ? hn::MulAdd(hn::MulAdd(tap(2), value, tap(1)), value, tap(0)) : tap(0);
      }
      add(0, mixed[0]);
      add(5, mixed[2]);
      OFFRAMP_UNROLL for (int point = 1; point < 5; point += 2) {
        const float at = kPointValues[point];
        const Vec even = hn::MulAdd(mixed[2], splat(at * at), mixed[0]);
        add(point, hn::MulAdd(mixed[1], splat(at), even));
        add(point + 1, hn::NegMulAdd(mixed[1], splat(at), even));
        if (!kKeeps || point == 1) prefetch();
      }
    }
  }
  float* to = p.products + group * p.product_stride + row * kRowFloats;
  const bool continues = p.continues;
  OFFRAMP_UNROLL for (int point = 0; point < kLatePoints; ++point) {
    const Vec scale = splat(kScales[row] * kScales[point]);
    OFFRAMP_UNROLL for (int tile = 0; tile < kLateTiles; ++tile, to += kLanes) {
      store(hn::MulAdd(sums[point][tile], scale, continues ? load(to) : zero()), to);
    }
  }
}

template <bool kKeeps>
void multiply_first_group(const LateProduct& p, int row, float* kept, Prefetcher prefetch) {
  if (row == 0 || row + 1 == kLatePoints) return multiply_point_row<Source::one_row, kKeeps>(p, row, 0, kept, prefetch);
  multiply_point_row<Source::three_rows, kKeeps>(p, row, 0, kept, prefetch);
}

}  // namespace

void multiply_late(const LateProduct& product) {
  HWY_ALIGN float kept[kLateDepth * kLatePoints * kLanes];
  const bool keeps = product.groups > 1;
  const int64_t fetches = (keeps ? 1 : 2) * product.depth;
  const int64_t share = product.upcoming_floats * static_cast<int64_t>(sizeof(float)) / kLatePoints / product.groups;
  Prefetcher prefetch{reinterpret_cast<uintptr_t>(product.upcoming),
                      static_cast<uintptr_t>(smaller(share / fetches, kCacheLine))};
  for (int row = 0; row < kLatePoints; ++row) {
    (keeps ? multiply_first_group<true> : multiply_first_group<false>)(product, row, kept, prefetch);
    prefetch.address += share;
    for (int64_t group = 1; group < product.groups; ++group, prefetch.address += share) {
      multiply_point_row<Source::kept, false>(product, row, group, kept, prefetch);
    }
  }
}

}  // namespace offramp::kernels::OFFRAMP_ISA

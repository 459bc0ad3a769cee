#include "kernels/simd/math.h"
#include "kernels/simd/matrix.h"

namespace offramp::kernels::OFFRAMP_ISA {
namespace {

constexpr hn::RebindToUnsigned<Floats> kBits;

/// Deals out the upcoming rows in runs down a column of cache lines.
class Upcoming {
 public:
  explicit Upcoming(const AttentionTile& tile)
      : next_(tile.upcoming), end_(next_ + tile.upcoming_count), idle_(tile.queries) {}

  Prefetcher take(int64_t lines) {
    if (next_ == end_) return {reinterpret_cast<uintptr_t>(idle_), 0};
    const Prefetcher run{reinterpret_cast<uintptr_t>(next_->data + row_ * next_->stride + column_),
                         next_->stride * sizeof(float)};
    row_ += lines;
    if (row_ < next_->rows) return run;
    row_ = 0;
    column_ += kLineFloats;
    if (column_ < next_->columns) return run;
    column_ = 0;
    ++next_;
    return run;
  }

 private:
  const StridedRows* next_;
  const StridedRows* end_;
  const float* idle_;
  int64_t row_ = 0;
  int64_t column_ = 0;
};

/// Adds to each row of sums its own floats of `a` times the rows of `b`.
template <int kRows, int kVectors>
HWY_INLINE void accumulate(Vec (&sums)[kRows][kVectors], const float* a, int64_t row_stride, int64_t step,
                           const float* b, int64_t depth, Prefetcher prefetch) {
  for (const float* const end = b + depth * kVectors * kLanes; b != end; b += kVectors * kLanes, a += step) {
    if (kVectors > 1 && kLanes > 1) prefetch();
    Vec factors[kVectors];
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) factors[v] = load(b + v * kLanes);
    OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vec x = splat(a[r * row_stride]);
      OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = fused(x, factors[v], sums[r][v]);
    }
  }
}

template <int kCount>
struct RowCount {};

/// Calls `body(first, RowCount<n>)` for groups of rows. Two groups of four are faster than a six and two ones.
template <class Body>
HWY_INLINE void for_row_groups(int64_t rows, const Body& body) {
  int64_t row = 0;
  for (; rows - row >= 6 && (rows - row) / 2 != 4; row += 6) body(row, RowCount<6>{});
  for (; rows - row >= 4; row += 4) body(row, RowCount<4>{});
  for (; row < rows; ++row) body(row, RowCount<1>{});
}

/// Writes the scores before their bias and mask, and raises the tops to them. A NaN may be lost from a top; the sum
/// will show it.
template <int kVectors>
HWY_NOINLINE HWY_FLATTEN void score(const AttentionTile& tile, float* tops, Upcoming& upcoming) {
  for_row_groups(tile.key_count, [&]<int kRows>(int64_t key, RowCount<kRows>) {
    Vec sums[kRows][kVectors];
    OFFRAMP_UNROLL for (auto& row : sums) { OFFRAMP_UNROLL for (Vec& sum : row) sum = zero(); }
    accumulate(sums, tile.keys + key * tile.key_stride, tile.key_stride, 1, tile.queries, tile.depth,
               upcoming.take(tile.depth));
    float* const scores = tile.scores + key * kVectors * kLanes;
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) {
      Vec top = load(tops + v * kLanes);
      OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
        top = hn::Max(top, sums[r][v]);
        store(sums[r][v], scores + (r * kVectors + v) * kLanes);
      }
      store(top, tops + v * kLanes);
    }
  });
}

/// Applies the bias and the mask to one vector of queries, and returns their greatest scores.
HWY_INLINE Vec mask_scores(const AttentionTile& tile, int64_t lane) {
  Vec top = splat(-kInfinity);
  Vec other_top = top;  // each maximum waits for the one before it
  for (int64_t key = 0; key < tile.key_count; ++key) {
    const int64_t at = key * tile.width + lane;
    Vec score = load(tile.scores + at);
    if (tile.bias) score += load(tile.bias + at);
    if (tile.mask) {
      const auto flags =
          hn::LoadU(kBits, tile.mask + (key >> 2) * tile.width + lane) & hn::Set(kBits, 0xffU << (key & 3) * 8);
      score = hn::IfThenElse(hn::RebindMask(kFloats, flags == hn::Zero(kBits)), splat(tile.fill), score);
    }
    store(score, tile.scores + at);
    const Vec raised = hn::Max(other_top, score);
    other_top = top;
    top = raised;
  }
  return hn::Max(top, other_top);
}

/// Turns the scores into weights, and replaces their tops by the factors that shrink the earlier totals to match. The
/// tile is a copy so that no store can alias it.
HWY_NOINLINE HWY_FLATTEN void weigh(const AttentionTile tile,
                                    float* tops) {  // NOLINT(performance-unnecessary-value-param)
  for (int64_t lane = 0; lane < tile.width; lane += kLanes) {
    const Vec earlier = tile.first ? splat(-kInfinity) : load(tile.tops + lane);
    const Vec top = hn::Max(earlier, tile.bias || tile.mask ? mask_scores(tile, lane) : load(tops + lane));
    // While all of a query's scores are minus infinity, its weights are zero: a later tile may have others.
    const Vec origin = hn::IfThenZeroElse(top == splat(-kInfinity), top);
    Vec sum = zero();
    for (int64_t key = 0; key < tile.key_count; ++key) {
      float* score = tile.scores + key * tile.width + lane;
      const Vec weight = exp_non_positive(load(score) - origin);
      store(weight, score);
      sum += weight;
    }
    const Vec shrink = exp_non_positive(earlier - origin);
    store(tile.first ? sum : fused(load(tile.sums + lane), shrink, sum), tile.sums + lane);
    store(top, tile.tops + lane);
    store(shrink, tops + lane);
  }
}

template <int kVectors>
HWY_NOINLINE HWY_FLATTEN void add_values(const AttentionTile& tile, const float* shrinks, Upcoming& upcoming) {
  for_row_groups(tile.value_depth, [&]<int kRows>(int64_t feature, RowCount<kRows>) {
    Vec sums[kRows][kVectors];
    OFFRAMP_UNROLL for (auto& row : sums) { OFFRAMP_UNROLL for (Vec& sum : row) sum = zero(); }
    accumulate(sums, tile.values + feature, 1, tile.value_stride, tile.scores, tile.key_count,
               upcoming.take(tile.key_count));
    float* const totals = tile.totals + feature * kVectors * kLanes;
    const bool first = tile.first;
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec shrink = load(shrinks + v * kLanes);
      OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
        float* total = totals + (r * kVectors + v) * kLanes;
        store(first ? sums[r][v] : fused(load(total), shrink, sums[r][v]), total);
      }
    }
  });
}

template <int kVectors = kPanelVectors>
void attend_panel(const AttentionTile& tile) {
  if constexpr (kVectors > 1) {
    if (tile.width < kVectors * kLanes) return attend_panel<kVectors - 1>(tile);
  }
  HWY_ALIGN float for_each_query[kVectors * kLanes];
  for (float& top : for_each_query) top = -kInfinity;
  Upcoming upcoming(tile);
  score<kVectors>(tile, for_each_query, upcoming);
  weigh(tile, for_each_query);
  add_values<kVectors>(tile, for_each_query, upcoming);
}

}  // namespace

void attend(const AttentionTile& tile) { attend_panel(tile); }

float magnitude(const float* x, int64_t stride, int64_t rows, int64_t columns) {
  // Without their signs, floats are in the order of their bits, and NaN is last.
  auto most = hn::Zero(kBits);
  const auto include = [&](Vec value) { most = hn::Max(most, hn::BitCast(kBits, value) & hn::Set(kBits, 0x7fffffff)); };
  for (int64_t row = 0; row < rows; ++row) {
    int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) include(load(x + row * stride + i));
    if (i < columns) include(load_first(x + row * stride + i, columns - i));
  }
  return __builtin_bit_cast(float, hn::GetLane(hn::MaxOfLanes(kBits, most)));
}

}  // namespace offramp::kernels::OFFRAMP_ISA

#include "kernels/simd/activation.h"
#include "kernels/simd/matrix.h"

namespace offramp::kernels::OFFRAMP_ISA {
namespace {

/// A narrower panel needs more rows to hide the latency of a multiply-add. x86 has registers to point at eight.
constexpr int most_rows(int vectors) { return smaller((kRegisters - vectors - 1) / vectors, 8); }

/// What a panel's tiles have in common.
struct Panel : PanelProduct {
  HWY_ALIGN float biases[kPanelVectors * kLanes];
  bool has_floor;
  bool has_ceiling;
};

/// One row is bound by reading its weights, and memory gives more to several streams than to one.
struct StreamPrefetcher {
  static constexpr uintptr_t kStreams = 4;
  uintptr_t address;
  uintptr_t stream_bytes;
  uintptr_t line = 0;

  HWY_INLINE void operator()() {
    Prefetcher{address + line % kStreams * stream_bytes + line / kStreams * kCacheLine, 0}();
    ++line;
  }
};

/// The next `kFold` floats, over and over.
template <int kFold>
HWY_INLINE Vec repeat(const float* from) {
  if constexpr (kFold == 1) return splat(*from);
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kFold == 2) {
    double pair = 0;
    __builtin_memcpy(&pair, from, sizeof pair);
    return hn::BitCast(kFloats, hn::Set(hn::Repartition<double, Floats>(), pair));
  }
#endif
#if HWY_TARGET == HWY_AVX3
  // Highway's starts from an unset vector, of which g++ 12 warns.
  if constexpr (kFold == 4) return Vec{_mm512_maskz_broadcast_f32x4(0xffff, _mm_loadu_ps(from))};
#elif HWY_TARGET != HWY_SCALAR
  if constexpr (kFold == 4) return hn::LoadDup128(kFloats, from);
#endif
  return load(from);
}

/// The sums of neighbouring lanes, those of `low` first.
HWY_INLINE Vec add_pairs(Vec low, Vec high) {
#if HWY_TARGET == HWY_SCALAR
  return low + high;
#else
  return hn::ConcatEven(kFloats, high, low) + hn::ConcatOdd(kFloats, high, low);
#endif
}

/// Adds the addend, clamps and stores. Rows from `rows` on repeat the last one.
template <int kRows, int kVectors, bool kWhole>
HWY_INLINE void finish_tile(const Panel& p, int64_t first_row, int64_t rows, Vec (&sums)[kRows][kVectors]) {
  const int64_t last_lanes = p.columns - (kVectors - 1) * kLanes;
  if (const float* const addend = p.addend) {
    OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
      const float* from = addend + p.addend_rows[first_row + smaller(r, rows - 1)];
      OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v, from += kLanes) {
        sums[r][v] += kWhole || v + 1 < kVectors ? load(from) : load_first(from, last_lanes);
      }
    }
  }
  if (p.has_floor) {
    OFFRAMP_UNROLL for (auto& row : sums) {
      OFFRAMP_UNROLL for (Vec& sum : row) sum = at_least(sum, splat(p.activation.alpha));
    }
  }
  if (p.has_ceiling) {
    OFFRAMP_UNROLL for (auto& row : sums) {
      OFFRAMP_UNROLL for (Vec& sum : row) sum = at_most(sum, splat(p.activation.beta));
    }
  }
  float* const c = p.c;
  const int64_t* const c_rows = p.c_rows + first_row;
  OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
    float* to = c + c_rows[smaller(r, rows - 1)];
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v, to += kLanes) {
      kWhole || v + 1 < kVectors ? store(sums[r][v], to) : store_first(sums[r][v], to, last_lanes);
    }
  }
}

template <int kRows, int kVectors, int kFold>
HWY_INLINE void finish_folded_tile(const Panel& p, int64_t first_row, int64_t rows, Vec (&sums)[kRows][kVectors]) {
  constexpr int kResults = (kVectors + 1) / 2;
  Vec results[kRows][kResults];
  OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
    OFFRAMP_UNROLL for (int v = 0; v < kResults; ++v) {
      Vec sum = add_pairs(sums[r][2 * v], sums[r][smaller(2 * v + 1, kVectors - 1)]);
      OFFRAMP_UNROLL for (int fold = kFold / 2; fold > 1; fold /= 2) sum = add_pairs(sum, sum);
      results[r][v] = sum + load(p.biases + v * kLanes);
    }
  }
  finish_tile<kRows, kResults, false>(p, first_row, rows, results);
}

/// Only a folded tile may have fewer `rows` than `kRows`.
template <int kRows, int kVectors, int kFold>
HWY_NOINLINE void multiply_tile(const Panel& p, int64_t first_row, int64_t rows, Prefetcher prefetch) {
  if (kFold == 1) rows = kRows;
  const float* a[kRows];
  Vec sums[kRows][kVectors];
  const auto fetch_rows = [&](const float* matrix, const int64_t* starts) {
    OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
      const float* row = matrix + starts[first_row + smaller(r, rows - 1)];
      asm("" : "+r"(row));  // or g++ works out each line's address apart, and keeps them all for the end
      OFFRAMP_UNROLL for (int64_t at = 0; at < kVectors * kLanes / kFold; at += kLineFloats) {
        __builtin_prefetch(row + at, 1);
      }
    }
  };
  fetch_rows(p.c, p.c_rows);
  if (p.addend && p.addend != p.c) fetch_rows(p.addend, p.addend_rows);
  asm volatile("" ::: "memory");
  OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
    a[r] = p.a + p.a_rows[first_row + smaller(r, rows - 1)];
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = kFold == 1 ? load(p.biases + v * kLanes) : zero();
  }

  const float* b = p.b;
  const int64_t step = p.a_step * kFold;
  StreamPrefetcher streams{prefetch.address, p.upcoming_floats * sizeof(float) / StreamPrefetcher::kStreams};
  for (int64_t tap = 0; tap < p.taps; ++tap) {
    const float* const end = b + p.depth / kFold * kVectors * kLanes;
    for (int64_t k = p.tap_offsets[tap]; b != end; k += step, b += kVectors * kLanes) {
      Vec weights[kVectors];
      OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = load(b + v * kLanes);
      if (kLanes > 1 && kRows > 1) prefetch();
      if (kLanes > 1 && kRows == 1 && streams.stream_bytes > 0) {
        for (int64_t floats = 0; floats < kVectors * kLanes; floats += kLineFloats) streams();
      }
      OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vec x = repeat<kFold>(a[r] + k);
        OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(x, weights[v], sums[r][v]);
      }
    }
  }

  asm volatile("" ::: "memory");
  if constexpr (kFold > 1) {
    finish_folded_tile<kRows, kVectors, kFold>(p, first_row, rows, sums);
  } else if (p.columns == kVectors * kLanes) {
    finish_tile<kRows, kVectors, true>(p, first_row, kRows, sums);
  } else {
    finish_tile<kRows, kVectors, false>(p, first_row, kRows, sums);
  }
}

template <int kVectors, int kFold, int kRows = most_rows(kVectors)>
HWY_INLINE void multiply_rows(const Panel& p, int64_t first_row, int64_t rows, Prefetcher prefetch) {
  if (rows == kRows || kFold > 1) return multiply_tile<kRows, kVectors, kFold>(p, first_row, rows, prefetch);
  if constexpr (kRows > 1 && kFold == 1) multiply_rows<kVectors, 1, kRows - 1>(p, first_row, rows, prefetch);
}

void activate_tile(const PanelProduct& p, int64_t first_row, int64_t rows) {
  const int64_t* c_rows = p.c_rows + first_row;
  for (int64_t begin = 0, end = 0; begin < rows; begin = end) {
    // Rows are nearly always evenly spaced, and then this is one call.
    const int64_t stride = begin + 1 < rows ? c_rows[begin + 1] - c_rows[begin] : 0;
    for (end = begin + 1; end < rows && c_rows[end] - c_rows[end - 1] == stride;) ++end;
    activate_rows(p.activation, p.c + c_rows[begin], end - begin, p.columns, stride);
  }
}

template <int kVectors, int kFold = 1>
void multiply_panel(const Panel& p) {
  if constexpr (kVectors > 1 && kFold == 1) {
    if (p.columns <= (kVectors - 1) * kLanes) return multiply_panel<kVectors - 1>(p);
  }
  // Tiles of nearly equal height, since a last one of a row or two would run at a fraction of the speed.
  const int64_t tiles = (p.rows + most_rows(kVectors) - 1) / most_rows(kVectors);
  const int64_t height = p.rows / tiles;
  const int64_t taller_tiles = p.rows % tiles;
  const int64_t steps = larger(p.taps * p.depth / kFold, 1);
  const int64_t upcoming_bytes = p.upcoming_floats * static_cast<int64_t>(sizeof(float));
  Prefetcher prefetch{
      reinterpret_cast<uintptr_t>(upcoming_bytes > 0 ? p.upcoming : p.b),
      static_cast<uintptr_t>(smaller((upcoming_bytes + tiles * steps - 1) / (tiles * steps), kCacheLine))};
  for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
    const int64_t rows = height + (tile < taller_tiles ? 1 : 0);
    multiply_rows<kVectors, kFold>(p, row, rows, prefetch);
    if (!Bounds::suffice_for(p.activation)) activate_tile(p, row, rows);
    prefetch.address += prefetch.step * steps;
    row += rows;
  }
}

}  // namespace

void multiply(const PanelProduct& product) {
  Panel p;
  static_cast<PanelProduct&>(p) = product;
  if (!p.addend_rows) p.addend_rows = p.c_rows;
  p.has_floor = p.activation.kind == Activation::Kind::clamp && p.activation.alpha != -kInfinity;
  p.has_ceiling = p.activation.kind == Activation::Kind::clamp && p.activation.beta != kInfinity;
  OFFRAMP_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
    const int64_t lanes = p.bias ? p.columns - v * kLanes : 0;
    const float* from = lanes > 0 ? p.bias + v * kLanes : nullptr;
    store(!from ? zero() : lanes >= kLanes ? load(from) : load_first(from, lanes), p.biases + v * kLanes);
  }
  if constexpr (kLanes > 1) {
    if (p.fold == 2) return p.columns > kLanes ? multiply_panel<3, 2>(p) : multiply_panel<1, 2>(p);
    if (p.fold > 2) return p.fold == 4 ? multiply_panel<1, 4>(p) : multiply_panel<1, kLanes>(p);
  }
  multiply_panel<kPanelVectors>(p);
}

}  // namespace offramp::kernels::OFFRAMP_ISA

#include "kernels/simd/integer/loops.h"

namespace offramp::kernels::OFFRAMP_ISA::integer {
namespace {

/// How far a tile has got through a panel's quads.
struct Cursor {
  const int32_t* offset;
  const std::byte* weights;
  Upcoming upcoming;
};

/// Sets each sum to `step(sum, inputs, weights)` for each of the next quads.
template <class Sum, int kRows, int kVectors, class Step>
OFFRAMP_INLINE void take_quads(int64_t count, const uint8_t* const (&a)[kRows], Cursor& cursor,
                               Sum (&sums)[kRows][kVectors], Step step) {
  for (const int32_t* end = cursor.offset + count; cursor.offset != end; ++cursor.offset) {
    const int64_t offset = *cursor.offset;
    Bytes weights[kVectors];
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = load<Bytes>(cursor.weights + v * kBytes);
    cursor.weights += kVectors * kBytes;
    cursor.upcoming.fetch();
    OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
      const auto inputs = as<Bytes>(splat<Words>(load<uint32_t>(a[r] + offset)));
      OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = step(sums[r][v], inputs, weights[v]);
    }
  }
}

#ifdef OFFRAMP_SHORT_SUMS
template <int kRows, int kVectors>
OFFRAMP_INLINE void take_whole_quads(int64_t count, const uint8_t* const (&a)[kRows], Cursor& cursor,
                                     Words (&sums)[kRows][kVectors]) {
  take_quads(count, a, cursor, sums, [](Words sum, Bytes inputs, Bytes weights) {
    return add_in_place(sum, short_pairs(as<Shorts>(inputs) & 255, as<Shorts>(weights)));
  });
  cursor.offset -= count;
  take_quads(count, a, cursor, sums, [](Words sum, Bytes inputs, Bytes weights) {
    return add_in_place(sum, short_pairs(as<Shorts>(inputs) >> 8, as<Shorts>(weights)));
  });
}

/// A run's 16-bit sums fill the registers, so the 32-bit ones wait in memory.
template <int kRows, int kVectors>
OFFRAMP_INLINE void take_run(int64_t length, const uint8_t* const (&a)[kRows], Cursor& cursor, int32_t* totals) {
  Shorts sums[kRows][kVectors] = {};
  take_quads(1, a, cursor, sums, [](Shorts, Bytes inputs, Bytes weights) { return byte_pairs(inputs, weights); });
  take_quads(length - 1, a, cursor, sums,
             [](Shorts sum, Bytes inputs, Bytes weights) { return add_in_place(sum, byte_pairs(inputs, weights)); });
  OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) {
      int32_t* total = totals + r * kStripColumns + v * kLanes;
      store(load<Words>(total) + short_pairs(sums[r][v], splat<Shorts>(uint16_t{1})), total);
    }
  }
}
#else
template <int kRows, int kVectors>
OFFRAMP_INLINE void take_whole_quads(int64_t count, const uint8_t* const (&a)[kRows], Cursor& cursor,
                                     Words (&sums)[kRows][kVectors]) {
  take_quads(count, a, cursor, sums, [](Words sum, Bytes inputs, Bytes weights) { return dot(sum, inputs, weights); });
}
#endif

template <int kRows, int kVectors>
__attribute__((noinline)) void multiply_tile(const BytePanelProduct& p, int64_t first_row, Upcoming upcoming) {
  const uint8_t* a[kRows];
  Words sums[kRows][kVectors];
  OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
    a[r] = p.a + p.a_rows[first_row + r];
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = load<Words>(p.initial + v * kLanes);
  }
  Cursor cursor{p.offsets, p.b, upcoming};
  take_whole_quads(p.whole_quads, a, cursor, sums);
  int32_t* const totals = p.sums + first_row * kStripColumns;
  OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) store(sums[r][v], totals + r * kStripColumns + v * kLanes);
  }
#ifdef OFFRAMP_SHORT_SUMS
  for (const int32_t *run = p.runs, *end = run + p.run_count; run != end; ++run) {
    asm volatile("" ::: "memory");  // or g++ copies the totals to the stack
    take_run<kRows, kVectors>(*run, a, cursor, totals);
  }
#endif
}

template <int kVectors, int kRows = kTileRows>
OFFRAMP_INLINE void multiply_rows(int64_t rows, const BytePanelProduct& p, int64_t first_row, Upcoming upcoming) {
  if (rows >= kRows) return multiply_tile<kRows, kVectors>(p, first_row, upcoming);
  if constexpr (kRows > 1) multiply_rows<kVectors, kRows - 1>(rows, p, first_row, upcoming);
}

template <int kVectors = kPanelVectors>
void multiply_panel(const BytePanelProduct& p) {
  if constexpr (kVectors > 1) {
    if (p.vectors < kVectors) return multiply_panel<kVectors - 1>(p);
  }
  for_each_tile(p, kVectors * kBytes,
                [&](int64_t row, Upcoming upcoming) { multiply_rows<kVectors>(p.rows - row, p, row, upcoming); });
}

}  // namespace

void multiply(const BytePanelProduct& product) { multiply_panel(product); }

}  // namespace offramp::kernels::OFFRAMP_ISA::integer

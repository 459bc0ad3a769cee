#include "kernels/simd/integer/finish.h"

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

/// Where the columns are few, several rows share a vector of bytes.
template <int kRows, int kVectors>
OFFRAMP_INLINE void requantise_tile(const Words (&sums)[kRows][kVectors], const Requantised to, int64_t first_row) {
  const auto steps_of = [&](int row, int v) {
    return mul_add(to_floats(sums[row][v]), load<Floats>(to.scales + v * kLanes), load<Floats>(to.biases + v * kLanes));
  };
  uint8_t* y = to.y + first_row * to.stride;
  if (kVectors == 4 && to.residual) {
    const ResidualAdder adder(to.rounding, *to.residual);
    const uint8_t* const other = to.residual->data + first_row * to.stride;
    OFFRAMP_UNROLL for (int row = 0; row < kRows; ++row) {
      adder.add<kVectors>([&](int v) { return steps_of(row, v); }, other + row * to.stride, y + row * to.stride,
                          kBytes);
    }
    return;
  }
  constexpr int kShared = 4 / kVectors;
  const auto zero = splat<Shorts>(static_cast<uint16_t>(to.rounding.zero));
  OFFRAMP_UNROLL for (int row = 0; row < kRows; row += kShared) {
    Four<Floats> steps{};
    OFFRAMP_UNROLL for (int i = 0; i < kShared * kVectors; ++i) {
      if (row + i / kVectors < kRows) steps[i] = steps_of(row + i / kVectors, i % kVectors);
    }
    const Bytes bytes = after_narrowing(narrow<true>(steps, zero));
    OFFRAMP_UNROLL for (int r = 0; r < kShared; ++r, y += to.stride) {
      if (row + r < kRows) store_part<kShared>(bytes, r, y, to.columns);
    }
  }
}

template <int kRows, int kVectors>
__attribute__((noinline, flatten)) void multiply_tile(const BytePanelProduct& p, int64_t first_row, Upcoming upcoming) {
  const uint8_t* a[kRows];
  Words sums[kRows][kVectors];
  OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
    a[r] = p.a + p.a_rows[first_row + r];
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = load<Words>(p.initial + v * kLanes);
  }
  if (kRequantising && p.bytes && p.bytes->residual) {
    OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
      __builtin_prefetch(p.bytes->residual->data + (first_row + r) * p.bytes->stride, 1);
    }
  }
  Cursor cursor{p.offsets, p.b, upcoming};
  take_whole_quads(p.whole_quads, a, cursor, sums);
  if constexpr (kRequantising) {
    if (p.bytes) return requantise_tile(sums, *p.bytes, first_row);
  }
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

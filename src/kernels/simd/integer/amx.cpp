#include "kernels/simd/integer/loops.h"

// Staged products on AMX. The rows are staged one after another. Tiles 0 to 3 hold the sums of 32 rows by 32 columns,
// tiles 4 and 5 the inputs, and tiles 6 and 7 the weights.

#if defined(OFFRAMP_STAGED) && defined(__x86_64__)

namespace offramp::kernels::OFFRAMP_ISA::integer {
namespace {

constexpr int64_t kAmxRows = 16;
/// One core reads memory nearly twice as fast from this many pages at once as from one.
constexpr int64_t kFetchStreams = 8;

// The intrinsics of g++ 12 do not tell the compiler all the memory that they touch.
template <int kTile>
OFFRAMP_INLINE void load_tile(const void* from, int64_t stride) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
}
/// For what will have left the L1 cache before it is read again.
template <int kTile>
OFFRAMP_INLINE void stream_tile(const void* from, int64_t stride) {
  asm volatile("tileloaddt1 (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
}
template <int kTile>
OFFRAMP_INLINE void store_tile(void* to, int64_t stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(stride), "i"(kTile) : "memory");
}
template <int kSums, int kInputs, int kWeights>
OFFRAMP_INLINE void multiply_tiles() {
  asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kInputs), "i"(kWeights));
}

void configure_tiles() {
  struct alignas(64) Configuration {
    uint8_t palette = 1;
    uint8_t reserved[15] = {};
    uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
  };
  static constexpr Configuration kConfiguration;
  asm volatile("ldtilecfg %0" : : "m"(kConfiguration));
}

void release_tiles() { asm volatile("tilerelease"); }

void stage_rows(const Staging& staging) {
  const Staging s = staging;
  const int64_t whole = s.depth / kBytes * kBytes;
  const int64_t rest = s.depth - whole;
  for (int64_t row = 0; row < s.rows; ++row) {
    uint8_t* to = s.staged + row * s.stride;
    for (int64_t tap = 0; tap < s.taps; ++tap, to += s.depth) {
      const uint8_t* from = s.a + s.a_rows[row] + s.tap_offsets[tap];
      for (int64_t i = 0; i < whole; i += kBytes) {
        auto bytes = load<Bytes>(from + i);
        asm("" : "+v"(bytes));  // or the loop becomes a call of memcpy
        store(bytes, to + i);
      }
      if (rest > kBytes / 2) {
        store(load_first(from + whole, rest), to + whole);
      } else if (rest > 0) {
        store(_mm256_maskz_loadu_epi8(~0U >> (kBytes / 2 - rest), from + whole), to + whole);  // it splits fewer lines
      }
    }
  }
}

template <bool kTall, bool kWide, bool kStreams>
void multiply_block(const BytePanelProduct& product) {
  constexpr int64_t kQuadBytes = kWide ? 2 * kBytes : kBytes;
  constexpr int64_t kSumStride = kStripColumns * sizeof(int32_t);
  const BytePanelProduct p = product;
  const int64_t steps = p.whole_quads / kAmxRows;
  const int64_t share = (p.upcoming_bytes + steps - 1) / steps;
  int64_t fetched = 0;
  // They are zero wherever the input's zero point is, as after a relu.
  if (same(load<Bytes>(p.initial) | load<Bytes>(p.initial + (kWide ? kLanes : 0)), Bytes{})) {
    asm volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
  } else {
    load_tile<0>(p.initial, 0);
    if (kWide) load_tile<1>(p.initial + kLanes, 0);
    if (kTall) load_tile<2>(p.initial, 0);
    if (kTall && kWide) load_tile<3>(p.initial + kLanes, 0);
  }
  for (int64_t step = 0; step < steps; ++step) {
    const uint8_t* a = p.a + step * kBytes;
    const std::byte* b = p.b + step * kAmxRows * kQuadBytes;
    load_tile<4>(a, p.a_stride);
    kStreams ? stream_tile<6>(b, kQuadBytes) : load_tile<6>(b, kQuadBytes);
    multiply_tiles<0, 4, 6>();
    if (kWide) {
      kStreams ? stream_tile<7>(b + kBytes, kQuadBytes) : load_tile<7>(b + kBytes, kQuadBytes);
      multiply_tiles<1, 4, 7>();
    }
    if (kTall) {
      load_tile<5>(a + kAmxRows * p.a_stride, p.a_stride);
      multiply_tiles<2, 5, 6>();
    }
    if (kTall && kWide) multiply_tiles<3, 5, 7>();
    for (; fetched < smaller((step + 1) * share, p.upcoming_bytes); fetched += kBytes) {
      OFFRAMP_UNROLL for (int i = 0; i < kFetchStreams; ++i)
          __builtin_prefetch(p.upcoming + i * p.upcoming_stride + fetched, 0, 2);
    }
  }
  store_tile<0>(p.sums, kSumStride);
  if (kWide) store_tile<1>(p.sums + kLanes, kSumStride);
  if (kTall) store_tile<2>(p.sums + kAmxRows * kStripColumns, kSumStride);
  if (kTall && kWide) store_tile<3>(p.sums + kAmxRows * kStripColumns + kLanes, kSumStride);
}

void multiply_staged(const BytePanelProduct& p) {
  constexpr int64_t kMostCachedQuads = 96;
  const bool tall = p.rows > kAmxRows;
  if (p.vectors == 1) return tall ? multiply_block<true, false, false>(p) : multiply_block<false, false, false>(p);
  if (!tall) return multiply_block<false, true, false>(p);
  p.whole_quads > kMostCachedQuads ? multiply_block<true, true, true>(p) : multiply_block<true, true, false>(p);
}

}  // namespace

constinit const StagedKernels kStagedKernels{
    .least_depth = 64,
    .panel_vectors = 2,
    .tile_rows = 2 * kAmxRows,
    .tap_step = 1,
    .depth_step = kBytes,
    .column_bytes = 4,
    .plain_rows = true,
    .streams = kFetchStreams,
    .stage = stage_rows,
    .multiply = multiply_staged,
    .begin = configure_tiles,
    .end = release_tiles,
};

}  // namespace offramp::kernels::OFFRAMP_ISA::integer

#endif

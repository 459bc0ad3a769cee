#include "kernels/simd/integer/loops.h"

// Staged products by sdot and by smmla. A tile of rows is staged as [depth / 8][row][8], so that a vector has eight
// bytes of each of two rows. That is smmla's operand, and sdot takes its four quads by lane.

#if defined(OFFRAMP_STAGED) && defined(__aarch64__)

namespace offramp::kernels::OFFRAMP_ISA::integer {
namespace {

constexpr int64_t kStep = 8;

void stage_rows(const Staging& staging) {
  const Staging s = staging;
  for (int64_t row = 0; row < s.rows; ++row) {
    uint8_t* to = s.staged + row / kTileRows * kTileRows * s.stride + row % kTileRows * kStep;
    for (int64_t tap = 0; tap < s.taps; ++tap) {
      const uint8_t* from = s.a + s.a_rows[row] + s.tap_offsets[tap];
      int64_t left = s.depth;
      for (; left >= kStep; left -= kStep, from += kStep, to += kTileRows * kStep) store(load<uint64_t>(from), to);
      if (left == 0) continue;
      copy_few<kStep / 2>(from, to, left);
      to += kTileRows * kStep;
    }
  }
}

/// The sums of two rows by one vector of columns.
struct RowPair {
  int32x4_t first;
  int32x4_t second;
};

#ifdef __ARM_FEATURE_MATMUL_INT8
constexpr int64_t kColumnBytes = 8;

/// smmla keeps two columns of both rows in a vector. This turns two rows into that, and back.
OFFRAMP_INLINE RowPair exchanged(RowPair sums) {
  const auto a = as<int64x2_t>(sums.first);
  const auto b = as<int64x2_t>(sums.second);
  return {as<int32x4_t>(vzip1q_s64(a, b)), as<int32x4_t>(vzip2q_s64(a, b))};
}

/// Takes in one of the `2 * kVectors` vectors of a step's weights. The asm keeps the order of the
/// loop, where g++ 12 would load all the weights first, and spill sums to make room.
template <int kVectors>
OFFRAMP_INLINE void add_weights(RowPair (&sums)[kVectors], Bytes inputs, Bytes weights, int index) {
  int32x4_t& sum = index % 2 == 0 ? sums[index / 2].first : sums[index / 2].second;
  asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(inputs), "w"(weights));
}
#else
constexpr int64_t kColumnBytes = 4;

OFFRAMP_INLINE RowPair exchanged(RowPair sums) { return sums; }

template <int kLane>
OFFRAMP_INLINE void dot_by_lane(int32x4_t& sum, Bytes inputs, Bytes weights) {
  asm volatile("sdot %0.4s, %1.16b, %2.4b[%c3]" : "+w"(sum) : "w"(weights), "w"(inputs), "i"(kLane));
}

template <int kVectors>
OFFRAMP_INLINE void add_weights(RowPair (&sums)[kVectors], Bytes inputs, Bytes weights, int index) {
  RowPair& pair = sums[index % kVectors];
  index < kVectors ? dot_by_lane<0>(pair.first, inputs, weights) : dot_by_lane<1>(pair.first, inputs, weights);
  index < kVectors ? dot_by_lane<2>(pair.second, inputs, weights) : dot_by_lane<3>(pair.second, inputs, weights);
}
#endif

template <int kPairs, int kVectors>
__attribute__((noinline)) void multiply_pairs(const BytePanelProduct& p, int64_t row, Upcoming upcoming) {
  RowPair sums[kPairs][kVectors];
  OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) {
    const auto initial = load<int32x4_t>(p.initial + v * kLanes);
    OFFRAMP_UNROLL for (int pair = 0; pair < kPairs; ++pair) sums[pair][v] = exchanged({initial, initial});
  }
  const uint8_t* a = p.a + row * p.a_stride;
  for (const std::byte *b = p.b, *end = b + p.b_bytes; b != end; b += 2 * kVectors * kBytes, a += kTileRows * kStep) {
    Bytes weights = load<Bytes>(b);
    Bytes inputs[kPairs];
    OFFRAMP_UNROLL for (int pair = 0; pair < kPairs; ++pair) inputs[pair] = load<Bytes>(a + pair * kBytes);
    upcoming.fetch();
    OFFRAMP_UNROLL for (int index = 0; index < 2 * kVectors; ++index) {
      // A core that runs in order needs each load well ahead of its use.
      const auto next = load<Bytes>(b + smaller(index + 1, 2 * kVectors - 1) * kBytes);
      OFFRAMP_UNROLL for (int pair = 0; pair < kPairs; ++pair) add_weights(sums[pair], inputs[pair], weights, index);
      weights = next;
    }
  }
  int32_t* const totals = p.sums + row * kStripColumns;
  OFFRAMP_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
    OFFRAMP_UNROLL for (int v = 0; v < kVectors; ++v) {
      const RowPair rows = exchanged(sums[pair][v]);
      store(rows.first, totals + 2 * pair * kStripColumns + v * kLanes);
      store(rows.second, totals + (2 * pair + 1) * kStripColumns + v * kLanes);
    }
  }
}

template <int kVectors = kPanelVectors>
void multiply_staged(const BytePanelProduct& p) {
  if constexpr (kVectors > 1) {
    if (p.vectors < kVectors) return multiply_staged<kVectors - 1>(p);
  }
  for_each_tile(p, 2 * kVectors * kBytes, [&](int64_t row, Upcoming upcoming) {
    if (p.rows - row > 4) return multiply_pairs<3, kVectors>(p, row, upcoming);
    p.rows - row > 2 ? multiply_pairs<2, kVectors>(p, row, upcoming) : multiply_pairs<1, kVectors>(p, row, upcoming);
  });
}

void do_nothing() {}

}  // namespace

constinit const StagedKernels kStagedKernels{
    .least_depth = 16,
    .panel_vectors = kPanelVectors,
    .tile_rows = kTileRows,
    .tap_step = kStep,
    .depth_step = kStep,
    .column_bytes = kColumnBytes,
    .plain_rows = false,
    .streams = 1,
    .stage = stage_rows,
    .multiply = multiply_staged<>,
    .begin = do_nothing,
    .end = do_nothing,
};

}  // namespace offramp::kernels::OFFRAMP_ISA::integer

#endif

#include "kernels/simd/integer/loops.h"

namespace offramp::kernels::OFFRAMP_ISA::integer {
namespace {

/// Stores `compute(x, pixel)` for each window of a row, where `x` is its start in one block of channels.
template <class Compute>
OFFRAMP_INLINE void fill_block(const ByteWindows& w, int64_t row, int64_t channel, Compute compute) {
  const uint8_t* x = w.x + row * w.row_stride + channel;
  uint8_t* y = w.y + row * w.pixels * w.channels + channel;
  for (int64_t pixel = 0; pixel < w.pixels; ++pixel) {
    store_first(compute(x + pixel * w.pixel_stride, pixel), y + pixel * w.channels, w.channels - channel);
  }
}

/// A block of depthwise weights starts with three arrays of this size.
constexpr int64_t kArrayBytes = 4 * kBytes;

OFFRAMP_INLINE Four<Words> initial_sums(const std::byte* block) {
  Four<Words> sums;
  OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) sums[v] = load<Words>(block + v * kBytes);
  return sums;
}

OFFRAMP_INLINE Four<Floats> steps_of(const Four<Words>& sums, const std::byte* block) {
  Four<Floats> steps;
  OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) {
    steps[v] = mul_add(to_floats(sums[v]), load<Floats>(block + kArrayBytes + v * kBytes),
                       load<Floats>(block + 2 * kArrayBytes + v * kBytes));
  }
  return steps;
}

/// `kTaps` is their number, or zero for any.
template <int kTaps>
void convolve(const ByteWindows w, const std::byte* weights) {
  const Rounder round(w.rounding);
  const int64_t taps = kTaps > 0 ? kTaps : w.taps;
  const int64_t groups = (taps + kTapGroup - 1) / kTapGroup;
  for (int64_t row = 0; row < w.rows; ++row) {
    const std::byte* block = weights;
    for (int64_t channel = 0; channel < w.channels; channel += kBytes) {
      fill_block(w, row, channel, [&](const uint8_t* x, int64_t) {
        Four<Words> sums = initial_sums(block);
        const auto add_group = [&](int64_t group) {
          Bytes inputs[kTapGroup];
          OFFRAMP_UNROLL for (int i = 0; i < kTapGroup; ++i) {
            const int64_t tap = group * kTapGroup + i;
            inputs[i] = tap < taps ? load<Bytes>(x + w.tap_offsets[tap]) : Bytes{};
          }
          add_taps(sums, inputs, block + 3 * kArrayBytes + group * kTapGroupBytes);
        };
        if constexpr (kTaps > 0) {
          OFFRAMP_UNROLL for (int group = 0; group < (kTaps + kTapGroup - 1) / kTapGroup; ++group) add_group(group);
        } else {
          for (int64_t group = 0; group < groups; ++group) add_group(group);
        }
        return round(steps_of(sums, block));
      });
      block += 3 * kArrayBytes + groups * kTapGroupBytes;
    }
  }
}

#ifdef OFFRAMP_QUAD_TAPS
/// Goes down each column of windows, so that a line's three taps are zipped once for all the windows over them.
template <int kStride>
void slide_down(const ByteWindows w, const std::byte* weights) {
  const Rounder round(w.rounding);
  const int64_t across = w.tap_offsets[1];
  const int64_t down = w.tap_offsets[3];
  const auto line_at = [=](const uint8_t* x) {
    return zip(load<Bytes>(x), load<Bytes>(x + across), load<Bytes>(x + 2 * across), Bytes{});
  };
  const std::byte* block = weights;
  for (int64_t channel = 0; channel < w.channels; channel += kBytes, block += 3 * (kArrayBytes + kTapGroupBytes)) {
    // Loading these for each window would take longer than its arithmetic.
    Four<Bytes> lines[3];
    OFFRAMP_UNROLL for (int i = 0; i < 12; ++i) lines[i / 4][i % 4] = load<Bytes>(block + 3 * kArrayBytes + i * kBytes);
    const auto plus = [&](Four<Words> sums, const Four<Words>& quads, int line) {
      OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) sums[v] = dot(sums[v], as<Bytes>(quads[v]), lines[line][v]);
      return sums;
    };
    for (int64_t pixel = 0; pixel < w.pixels; ++pixel) {
      const uint8_t* x = w.x + pixel * w.pixel_stride + channel;
      uint8_t* y = w.y + pixel * w.channels + channel;
      Four<Words> sums = plus(initial_sums(block), line_at(x), 0);
      Four<Words> next{};
      if (kStride == 1) {
        const Four<Words> middle = line_at(x + down);
        sums = plus(sums, middle, 1);
        next = plus(initial_sums(block), middle, 0);
      }
      for (int64_t row = 0; row < w.rows; ++row, x += kStride * down, y += w.pixels * w.channels) {
        if (kStride == 2) sums = plus(sums, line_at(x + down), 1);
        const Four<Words> bottom = line_at(x + 2 * down);
        store_first(round(steps_of(plus(sums, bottom, 2), block)), y, w.channels - channel);
        if (kStride == 1) sums = plus(next, bottom, 1);
        (kStride == 1 ? next : sums) = plus(initial_sums(block), bottom, 0);
      }
    }
  }
}
#endif

}  // namespace

#ifdef OFFRAMP_QUAD_TAPS
__attribute__((flatten)) void depthwise_3x3(const ByteWindows& windows, const std::byte* weights) {
  windows.row_stride == windows.tap_offsets[3] ? slide_down<1>(windows, weights) : slide_down<2>(windows, weights);
}
#endif

__attribute__((flatten)) void depthwise(const ByteWindows& windows, const std::byte* weights) {
  windows.taps == 9 ? convolve<9>(windows, weights) : convolve<0>(windows, weights);
}

void max_pool(const ByteWindows& windows) {
  const ByteWindows w = windows;
  for (int64_t row = 0; row < w.rows; ++row) {
    for (int64_t channel = 0; channel < w.channels; channel += kBytes) {
      fill_block(w, row, channel, [&](const uint8_t* x, int64_t) {
        Bytes most{};
        for (int64_t tap = 0; tap < w.taps; ++tap) most = greater(most, load<Bytes>(x + w.tap_offsets[tap]));
        return most ^ w.rounding.flip;
      });
    }
  }
}

void average_pool(const ByteWindows& windows, const ByteAverage& average) {
  const ByteWindows w = windows;
  const Rounder round(w.rounding);
  const auto initial = splat<Words>(static_cast<uint32_t>(-w.taps * average.zero));
  for (int64_t row = 0; row < w.rows; ++row) {
    for (int64_t channel = 0; channel < w.channels; channel += kBytes) {
      fill_block(w, row, channel, [&](const uint8_t* x, int64_t pixel) {
        Four<Words> sums{{initial, initial, initial, initial}};
        for (int64_t tap = 0; tap < w.taps; ++tap) {
          const Four<Words> values = widen(load<Bytes>(x + w.tap_offsets[tap]));
          OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) sums[v] += values[v];
        }
        const float count = average.row_counts[row] * average.pixel_counts[pixel];
        Four<Floats> steps;
        OFFRAMP_UNROLL for (int v = 0; v < 4; ++v) steps[v] = to_floats(sums[v]) * average.scale / count;
        return round(steps);
      });
    }
  }
}

}  // namespace offramp::kernels::OFFRAMP_ISA::integer

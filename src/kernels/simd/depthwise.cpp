#include "kernels/simd/activation.h"
#include "kernels/simd/matrix.h"
#include "kernels/simd/vector.h"

// Every loop here adds a window's products column by column, so they all round alike.

namespace offramp::kernels::OFFRAMP_ISA {
namespace {

HWY_INLINE bool inside(int64_t x, const Slide& axis) {
  return static_cast<uint64_t>(x) < static_cast<uint64_t>(axis.input);
}

/// Calls `body(channel, weights)` for each vector of channels. The last overlaps the one before it, and stores the same
/// values there again.
template <class Body>
HWY_INLINE void for_channels(const DepthwiseBlock& block, const Body& body) {
  const float* weights = block.weights;
  for (int64_t next = 0; next < block.channels; next += kLanes) {
    body(larger(smaller(next, block.channels - kLanes), 0), weights);
    weights += block.down.kernel * block.across.kernel * kLanes;
  }
}

/// A square kernel's way along some rows, for one vector of channels. Each column of inputs is loaded once, and added
/// to every window that holds it.
template <int kSize, int kStride, int kRows, class Lanes>
class Sweep {
 public:
  HWY_INLINE Sweep(const DepthwiseBlock& block, int64_t row, int64_t channel, const float* weights, Lanes lanes)
      : block_(block),
        lanes_(lanes),
        weights_(weights),
        bias_(block.bias ? lanes.read(block.bias + channel) : zero()),
        bounds_(block.activation),
        first_(row * block.across.output),
        channel_(channel) {
    OFFRAMP_UNROLL for (int i = 0; i < kLines; ++i) {
      const int64_t y = row * kStride - block.down.margin + i;
      lines_[i] =
          inside(y, block.down) ? block.input + y * block.across.input * block.input_pitch + channel : block.zeros;
    }
  }

  HWY_INLINE void run() const {
    Vec sums[kOpen][kRows];
    OFFRAMP_UNROLL for (auto& window : sums) { OFFRAMP_UNROLL for (Vec& sum : window) sum = bias_; }
    for (int64_t pixel = block_.first_pixel; open_windows<0>(pixel, sums);) pixel += kOpen;
  }

 private:
  static constexpr int kOpen = (kSize + kStride - 1) / kStride;
  static constexpr int kLines = (kRows - 1) * kStride + kSize;

  /// Opens a window at `pixel` and at the next few, which take turns in the registers. Returns whether to go on.
  template <int kTurn>
  HWY_INLINE bool open_windows(int64_t pixel, Vec (&sums)[kOpen][kRows]) const {
    OFFRAMP_UNROLL for (int phase = 0; phase < kStride; ++phase) {
      const int64_t x = pixel * kStride + phase - block_.across.margin;
      if (HWY_LIKELY(inside(x, block_.across))) add_column(x, phase, kTurn, sums);
    }
    const int64_t oldest = pixel - (kOpen - 1);
    if (HWY_LIKELY(oldest >= block_.first_pixel)) finish(oldest, sums[(kTurn + 1) % kOpen]);
    if (oldest + 1 == block_.end_pixel) return false;
    OFFRAMP_UNROLL for (Vec& sum : sums[(kTurn + 1) % kOpen]) sum = bias_;
    if constexpr (kTurn + 1 < kOpen) return open_windows<kTurn + 1>(pixel + 1, sums);
    return true;
  }

  HWY_INLINE void add_column(int64_t x, int phase, int turn, Vec (&sums)[kOpen][kRows]) const {
    Vec inputs[kLines];
    const auto fetch = [&](int line) { inputs[line] = lanes_.read(lines_[line] + x * block_.input_pitch); };
    OFFRAMP_UNROLL for (int line = 0; line < kLines - kSize; ++line) fetch(line);
    OFFRAMP_UNROLL for (int y = 0; y < kSize; ++y) {
      fetch(kLines - kSize + y);
      OFFRAMP_UNROLL for (int age = 0; age < kOpen; ++age) {
        if (age * kStride + phase >= kSize) continue;
        const Vec weight = load(weights_ + ((age * kStride + phase) * kSize + y) * kLanes);
        Vec(&window)[kRows] = sums[(turn + kOpen - age) % kOpen];
        OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
          window[r] = hn::MulAdd(inputs[r * kStride + y], weight, window[r]);
        }
      }
    }
  }

  HWY_INLINE void finish(int64_t pixel, Vec (&sums)[kRows]) const {
    if (HWY_UNLIKELY(block_.addend)) {
      const float* from = block_.addend + (first_ + pixel) * block_.addend_pitch + channel_;
      OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
        sums[r] += lanes_.read(from + r * block_.across.output * block_.addend_pitch);
      }
    }
    float* to = block_.output + (first_ + pixel) * block_.output_pitch + channel_;
    OFFRAMP_UNROLL for (int r = 0; r < kRows; ++r) {
      const int64_t line = block_.across.output * block_.output_pitch;
      lanes_.write(bounds_(sums[r]), to + r * line);
      // For the next channels: the processor does not foresee stores that go from pixel to pixel.
      __builtin_prefetch(to + r * line + kLineFloats, 1);
    }
  }

  const DepthwiseBlock& block_;
  Lanes lanes_;
  const float* weights_;
  Vec bias_;
  Bounds bounds_;
  int64_t first_;
  int64_t channel_;
  const float* lines_[kLines];
};

void activate_block(const DepthwiseBlock& block, int64_t first_row, int64_t rows) {
  for (int64_t row = first_row; row < first_row + rows && !Bounds::suffice_for(block.activation); ++row) {
    activate_rows(block.activation, block.output + (row * block.across.output + block.first_pixel) * block.output_pitch,
                  block.end_pixel - block.first_pixel, block.channels, block.output_pitch);
  }
}

template <int kSize, int kStride, int kRows, class Lanes>
HWY_NOINLINE HWY_FLATTEN void sweep_rows(const DepthwiseBlock& arguments, int64_t row, int64_t rows, Lanes lanes) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return sweep_rows<kSize, kStride, kRows - 1>(arguments, row, rows, lanes);
  }
  const DepthwiseBlock block = arguments;  // a copy, which the stores cannot alias
  for_channels(block, [&](int64_t channel, const float* weights) {
    Sweep<kSize, kStride, kRows, Lanes>(block, row, channel, weights, lanes).run();
  });
}

template <int kSize, int kStride, class Lanes = AllLanes>
void sweep(const DepthwiseBlock& block, Lanes lanes = {}) {
  // The open windows, the inputs that meet one tap, and its weight must fit the registers.
  constexpr int kOpen = (kSize + kStride - 1) / kStride;
  constexpr int kRows = smaller((kRegisters - 2 + kStride) / (kOpen + kStride), kSize < 7 ? 4 : 2);
  for (int64_t row = block.first_row, rows = 0; row < block.end_row; row += rows) {
    const int64_t left = block.end_row - row;
    rows = left / ((left + kRows - 1) / kRows);
    sweep_rows<kSize, kStride, kRows>(block, row, rows, lanes);
    activate_block(block, row, rows);
  }
}

/// For any kernel. Neighbouring pixels are computed together, and share their weights.
template <class Lanes>
HWY_INLINE void gather_taps(const DepthwiseBlock& block, int64_t row, int64_t first, Lanes lanes) {
  constexpr int kPixels = 8;
  const Slide& down = block.down;
  const Slide& across = block.across;
  const Bounds bounds(block.activation);
  for_channels(block, [&](int64_t channel, const float* weights) {
    Vec sums[kPixels];
    OFFRAMP_UNROLL for (Vec& sum : sums) sum = block.bias ? lanes.read(block.bias + channel) : zero();
    for (int64_t column = 0; column < across.kernel; ++column) {
      const int64_t left = first * across.stride + column * across.dilation - across.margin;
      const bool interior = left >= 0 && left + (kPixels - 1) * across.stride < across.input;
      for (int64_t tap = 0; tap < down.kernel; ++tap, weights += kLanes) {
        const int64_t y = row * down.stride + tap * down.dilation - down.margin;
        if (!inside(y, down)) continue;
        const Vec weight = load(weights);
        const auto add = [&](int pixel) {
          const int64_t at = (y * across.input + left + pixel * across.stride) * block.input_pitch + channel;
          sums[pixel] = hn::MulAdd(lanes.read(block.input + at), weight, sums[pixel]);
        };
        if (interior) {
          OFFRAMP_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) add(pixel);
          continue;
        }
        OFFRAMP_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
          if (inside(left + pixel * across.stride, across)) add(pixel);
        }
      }
    }
    OFFRAMP_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
      if (first + pixel >= block.end_pixel) break;
      const int64_t at = row * across.output + first + pixel;
      if (block.addend) sums[pixel] += lanes.read(block.addend + at * block.addend_pitch + channel);
      lanes.write(bounds(sums[pixel]), block.output + at * block.output_pitch + channel);
    }
  });
}

template <class Lanes>
HWY_NOINLINE HWY_FLATTEN void gather_rows(const DepthwiseBlock& arguments, Lanes lanes) {
  const DepthwiseBlock block = arguments;
  for (int64_t row = block.first_row; row < block.end_row; ++row) {
    for (int64_t first = block.first_pixel; first < block.end_pixel; first += 8) gather_taps(block, row, first, lanes);
    activate_block(block, row, 1);
  }
}

}  // namespace

void depthwise(const DepthwiseBlock& block) {
  if constexpr (kLanes > 1) {
    const auto is_square = [&](int64_t size, int64_t stride) {
      const auto fits = [=](const Slide& axis) {
        return axis.kernel == size && axis.stride == stride && axis.dilation == 1;
      };
      return fits(block.down) && fits(block.across);
    };
    if (block.channels < kLanes) {
      const FirstLanes lanes{block.channels};
      if constexpr (kLanes > 8) {
        if (is_square(3, 1)) return sweep<3, 1>(block, lanes);
      }
      return gather_rows(block, lanes);
    }
    if (is_square(3, 1)) return sweep<3, 1>(block);
    if (is_square(3, 2)) return sweep<3, 2>(block);
    if (is_square(5, 1)) return sweep<5, 1>(block);
    if (is_square(5, 2)) return sweep<5, 2>(block);
    if (is_square(7, 1)) return sweep<7, 1>(block);
  }
  gather_rows(block, AllLanes{});
}

}  // namespace offramp::kernels::OFFRAMP_ISA

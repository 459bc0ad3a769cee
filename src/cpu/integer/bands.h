#pragma once

#include "base/budget.h"
#include "cpu/integer/padded_bytes.h"

namespace offramp::cpu {

/// Slides a window over the bytes of a step's input 0, for a depthwise convolution or a pool. Each task copies a band
/// of lines, with their margins, into memory of its worker's that stays in the cache.
class Bands {
 public:
  struct Axis {
    int64_t input = 1;
    int64_t output = 1;
    int64_t kernel = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    ops::Margins margins;

    /// The inputs under this many neighbouring windows.
    int64_t span(int64_t outputs) const { return (outputs - 1) * stride + (kernel - 1) * dilation + 1; }
  };

  struct Shape {
    int64_t images;
    Axis down;
    Axis across;
    int64_t channels;
  };

  /// For one or two spatial axes. A single one runs down, so that threads can share it.
  static Shape shape_of(const ops::Window& window, const Ints& kernel, const Signature& signature);

  /// The input's bytes are XORed with `flip`, and the margins are `fill`.
  Bands(const Shape& shape, uint8_t flip, uint8_t fill, const Signature& signature, Kernel& kernel);

  /// Calls `compute(windows, first_row, first_pixel)` for parts that cover output 0. It has to set the windows'
  /// rounding. A row is cut only at multiples of `granule` pixels.
  template <class Compute>
  void run(const Call& call, int64_t granule, const Compute& compute) const {
    call.pool.run_ranges(shape_.images * bands_, band_work_, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t band = begin; band < end; ++band) {
        const kernels::ByteWindows windows = fetch(call, band, worker);
        if (is_long_) {
          in_pieces(windows, first_row(band % bands_), granule, std::cref(compute));
        } else {
          compute(windows, first_row(band % bands_), 0);
        }
      }
    });
  }

  const Ints& tap_offsets() const { return tap_offsets_; }

 private:
  int64_t first_row(int64_t band) const { return shape_.down.output * band / bands_; }
  kernels::ByteWindows fetch(const Call& call, int64_t band, int worker) const;
  static void in_pieces(const kernels::ByteWindows& band, int64_t first_row, int64_t granule,
                        const std::function<void(kernels::ByteWindows, int64_t, int64_t)>& compute);

  Shape shape_;
  PaddedBytes input_;
  uint8_t flip_;
  uint8_t fill_;
  Claim tables_;
  Ints tap_offsets_;
  /// In one image.
  int64_t bands_;
  int64_t band_work_;
  /// Whether a band takes so long that it needs chances to stop.
  bool is_long_;
  std::vector<size_t> scratch_offsets_;
};

}  // namespace offramp::cpu

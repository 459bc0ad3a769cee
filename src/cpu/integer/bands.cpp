#include "cpu/integer/bands.h"

#include "base/watch.h"
#include "cpu/pace.h"
#include "cpu/products/offsets.h"
#include "cpu/scratch.h"

namespace offramp::cpu {
namespace {

constexpr int64_t kBandBytes = 16 * 1024;

/// A pool's last window may reach beyond the padding that was asked for.
ops::Margins reached_margins(const Bands::Axis& axis) {
  return {axis.margins.before, std::max<int64_t>(axis.span(axis.output) - axis.margins.before - axis.input, 0)};
}

/// A tap takes a vector for each 32 channels or so.
int64_t pixel_cost(int64_t channels, int64_t taps) { return ceil_div(channels, 32) * std::max<int64_t>(taps, 1); }

}  // namespace

Bands::Shape Bands::shape_of(const ops::Window& window, const Ints& kernel, const Signature& signature) {
  const Ints& input = signature.inputs[0].shape;
  const auto axis = [&](size_t i) {
    return Axis{input[i + 1],       signature.outputs[0].shape[i + 1],
                kernel[i],          window.stride(i),
                window.dilation(i), ops::window_margins(window, i, input[i + 1], kernel[i])};
  };
  return {input[0], axis(0), kernel.size() == 2 ? axis(1) : Axis{}, input.back()};
}

Bands::Bands(const Shape& shape, uint8_t flip, uint8_t fill, const Signature& signature, Kernel& kernel)
    : shape_(shape),
      input_({shape.images, shape.down.input, shape.across.input, shape.channels},
             {reached_margins(shape.down), reached_margins(shape.across)}, signature.kernels.integer),
      flip_(flip),
      fill_(fill),
      tables_(shape.down.kernel * shape.across.kernel * sizeof(int64_t)),
      tap_offsets_(all_sums(multiples(shape.down.kernel, shape.down.dilation * input_.line_bytes()),
                            multiples(shape.across.kernel, shape.across.dilation * shape.channels))) {
  const Axis& down = shape.down;
  // Neighbouring bands both copy the lines that they share, so those are to be few of them.
  const int64_t shared = std::max<int64_t>(down.span(1) - down.stride, 0);
  const int64_t lines = std::max(kBandBytes / std::max<int64_t>(input_.line_bytes(), 1), 7 * shared);
  bands_ = ceil_div(down.output, std::max<int64_t>(lines / down.stride, 1));
  if (shape.images < signature.threads) bands_ = std::min(round_up(bands_, signature.threads), down.output);
  const int64_t rows = ceil_div(down.output, bands_);
  const double work =
      static_cast<double>(rows * shape.across.output) * pixel_cost(shape.channels, std::ssize(tap_offsets_));
  is_long_ = work > kWorkBetweenStops;
  band_work_ = std::max({rows * std::max(shape.across.output * shape.channels, input_.line_bytes() / 4),
                         down.span(rows) * (PaddedBytes::kLineCost + input_.line_bytes() / 16),
                         is_long_ ? kWorkBetweenStops : static_cast<int64_t>(work) / 8});
  scratch_offsets_.resize(signature.threads);
  for (size_t& offset : scratch_offsets_) offset = reserve_bytes(kernel, down.span(rows) * input_.line_bytes());
}

kernels::ByteWindows Bands::fetch(const Call& call, int64_t band, int worker) const {
  const int64_t image = band / bands_;
  const int64_t row = first_row(band % bands_);
  const int64_t rows = first_row(band % bands_ + 1) - row;
  const int64_t line = image * input_.shape()[1] + row * shape_.down.stride;
  auto* copy = reinterpret_cast<uint8_t*>(call.scratch + scratch_offsets_[worker]);
  input_.copy(call.input<uint8_t>(0), flip_, fill_, line, line + shape_.down.span(rows), copy);
  return {.x = copy,
          .tap_offsets = tap_offsets_.data(),
          .taps = static_cast<int64_t>(tap_offsets_.size()),
          .rows = rows,
          .row_stride = shape_.down.stride * input_.line_bytes(),
          .pixels = shape_.across.output,
          .pixel_stride = shape_.across.stride * shape_.channels,
          .channels = shape_.channels,
          .y = call.output<uint8_t>() + (image * shape_.down.output + row) * shape_.across.output * shape_.channels};
}

void Bands::in_pieces(const kernels::ByteWindows& band, int64_t first_row, int64_t granule,
                      const std::function<void(kernels::ByteWindows, int64_t, int64_t)>& compute) {
  const int64_t width = round_up(ceil_div(kWorkBetweenStops, pixel_cost(band.channels, band.taps)), granule);
  // The output of several rows is dense only if they are whole.
  const int64_t height = std::max<int64_t>(width / band.pixels, 1);
  for (int64_t row = 0; row < band.rows; row += height) {
    for (int64_t pixel = 0; pixel < band.pixels; pixel += width) {
      stop_if_asked();
      kernels::ByteWindows piece = band;
      piece.x += row * band.row_stride + pixel * band.pixel_stride;
      piece.y += (row * band.pixels + pixel) * band.channels;
      piece.rows = std::min(height, band.rows - row);
      piece.pixels = std::min(width, band.pixels - pixel);
      compute(piece, first_row + row, pixel);
    }
  }
}

}  // namespace offramp::cpu

#pragma once

#include <cstdint>

#include "kernels/activation.h"

namespace offramp::kernels {

/// c = activation(a b + bias + addend), for one panel of b's columns.
///
/// `a` is read where it lies. A row of it is `taps` runs of `depth` floats, the run `t` of row `r` starting at
/// a + a_rows[r] + tap_offsets[t]. A matrix has one run to a row, and a convolution one for each place in its window.
struct PanelProduct {
  int64_t rows;
  /// At most `MatrixKernels::panel_columns`.
  int64_t columns;

  const float* a;
  const int64_t* a_rows;
  const int64_t* tap_offsets;
  int64_t taps;
  int64_t depth;

  /// [taps * depth][columns, rounded up to whole vectors]
  const float* b;
  /// May be null, as may `addend`, which is laid out as `c` is and may be `c`.
  const float* bias;
  const float* addend;
  Activation activation;

  float* c;
  const int64_t* c_rows;

  /// Memory that will be read next, to be fetched meanwhile, a little at a time.
  const float* upcoming;
  int64_t upcoming_floats;

  /// Where the addend is not laid out as `c` is, its own rows.
  const int64_t* addend_rows = nullptr;
  /// From one float of a run to the next.
  int64_t a_step = 1;
  /// A narrow panel fills its vectors with this many steps of the depth for each column, which `b` then has as
  /// [taps * depth / fold][column][fold], in whole vectors. It divides `depth`, and comes from `MatrixKernels::fold`.
  int64_t fold = 1;
};

/// One row of the output of a depthwise convolution, channels-last.
struct DepthwiseRow {
  /// The first of the rows under the kernel that lie inside the image, and the weights that meet it.
  const float* input;
  /// [kernel_rows][kernel_width][channels]
  const float* weights;
  int64_t kernel_rows;
  /// Floats from one of those input rows to the next.
  int64_t row_stride;

  int64_t channels;
  int64_t input_width;
  int64_t kernel_width;
  int64_t stride;
  int64_t dilation;
  /// The padding on the left.
  int64_t margin;

  /// May be null, as may `addend`, which is laid out as `output` is and is not `output`.
  const float* bias;
  const float* addend;
  Activation activation;

  float* output;
  /// The pixels of the row to compute.
  int64_t begin;
  int64_t end;
};

/// Takes a panel of queries past some keys. All but the keys and the values have rows of `width` floats, one for each
/// query.
struct AttentionTile {
  /// Whole vectors, and at most `MatrixKernels::panel_columns`.
  int64_t width;
  int64_t key_count;
  int64_t depth;
  int64_t value_depth;

  const float* keys;
  int64_t key_stride;
  const float* values;
  int64_t value_stride;
  /// Whether the keys and the values have yet to come into the cache.
  bool cold;

  /// [depth][width], already scaled.
  const float* queries;
  /// Null, or [key_count][width].
  const float* bias;
  /// Null, or [key_count / 4, rounded up][width] with a byte for each key. Where that is zero, the score is `fill`.
  const uint32_t* mask;
  float fill;
  /// Room for [key_count][width].
  float* scores;

  /// What the keys so far have left: the greatest score, the sum of the weights exp(score - greatest), and the
  /// [value_depth][width] weighted sums of the values. The first tile does not read them.
  bool first;
  float* tops;
  float* sums;
  float* totals;
};

/// Winograd's F(m x m, 3 x 3) evaluates at 0, at infinity, and at plus and minus each of these. For m = 4 they round
/// several times less than the usual 1 and 2.
constexpr float kWinograd2Point = 1;
constexpr float kWinograd4Points[] = {0.625F, 1.5F};

/// The (m + 2)^2 pixels under one tile, taken to as many points.
struct WinogradInput {
  /// Row by row. One in the padding points at zeros.
  const float* const* pixels;
  int64_t channels;
  /// Each point's channels are rounded up to whole vectors.
  float* points;
  int64_t point_stride;
};

/// The products at the points, taken back to the m^2 pixels of one tile.
struct WinogradOutput {
  const float* points;
  int64_t point_stride;
  int64_t channels;
  /// May be null, as may `addend`, which is laid out as `output` is and may be `output`.
  const float* bias;
  const float* addend;
  Activation activation;
  /// The tile's first pixel.
  float* output;
  int64_t row_stride;
  int64_t pixel_stride;
  /// How much of the tile lies inside the image.
  int64_t rows;
  int64_t columns;
};

struct WinogradKernels {
  void (*input)(const WinogradInput& tile);
  void (*output)(const WinogradOutput& tile);
};

struct MatrixKernels {
  /// Floats in a vector.
  int64_t lanes;
  int64_t panel_columns;
  /// Rows are best given in multiples of this.
  int64_t tile_rows;

  void (*multiply)(const PanelProduct& product);
  /// The best fold for a product of these sizes. Null in a `reproducible` table.
  int64_t (*fold)(int64_t columns, int64_t taps, int64_t depth);
  void (*depthwise)(const DepthwiseRow& row);
  /// Null in a `reproducible` table.
  WinogradKernels winograd2;
  WinogradKernels winograd4;
  /// Every instruction set gives the same bits.
  void (*attend)(const AttentionTile& tile);
  /// The greatest absolute value in some rows, or NaN if they have one.
  float (*magnitude)(const float* x, int64_t stride, int64_t rows, int64_t columns);
};

}  // namespace offramp::kernels

#pragma once

#include <cstdint>

#include "kernels/activation.h"
#include "kernels/winograd.h"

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
  /// [taps * depth / fold][column][fold], in whole vectors. It divides `depth`, and comes from `choose_fold`.
  int64_t fold = 1;
};

/// How a kernel slides along one axis. The margin is the padding before it.
struct Slide {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t margin = 0;
};

/// Some of the outputs of a depthwise convolution over one image. A pitch is the floats from one pixel to the next.
struct DepthwiseBlock {
  Slide down;
  Slide across;
  int64_t channels;

  const float* input;
  int64_t input_pitch;
  /// As many as a row of the input has floats. They are needed only if the kernel has several rows.
  const float* zeros;
  /// [vector][across.kernel][down.kernel][lanes]. Where the channels fill a vector, the last ends with the last
  /// channel.
  const float* weights;

  /// May be null, as may `addend`, which is not `output`.
  const float* bias;
  const float* addend;
  int64_t addend_pitch;
  Activation activation;
  float* output;
  int64_t output_pitch;

  int64_t first_row;
  int64_t end_row;
  int64_t first_pixel;
  int64_t end_pixel;
};

struct StridedRows {
  const float* data;
  int64_t stride;
  int64_t rows;
  int64_t columns;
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

  /// Memory that will be needed next, to be fetched meanwhile, a line at a time.
  const StridedRows* upcoming;
  int64_t upcoming_count;
};

struct MatrixKernels {
  /// Floats in a vector.
  int64_t lanes;
  int64_t panel_columns;
  /// Rows are best given in multiples of this.
  int64_t tile_rows;
  /// Whether `multiply` takes a fold above 1. It does not in a `reproducible` table.
  bool folds;

  void (*multiply)(const PanelProduct& product);
  void (*depthwise)(const DepthwiseBlock& block);
  /// Null in a `reproducible` table.
  WinogradKernels winograd2;
  WinogradKernels winograd4;
  WinogradKernels winograd_line;
  /// Null where there are too few registers for it.
  void (*multiply_late)(const LateProduct& product);
  /// Every instruction set gives the same bits.
  void (*attend)(const AttentionTile& tile);
  /// The greatest absolute value in some rows, or NaN if they have one.
  float (*magnitude)(const float* x, int64_t stride, int64_t rows, int64_t columns);
};

/// The best fold for a product whose rows are `taps` runs of `depth` floats.
int64_t choose_fold(const MatrixKernels& kernels, int64_t columns, int64_t taps, int64_t depth);

}  // namespace offramp::kernels

#pragma once

#include <cstddef>
#include <cstdint>

// The loops on 8-bit integers. Each gives the same bits on every instruction set.
//
// They take a byte as unsigned once it has been XORed with a `flip`. That is 0x80 for int8, which adds 128 to every
// value, and so to the zero point as well.

namespace offramp::kernels {

/// How a number of steps becomes a byte: clamp(round(steps) + zero, least, greatest) ^ flip. Halves go to even, and
/// NaN gives `least`.
struct Rounding {
  int32_t zero = 0;
  uint8_t least = 0;
  uint8_t greatest = 255;
  uint8_t flip = 0;
  /// Promises that the steps are numbers within `kMostBoundedSteps` of zero, which are quicker to round.
  bool bounded = false;
};

/// Whether it only has to saturate.
[[maybe_unused]] static constexpr bool is_plain(const Rounding& rounding) {
  return rounding.bounded && rounding.least == 0 && rounding.greatest == 255 && rounding.flip == 0;
}

constexpr double kMostBoundedSteps = 0x1p30;

/// How a byte becomes a float: ((byte ^ flip) - zero) * scale.
struct Scaling {
  float scale = 1;
  int32_t zero = 0;
  uint8_t flip = 0;
};

/// A product's sums pass through a buffer of this many rows and columns.
constexpr int64_t kSumRows = 48;
constexpr int64_t kStripColumns = 64;

/// Bytes that are added to a product's own, as `IntegerKernels::add` would add them.
struct ByteResidual {
  const uint8_t* data;
  Scaling scaling;
  float product_scale;
  /// Whether these are the addition's first operand, which rounds differently from the second.
  bool comes_first;
  Rounding rounding;
};

/// Where a panel's sums go as bytes, as `IntegerKernels::requantise` or `requantise_and_add` would make them.
struct Requantised {
  int64_t columns;
  const float* scales;
  const float* biases;
  Rounding rounding;
  uint8_t* y;
  int64_t stride;
  /// Null, or for a panel that is a whole strip. Without one, the rounding is plain.
  const ByteResidual* residual;
};

/// sums = initial + a b, for one panel of b's columns.
///
/// The depth is a list of quads in any order. Quad `q` of row `r` is the four bytes at a + a_rows[r] + offsets[q], and
/// meets four int8 weights in each column. The `whole_quads` come first, and then the runs, which only kernels that
/// have `short_sums` take.
struct BytePanelProduct {
  int64_t rows;
  int64_t vectors;

  const uint8_t* a;
  const int64_t* a_rows;
  const int32_t* offsets;

  /// [quad][column][4]. With `short_sums`, the whole quads are int16[2][quad][column][2] instead: the first and third
  /// weights of them all, and then the second and fourth.
  const std::byte* b;
  int64_t b_bytes;
  int64_t whole_quads;
  /// The length of each run. Over a run, a column's positive weights in the first two places of its quads sum to at
  /// most `kShortSumWeight`. So do the negative ones, and likewise in the last two places.
  const int32_t* runs;
  int64_t run_count;

  const int32_t* initial;
  int32_t* sums;

  /// Memory that will be read later, to be fetched meanwhile, a little at a time.
  const std::byte* upcoming;
  int64_t upcoming_bytes;

  /// For staged rows, in place of `a_rows` and `offsets`.
  int64_t a_stride;
  /// For staged rows too. There are `StagedKernels::streams` upcoming stretches, which start so far apart.
  int64_t upcoming_stride;

  /// In place of `sums`, for kernels that are `requantising`.
  const Requantised* bytes;
};

/// Rows to gather. Each is `taps` runs of `depth` bytes, at a + a_rows[row] + tap_offsets[tap].
struct Staging {
  const uint8_t* a;
  const int64_t* a_rows;
  int64_t rows;
  const int64_t* tap_offsets;
  int64_t taps;
  int64_t depth;
  /// Each tile of rows starts `stride` times its first row on, and lies as its instruction set likes. The stride is at
  /// least the padded depth. There is room for whole tiles, and for one vector more.
  uint8_t* staged;
  int64_t stride;
};

/// Products by instructions that need their rows gathered first. The depth is then in its own order, with each tap
/// padded to a multiple of `tap_step` and the whole to one of `depth_step`. The padding meets weights of zero.
struct StagedKernels {
  /// Shallower products are quicker unstaged.
  int64_t least_depth;
  int64_t panel_vectors;
  int64_t tile_rows;
  int64_t tap_step;
  int64_t depth_step;
  /// A panel is [depth / column_bytes][column][column_bytes].
  int64_t column_bytes;
  /// Whether staged rows simply lie one after another, so that whole tiles of such rows need no staging.
  bool plain_rows;
  /// In how many places at once the upcoming weights are fetched.
  int64_t streams;

  void (*stage)(const Staging& staging);
  /// For as many whole tiles as fit `kSumRows`, or fewer rows. It may set the sums of the rest of the last tile.
  void (*multiply)(const BytePanelProduct& product);
  /// A thread multiplies only between these two.
  void (*begin)();
  void (*end)();
};

/// The most that 255 can be multiplied by within an int16.
constexpr int kShortSumWeight = 128;

/// Sums that stand for sum * scale + bias, which is rounded once. There are a scale and a bias for each of
/// `kStripColumns` columns, though only `columns` are written.
struct Sums {
  const int32_t* sums;
  int64_t rows;
  int64_t columns;
  const float* scales;
  const float* biases;
};

/// Windows over channels-last bytes that need no bounds: a vector may be read from any channel of any tap.
struct ByteWindows {
  const uint8_t* x;
  const int64_t* tap_offsets;
  int64_t taps;
  int64_t rows;
  int64_t row_stride;
  int64_t pixels;
  int64_t pixel_stride;
  int64_t channels;
  /// [rows][pixels][channels]
  uint8_t* y;
  Rounding rounding;
};

/// An average is (the sum - taps * zero) * scale / (row_counts[row] * pixel_counts[pixel]) steps.
struct ByteAverage {
  int32_t zero;
  float scale;
  const float* row_counts;
  const float* pixel_counts;
};

/// Rows of bytes that start `stride` apart. Where `repeats`, a row is one byte, which stands for every column.
struct ByteRows {
  const uint8_t* data;
  int64_t stride;
  bool repeats;
  Scaling scaling;
};

struct IntegerKernels {
  /// int32s in a vector.
  int64_t lanes;
  int64_t panel_vectors;
  /// Rows are best given in multiples of this.
  int64_t tile_rows;
  /// Whether `multiply` and `depthwise` take their inputs as int8, and not as uint8.
  bool signed_inputs;
  /// Whether products are quickest summed in 16 bits, as on x86 without VNNI.
  bool short_sums;
  /// Whether `multiply` can round its sums while they are in the registers. Its panels are then whole strips.
  bool requantising;
  /// How many taps `depthwise` takes at once. Its weights are int8 if that is four, and otherwise int16.
  int64_t tap_group;
  /// Null where the set has none.
  const StagedKernels* staged;

  void (*multiply)(const BytePanelProduct& product);
  /// sums[row][column] -= row_sums[row] * zeros[column], over whole vectors of a strip.
  void (*subtract_zeros)(const int32_t* row_sums, const int32_t* zeros, int32_t* sums, int64_t rows, int64_t columns);
  void (*requantise)(const Sums& sums, const Rounding& rounding, uint8_t* y, int64_t y_stride);
  /// The residual has the stride of `y`, and may be `y`.
  void (*requantise_and_add)(const Sums& sums, const Rounding& rounding, const ByteResidual& residual, uint8_t* y,
                             int64_t stride);
  /// Adds `addend` too, unless it is null. It may be `y`.
  void (*rescale)(const Sums& sums, const float* addend, int64_t addend_stride, float* y, int64_t y_stride);

  /// For each block of 4 * lanes channels, `weights` has the int32 initial sums, the scales, the biases, and then
  /// [taps / tap_group][channel][tap_group]. The channel at place p of vector v is p / 4 * 16 + v * 4 + p % 4.
  void (*depthwise)(const ByteWindows& windows, const std::byte* weights);
  /// Null unless `tap_group` is four. For three lines of three taps, where a row of windows lies one or two of those
  /// lines below the one before. Each line's weights are a group, and end in a zero.
  void (*depthwise_3x3)(const ByteWindows& windows, const std::byte* weights);
  /// Of the rounding, only the flip applies.
  void (*max_pool)(const ByteWindows& windows);
  void (*average_pool)(const ByteWindows& windows, const ByteAverage& average);

  /// In these, `y` may be an input of its own layout.
  void (*add)(const ByteRows& a, const ByteRows& b, const Rounding& rounding, uint8_t* y, int64_t y_stride,
              int64_t rows, int64_t columns);
  void (*mul)(const ByteRows& a, const ByteRows& b, const Rounding& rounding, uint8_t* y, int64_t y_stride,
              int64_t rows, int64_t columns);
  void (*look_up)(const uint8_t* table, const uint8_t* x, uint8_t* y, int64_t count);
  void (*flip)(uint8_t flip, const uint8_t* x, uint8_t* y, int64_t count);

  /// The steps are x / scale.
  void (*quantise)(const float* x, float scale, const Rounding& rounding, uint8_t* y, int64_t count);
  void (*dequantise)(const uint8_t* x, const Scaling& scaling, float* y, int64_t count);
};

}  // namespace offramp::kernels

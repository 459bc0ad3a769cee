#pragma once

#include <cstdint>

#include "kernels/activation.h"

namespace offramp::kernels {

/// Winograd's algorithm evaluates at 0, at plus and minus each of a few numbers, and at infinity, in that order. For
/// tiles of 4 x 4, these round several times less than the usual 1 and 2.
constexpr float kWinograd2Points[] = {1};
constexpr float kWinograd4Points[] = {0.625F, 1.5F};
/// Along one axis. Its eight points give 9 - k outputs of a kernel of k taps.
constexpr float kWinogradLinePoints[] = {0.5F, 1, 2};

/// Where the pixels of some tiles lie, in floats. The start may be before the tensor's.
struct TileStrides {
  int64_t start;
  int64_t tile;
  int64_t row;
  int64_t pixel;
};

/// Where the points of some tiles lie, in floats. Channels come in whole vectors.
struct PointStrides {
  int64_t tile;
  int64_t point;
  int64_t vector;
};

/// The pixels under some evenly spaced tiles, taken to as many points.
struct WinogradInput {
  int64_t tiles;
  int64_t channels;
  const float* image;
  TileStrides pixels;
  /// A bit for each row and column of a tile that lies inside the image. The other pixels are zeros.
  uint32_t rows;
  uint32_t columns;
  float* points;
  PointStrides strides;
};

/// The products at the points, taken back to the tiles' pixels.
struct WinogradOutput {
  int64_t tiles;
  int64_t channels;
  const float* points;
  PointStrides strides;
  /// The outputs along a tile, and how many of its rows and columns lie inside the image.
  int64_t size;
  int64_t rows;
  int64_t columns;
  /// May be null, as may `addend`, which may also be `output`.
  const float* bias;
  const float* addend;
  TileStrides addend_pixels;
  Activation activation;
  float* output;
  TileStrides pixels;
};

struct WinogradKernels {
  void (*input)(const WinogradInput& tiles);
  void (*output)(const WinogradOutput& tiles);
};

/// Weights at 36 points are four times the size of their taps. Where each meets only a few tiles, it is quicker to
/// transform them in the registers, each time, than to fetch them. That is done for this many tiles at once.
constexpr int64_t kLateTiles = 4;

/// The channels whose taps, and one row of whose points, stay in the L1 cache.
constexpr int64_t kLateDepth = 32;

/// The products of some groups of `kLateTiles` tiles of 4 x 4 with the taps of one vector of output channels.
struct LateProduct {
  /// At most `kLateDepth`.
  int64_t depth;
  int64_t groups;
  /// From group to group, in `inputs` and in `products`.
  int64_t input_stride;
  int64_t product_stride;
  /// [depth / lanes, rounded up][point][tile][lanes]
  const float* inputs;
  /// [depth][3][3][lanes]
  const float* taps;
  /// [point][tile][lanes]
  float* products;
  /// Whether to add to the products.
  bool continues;
  /// Memory that will be read next, to be fetched meanwhile.
  const float* upcoming;
  int64_t upcoming_floats;
};

}  // namespace offramp::kernels

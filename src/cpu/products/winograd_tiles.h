#pragma once

#include <span>

#include "cpu/products/packing.h"
#include "ops/ops.h"

namespace offramp::cpu {

/// How Winograd's tiles cover one axis. A tile's pixels are `spacing` apart, and as many tiles interleave.
struct TiledAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t margin = 0;
  int64_t kernel = 1;
  int64_t spacing = 1;
  /// A tile's outputs.
  int64_t size = 1;

  int64_t points() const { return size + kernel - 1; }
  int64_t tiles() const;
  int64_t first_output(int64_t tile) const { return tile / spacing * size * spacing + tile % spacing; }
};

/// Tiles that lie alike among the edges of their images, and are evenly spaced. Places count pixels.
struct TileRun {
  /// Among those of their block.
  int64_t first_tile;
  int64_t tiles;
  int64_t input;
  int64_t output;
  /// From tile to tile, in both.
  int64_t step;
  /// A bit for each row and column of inputs that is inside the image.
  uint32_t input_rows;
  uint32_t input_columns;
  int64_t output_rows;
  int64_t output_columns;
};

/// A convolution as tiles over images. One along a single axis has images of one row, which run on through the later
/// axes.
struct Tiling {
  int64_t images = 1;
  TiledAxis down;
  TiledAxis across;
  /// The tensor's lines along axis 1 that make whole tiles.
  int64_t lines = 1;

  int64_t points() const { return down.points() * across.points(); }
  int64_t tiles() const { return images * down.tiles() * across.tiles(); }

  /// The tiles [first, end), in some order. No run crosses a multiple of `group`.
  std::vector<TileRun> runs(int64_t first, int64_t end, int64_t group) const;

  /// Packs a panel of the weights [M, channels, taps] at each of the points. The points' matrices are stacked into one,
  /// so that a task reads its weights straight through.
  void pack(const Panels& panels, int64_t panel, int64_t channels, const void* source, float* packed) const;
};

/// The ways to tile a convolution. They depend on its window alone, and come in a fixed order.
std::vector<Tiling> tilings_of(const ops::Conv& op, const Signature& signature);

struct WinogradMethod {
  /// A place among `tilings_of`.
  size_t tiling;
  /// Whether the weights are transformed in each run: see `kernels::kLateTiles`.
  bool late;
};

/// The cheapest, if it clearly beats the GEMM.
std::optional<WinogradMethod> choose_winograd(const ops::Conv& op, const Signature& signature);

}  // namespace offramp::cpu

#pragma once

#include <memory>

#include "base/budget.h"
#include "cpu/integer/group.h"
#include "cpu/integer/quad_sources.h"

namespace offramp::cpu {

/// A product's 8-bit weights where they lie. The depth is `taps` runs of `depth` neighbouring bytes of the input.
struct ByteWeights {
  const Tensor& values;
  /// For each column of each group.
  const std::vector<int32_t>& zeros;
  int64_t groups;
  /// In one group.
  int64_t columns;
  int64_t depth;
  /// The weight (k, n) is at rows[k] + n * column_stride, where n counts through the groups.
  Ints rows;
  int64_t column_stride;

  /// They are packed as int8, which moves the zero points of uint8 ones.
  uint8_t flip() const { return values.dtype() == DType::uint8 ? 128 : 0; }
};

/// Some columns, as `kernels::BytePanelProduct` takes them.
struct BytePanel {
  int64_t vectors = 0;
  /// The place in the depth of each quad's first byte. A quad whose weights are all zero is left out. Staged
  /// panels have all their quads, in order, and no places.
  std::vector<int32_t> places;
  int64_t whole_quads = 0;
  std::vector<int32_t> runs;
  std::shared_ptr<const std::byte> weights;
  int64_t bytes = 0;
};

/// Weights packed for one instruction set. Each group's columns are cut into strips, and those into panels.
struct BytePanels {
  BytePanels(const ByteWeights& weights, const kernels::IntegerKernels& kernels, ThreadPool& pool);

  /// Set if they are packed for these, and then the depth with its padding.
  const kernels::StagedKernels* staged;
  int64_t staged_depth = 0;
  /// The columns of a whole panel.
  int64_t width;
  int64_t strips_per_group;
  int64_t panels_per_group;
  /// For the lists below, and the panels that have memory of their own.
  Claim tables;
  std::vector<BytePanel> panels;

  // These have `kStripColumns` entries for each strip.
  /// The sum of a column's weights, less their zero points.
  std::vector<int32_t> column_sums;
  /// The zero points, once the weights are int8. Empty if they are all zero.
  std::vector<int32_t> zeros;

  /// With `zeros`, a column of ones, which sums each row of the input.
  BytePanel ones;

 private:
  /// Makes the panels, and sums their columns.
  void pack(const ByteWeights& weights, const std::vector<QuadSource>& sources, const kernels::IntegerKernels& kernels,
            ThreadPool& pool);
};

}  // namespace offramp::cpu

#pragma once

#include "cpu/integer/panels.h"
#include "cpu/stored_packing.h"

namespace offramp::cpu {

/// BytePanels as a compiled model holds them. The weights are the panels, one after another. The index is int32s: the
/// column sums, and for each panel its whole quads, then its runs and its places, each list after its length.
class StoredPanels {
 public:
  /// The first three must outlive it. Of `sized`, only the sizes are read.
  StoredPanels(const ByteWeights& weights, const kernels::IntegerKernels& kernels,
               const std::vector<QuadSource>& sources, const BytePanels& sized);

  /// Sets the panels and the sums of their columns, if the model has them.
  bool load(BytePanels& all) const;
  /// Adds those two to a model that is being compiled.
  void store(const BytePanels& all) const;

 private:
  void describe(const BytePanels& all, int64_t index, int64_t offset, Pieces& pieces) const;

  const ByteWeights& weights_;
  const kernels::IntegerKernels& kernels_;
  const std::vector<QuadSource>& sources_;
  StoredPacking stored_;
};

}  // namespace offramp::cpu

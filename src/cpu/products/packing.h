#pragma once

#include <span>

#include "base/budget.h"
#include "base/packing.h"
#include "cpu/kernel.h"
#include "kernels/matrix.h"

namespace offramp::cpu {

/// How the columns of a product's right-hand matrix are cut into panels of nearly equal width. Packed, each panel
/// is [depth][width] with zeros beyond the last column, and follows the one before it.
class Panels {
 public:
  /// The `fold` is that of `kernels::PanelProduct`. With more than 1, there is one panel. `most_columns` makes
  /// panels narrower than the GEMM's.
  Panels(int64_t columns, const kernels::Table& kernels, int64_t fold = 1, int64_t most_columns = 0);

  int64_t count() const { return count_; }
  int64_t first_column(int64_t panel) const { return vectors_ * panel / count_ * lanes_; }
  int64_t width(int64_t panel) const { return first_column(panel + 1) - first_column(panel); }
  int64_t columns(int64_t panel) const { return std::min(width(panel), columns_ - first_column(panel)); }
  int64_t total_width() const { return vectors_ * lanes_; }

  /// Packs one panel of the matrix whose element (k, n) is the float at rows[k] + n * column_stride from `source`,
  /// which may be unaligned. `packed` is the start of that panel.
  void pack(int64_t panel, const void* source, std::span<const int64_t> rows, int64_t column_stride,
            float* packed) const;
  /// Says where `pack` puts the elements of a matrix that starts at `first`, whose first panel is `offset` floats in.
  void describe(int64_t first, std::span<const int64_t> rows, int64_t column_stride, int64_t offset,
                Pieces& pieces) const;
  /// All that decides the panels.
  Ints sizes() const { return {columns_, fold_, lanes_, count_}; }

 private:
  const kernels::Table& kernels_;
  int64_t columns_;
  int64_t fold_;
  /// The columns in a vector.
  int64_t lanes_;
  int64_t vectors_;
  int64_t count_;
};

/// Input 1 of a step, rearranged for its kernel: once for the Session if it is a constant, and otherwise in each run.
class PackedWeights {
 public:
  /// Does one of several independent parts of the work. `source` may be unaligned.
  using Pack = std::function<void(const void* source, int64_t part, float* packed)>;

  /// What it takes for a compiled model to hold them.
  struct Layout {
    /// With the key and the weights, they decide every packed byte. Empty for weights that are quick to pack.
    Ints sizes;
    /// Null where packing does arithmetic.
    std::function<void(Pieces&)> describe;
  };

  /// `key` tells this arrangement from the step's others.
  PackedWeights(const Signature& signature, Kernel& kernel, const std::string& key, int64_t floats, int64_t parts,
                Pack pack, const Layout& layout = {});

  const float* get(const Call& call) const;
  /// Null unless they are packed once.
  const float* constant() const { return constant_ ? reinterpret_cast<const float*>(constant_->view.data()) : nullptr; }

 private:
  std::shared_ptr<const SharedBytes> constant_;
  size_t scratch_offset_ = 0;
  int64_t parts_ = 0;
  Pack pack_;
};

/// Right-hand matrices of one shape, as they lie in a tensor. All offsets count floats.
struct Matrices {
  Ints starts;
  Ints rows;
  int64_t columns;
  int64_t column_stride;
  int64_t fold = 1;
  Claim lists{(starts.size() + rows.size()) * sizeof(int64_t)};
};

/// The matrices in panels, each matrix taking `rows.size() * total_width()` floats.
PackedWeights pack_matrices(const Signature& signature, Kernel& kernel, const std::string& key, Matrices matrices);

}  // namespace offramp::cpu

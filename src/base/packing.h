#pragma once

#include <span>
#include <vector>

#include "base/mapped_file.h"
#include "offramp/tensor.h"

namespace offramp {

/// Says where some of a tensor's elements lie in a packing. For each row `r`, column `c` and `i` within a run,
///
///   element[first + rows[first_row + r] + c * column_stride + i * run_stride]
///
/// is at the byte `offset + r * row_pitch + c * column_pitch + i * run_pitch`. Files hold it as it is here.
struct Piece {
  int64_t offset = 0;
  int64_t first = 0;
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t row_pitch = 0;
  int64_t columns = 0;
  int64_t column_pitch = 0;
  int64_t column_stride = 0;
  int64_t run = 1;
  int64_t run_pitch = 0;
  int64_t run_stride = 0;
};

/// Weights as one kernel reads them. The pieces let any release recover the elements, whatever its own kernels are.
struct Packing {
  SharedBytes weights;
  /// Whatever else the kernel has worked out from them.
  SharedBytes index{};
  /// Pieces, and the int32 rows that they refer to. There are none where the weights are not just the elements moved.
  SharedBytes pieces{};
  SharedBytes rows{};
  /// What 8-bit elements have been XORed with.
  uint8_t flip = 0;
};

/// Collects a Packing's pieces.
class Pieces {
 public:
  /// Sets the piece's `first_row` and `rows`.
  void add(Piece piece, std::span<const int64_t> rows);
  void move_to(Packing& packing);

 private:
  std::vector<Piece> pieces_;
  std::vector<int32_t> rows_;
};

/// A vector of 8-bit or 32-bit elements. Those that no piece speaks of are what a packed zero stands for. Throws
/// `invalid_model` for a piece that leaves its bounds.
Tensor recover_elements(DType dtype, int64_t size, std::span<const Packing* const> packings);

}  // namespace offramp

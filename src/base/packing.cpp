#include "base/packing.h"

#include <algorithm>

#include "base/elements.h"
#include "base/error.h"
#include "base/watch.h"

namespace offramp {
namespace {

void require_within(bool within) { require(within, "the file is damaged: a piece of its weights is out of bounds"); }

/// Returns `value`, which must be from 0 to `limit`.
int64_t within(int64_t value, int64_t limit) {
  require_within(value >= 0 && value <= limit);
  return value;
}

/// How far `count` steps of `stride` reach from the first, which must be within `limit`.
int64_t reach_within(int64_t count, int64_t stride, int64_t limit) {
  int64_t reach = 0;
  require_within(count > 0 && stride >= 0 && !__builtin_mul_overflow(count - 1, stride, &reach));
  return within(reach, limit);
}

template <class T>
void recover_piece(const Piece& piece, const Packing& packing, std::span<T> elements) {
  const auto size = static_cast<int64_t>(elements.size());
  const auto bytes = static_cast<int64_t>(packing.weights.view.size());
  const auto row_count = static_cast<int64_t>(packing.rows.view.size() / sizeof(int32_t));
  reach_within(piece.rows, 1, row_count - 1 - within(piece.first_row, row_count));
  within(piece.offset, bytes - static_cast<int64_t>(sizeof(T)) - reach_within(piece.rows, piece.row_pitch, bytes) -
                           reach_within(piece.columns, piece.column_pitch, bytes) -
                           reach_within(piece.run, piece.run_pitch, bytes));
  const int64_t last_row = size - 1 - within(piece.first, size) -
                           reach_within(piece.columns, piece.column_stride, size) -
                           reach_within(piece.run, piece.run_stride, size);
  for (int64_t r = 0; r < piece.rows; ++r) {
    const int64_t row = within(load_unaligned<int32_t>(packing.rows.view.data(), piece.first_row + r), last_row);
    for (int64_t i = 0; i < piece.run; ++i) {
      const char* from = packing.weights.view.data() + piece.offset + r * piece.row_pitch + i * piece.run_pitch;
      T* to = elements.data() + piece.first + row + i * piece.run_stride;
      for (int64_t c = 0; c < piece.columns; ++c) {
        to[c * piece.column_stride] = load_unaligned<T>(from + c * piece.column_pitch, 0) ^ packing.flip;
      }
    }
  }
}

template <class T>
void recover_all(std::span<const Packing* const> packings, std::span<T> elements) {
  std::ranges::fill(elements, packings.front()->flip);
  for (const Packing* packing : packings) {
    int64_t room = static_cast<int64_t>(packing->weights.view.size());
    for (size_t i = 0; i < packing->pieces.view.size() / sizeof(Piece); ++i) {
      const auto piece = load_unaligned<Piece>(packing->pieces.view.data(), static_cast<int64_t>(i));
      // No byte is in two pieces, which bounds the work.
      const int64_t row_elements = reach_within(within(piece.columns, room) + 1, piece.run, room);
      room -= reach_within(within(piece.rows, room) + 1, row_elements, room);
      stop_if_asked();
      recover_piece(piece, *packing, elements);
    }
    release_mapped_pages(packing->weights.view.data(), packing->weights.view.size());
  }
}

}  // namespace

void Pieces::add(Piece piece, std::span<const int64_t> rows) {
  if (rows.empty()) return;
  piece.rows = static_cast<int64_t>(rows.size());
  const bool repeats = rows_.size() >= rows.size() && std::equal(rows.begin(), rows.end(), rows_.end() - piece.rows);
  if (!repeats) rows_.insert(rows_.end(), rows.begin(), rows.end());
  piece.first_row = static_cast<int64_t>(rows_.size()) - piece.rows;
  pieces_.push_back(piece);
}

void Pieces::move_to(Packing& packing) {
  packing.pieces = share_bytes(std::move(pieces_));
  packing.rows = share_bytes(std::move(rows_));
}

Tensor recover_elements(DType dtype, int64_t size, std::span<const Packing* const> packings) {
  require(!packings.empty() && (bit_width(dtype) == 8 || bit_width(dtype) == 32),
          "the file is damaged: a constant has no elements");
  Tensor tensor(dtype, {size});
  if (bit_width(dtype) == 8) {
    recover_all(packings, std::span(static_cast<uint8_t*>(tensor.mutable_data()), size));
  } else {
    recover_all(packings, std::span(static_cast<uint32_t*>(tensor.mutable_data()), size));
  }
  return tensor;
}

}  // namespace offramp

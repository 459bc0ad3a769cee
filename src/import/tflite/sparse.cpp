#include "import/tflite/sparse.h"

#include <algorithm>

#include "base/error.h"
#include "base/watch.h"

namespace offramp::tflite {
namespace {

Ints sparse_list(const Table& level, int type_field) {
  const Table list = level.table(type_field + 1);
  switch (level.scalar<uint8_t>(type_field)) {
    case 1: return list.list<int32_t, int64_t>(0);
    case 2: return list.list<uint16_t, int64_t>(0);
    case 3: return list.list<uint8_t, int64_t>(0);
    default: fail(ErrorCode::invalid_model, "a sparse axis has no indices");
  }
}

/// One level of the tree in which a sparse tensor lists its elements: an axis of blocks, or an axis within a block.
struct Level {
  Table table;
  int64_t size = 0;
  int64_t stride = 0;
  /// Where each row starts among the indices. A dense level has neither.
  Ints segments;
  Ints indices;
};

void read_lists(Level& level) {
  if (level.table.scalar<int8_t>(field::sparse_level::format) == 0) {
    const auto size = level.table.scalar<int32_t>(field::sparse_level::dense_size);
    require(size == level.size, "a dense axis has the size {}; expected {}", size, level.size);
    return;
  }
  level.segments = sparse_list(level.table, field::sparse_level::segments_type);
  level.indices = sparse_list(level.table, field::sparse_level::indices_type);
  require(!level.segments.empty() && level.segments.front() == 0 && std::ranges::is_sorted(level.segments) &&
              level.segments.back() <= std::ssize(level.indices),
          "a sparse axis has segments that do not fit its {} indices", level.indices.size());
}

std::vector<Level> sparse_levels(const Table& sparsity, const Ints& shape) {
  const Ints order = sparsity.list<int32_t, int64_t>(field::sparsity::traversal_order);
  const Ints blocked = sparsity.list<int32_t, int64_t>(field::sparsity::block_map);
  const size_t rank = shape.size();
  require(blocked.size() <= rank && std::ranges::is_permutation(order, iota(rank + blocked.size())),
          "its order of sparse axes does not fit its {} dimensions", rank);
  const Tables tables = sparsity.tables(field::sparsity::levels);
  const Ints places = inverse_permutation(order);
  const Ints strides = dense_strides(shape);
  std::vector<Level> levels(order.size());
  for (size_t i = 0; i < levels.size(); ++i) levels[i].table = tables.at(i, "sparse axis");
  for (size_t axis = 0; axis < rank; ++axis) {
    levels[places[axis]].size = shape[axis];
    levels[places[axis]].stride = strides[axis];
  }
  for (size_t i = 0; i < blocked.size(); ++i) {
    require(blocked[i] >= 0 && blocked[i] < std::ssize(shape), "it has blocks on axis {} of {}", blocked[i], rank);
    Level& outer = levels[places[blocked[i]]];
    Level& inner = levels[places[rank + i]];
    inner.size = inner.table.scalar<int32_t>(field::sparse_level::dense_size);
    require(inner.size > 0 && outer.size % inner.size == 0, "blocks of {} do not fill an axis of {}", inner.size,
            outer.size);
    inner.stride = outer.stride;
    outer.size /= inner.size;
    outer.stride *= inner.size;
  }
  for (Level& level : levels) read_lists(level);
  return levels;
}

/// Walks the tree. Each path ends at an element or a segment of its own, so the file's lists bound the work.
class SparseWalk {
 public:
  SparseWalk(std::vector<Level> levels, std::string_view data, Tensor& dense)
      : levels_(std::move(levels)),
        data_(data),
        dense_(static_cast<char*>(dense.mutable_data())),
        width_(byte_size(dense.dtype())) {}

  /// `row` counts the nodes at one depth, and `place` is where this one starts in the dense tensor.
  void visit(size_t depth, int64_t row, int64_t place) const {
    if (depth == levels_.size()) {
      require((row + 1) * width_ <= data_.size(), "it has {} bytes, too few for the elements that it lists",
              data_.size());
      std::memcpy(dense_ + place * width_, data_.data() + row * width_, width_);
      return;
    }
    stop_if_asked();
    const Level& level = levels_[depth];
    if (level.segments.empty()) {
      for (int64_t i = 0; i < level.size; ++i) visit(depth + 1, row * level.size + i, place + i * level.stride);
      return;
    }
    require(row + 1 < std::ssize(level.segments), "a sparse axis has too few segments for its rows");
    const int64_t first = level.segments[row];
    const int64_t end = level.segments[row + 1];
    require(end - first <= level.size, "a sparse row is longer than its axis of {}", level.size);
    for (int64_t i = first; i < end; ++i) {
      const int64_t index = level.indices[i];
      require(index >= 0 && index < level.size, "a sparse index is {}; expected less than {}", index, level.size);
      visit(depth + 1, i, place + index * level.stride);
    }
  }

 private:
  std::vector<Level> levels_;
  std::string_view data_;
  char* dense_;
  size_t width_;
};

}  // namespace

void scatter_sparse(const Table& sparsity, std::string_view data, Tensor& dense) {
  if (dense.size() > 0) SparseWalk(sparse_levels(sparsity, dense.shape()), data, dense).visit(0, 0, 0);
}

}  // namespace offramp::tflite

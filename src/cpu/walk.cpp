#include "cpu/walk.h"

#include "cpu/pace.h"

namespace offramp::cpu {
namespace {

bool follows_on(const Axis& outer, const Axis& inner) {
  for (size_t i = 0; i < outer.strides.size(); ++i) {
    if (outer.strides[i] != inner.strides[i] * inner.size) return false;
  }
  return true;
}

void advance(Offsets& offsets, const Axis& axis, int64_t steps) {
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += steps * axis.strides[i];
}

}  // namespace

Walk::Walk(const Ints& shape, const std::vector<Ints>& strides) {
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    Axis axis{shape[i]};
    for (size_t tensor = 0; tensor < strides.size(); ++tensor) axis.strides[tensor] = strides[tensor][i];
    if (!axes_.empty() && follows_on(axes_.back(), axis)) {
      axes_.back() = {axes_.back().size * axis.size, axis.strides};
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.empty()) axes_.push_back({1, {1, 1, 1, 1}});
  if (axes_.size() == 1) axes_.insert(axes_.begin(), Axis{});
  row_count_ = columns().size == 0 ? 0 : element_count(shape) / columns().size;
}

bool Walk::take_dense_axis_as_rows(size_t tensor) {
  const auto last = axes_.end() - 1;
  const auto dense = std::find_if(axes_.begin(), last, [&](const Axis& axis) { return axis.strides[tensor] == 1; });
  if (dense == last) return false;
  std::rotate(dense, dense + 1, last);
  return true;
}

void Walk::share(ThreadPool& pool, int64_t cost, Visitor visitor) const {
  constexpr int64_t kEnoughRows = 32;
  constexpr int64_t kStrip = 64;  // whole vectors and cache lines
  const int64_t width = columns().size;
  if (row_count_ == 0) return;
  // A run cannot be stopped within a row, so very long ones are cut however many there are.
  const bool rows_suit = row_count_ >= kEnoughRows && width * cost <= kWorkBetweenStops;
  if (rows_suit || width < kStrip * row_count_) {
    pool.run_ranges(row_count_, width * cost,
                    [&](int64_t begin, int64_t end, int) { visit_part(begin, end, 0, width, visitor); });
  } else {
    pool.run_ranges(ceil_div(width, kStrip), row_count_ * kStrip * cost, [&](int64_t begin, int64_t end, int) {
      visit_part(0, row_count_, begin * kStrip, std::min(end * kStrip, width), visitor);
    });
  }
}

void Walk::visit_part(int64_t row, int64_t end_row, int64_t column, int64_t end_column, Visitor visitor) const {
  while (row < end_row) {
    Block block{{}, rows(), columns()};
    block.rows.size = std::min(rows().size - row % rows().size, end_row - row);
    block.columns.size = end_column - column;
    advance(block.start, columns(), column);
    int64_t rest = row;
    for (size_t axis = axes_.size() - 1; rest > 0 && axis-- > 0; rest /= axes_[axis].size) {
      advance(block.start, axes_[axis], rest % axes_[axis].size);
    }
    // Small blocks cost less than those divisions, so whole ones follow each other along the next axis.
    const Axis outer = axes_.size() > 2 && block.rows.size == rows().size ? axes_.end()[-3] : Axis{};
    for (int64_t left = outer.size - row / rows().size % outer.size; left > 0 && row + block.rows.size <= end_row;
         --left) {
      visitor.function(visitor.callable, block);
      advance(block.start, outer, 1);
      row += block.rows.size;
    }
  }
}

}  // namespace offramp::cpu

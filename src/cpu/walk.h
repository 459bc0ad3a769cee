#pragma once

#include <array>

#include "base/sizes.h"
#include "cpu/thread_pool.h"

namespace offramp::cpu {

/// A position or a stride, in elements, in each of the tensors that are walked together.
using Offsets = std::array<int64_t, 4>;

struct Axis {
  int64_t size = 1;
  Offsets strides{};
};

/// A rectangle of elements.
struct Block {
  Offsets start;
  Axis rows;
  Axis columns;

  int64_t offset(size_t tensor, int64_t row, int64_t column = 0) const {
    return start[tensor] + row * rows.strides[tensor] + column * columns.strides[tensor];
  }
};

/// Goes through a shape in several tensors at once, each with its own strides. Axes are merged wherever all the
/// tensors allow, and the two innermost of what remain are handed over as Blocks.
class Walk {
 public:
  Walk(const Ints& shape, const std::vector<Ints>& strides);

  const Axis& rows() const { return axes_[axes_.size() - 2]; }
  const Axis& columns() const { return axes_.back(); }

  /// Makes the rows run along the outer axis on which `tensor` is dense. Returns false if there is none.
  bool take_dense_axis_as_rows(size_t tensor);

  /// Calls `visit(block)` for blocks that cover the shape, in any order. `cost` is an element's, in copied floats.
  /// With a pool of one, the elements along any one axis come in order.
  template <class Visit>
  void run(ThreadPool& pool, int64_t cost, const Visit& visit) const {
    share(pool, cost, {call<Visit>, &visit});
  }

 private:
  struct Visitor {
    void (*function)(const void* callable, const Block& block);
    const void* callable;
  };

  template <class Visit>
  static void call(const void* callable, const Block& block) {
    (*static_cast<const Visit*>(callable))(block);
  }

  void share(ThreadPool& pool, int64_t cost, Visitor visitor) const;
  void visit_part(int64_t row, int64_t end_row, int64_t column, int64_t end_column, Visitor visitor) const;

  /// At least two.
  std::vector<Axis> axes_;
  /// Over all the axes but the last.
  int64_t row_count_ = 1;
};

}  // namespace offramp::cpu

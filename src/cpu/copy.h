#pragma once

#include <cstring>

#include "cpu/kernel.h"
#include "cpu/walk.h"

// Moving elements of any type. They are read as bytes, so the source may be at any address.

namespace offramp::cpu {

/// Calls `visit(size)` with `bytes`, as a constant where it is an element's size, so that `memcpy` becomes one move.
template <class Visit>
void visit_size(size_t bytes, const Visit& visit) {
  if (bytes == 1) return visit(std::integral_constant<int64_t, 1>{});
  if (bytes == 2) return visit(std::integral_constant<int64_t, 2>{});
  if (bytes == 4) return visit(std::integral_constant<int64_t, 4>{});
  if (bytes == 8) return visit(std::integral_constant<int64_t, 8>{});
  visit(static_cast<int64_t>(bytes));
}

/// Writes `count` copies of the `bytes` at `value`.
void fill_elements(std::byte* to, int64_t count, const void* value, size_t bytes);

/// A kernel whose output is the bytes of its first input from `offset` on.
Kernel view_kernel(size_t offset = 0);

/// Copies a shape from one layout to another.
class StridedCopy {
 public:
  StridedCopy(const Signature& signature, const Ints& shape, const Ints& from_strides, const Ints& to_strides);

  /// Whether the source's elements lie one after another, in order.
  bool reads_one_run() const { return walk_.rows().size == 1 && walk_.columns().strides[kFrom] == 1; }
  void run(const std::byte* from, std::byte* to, ThreadPool& pool) const;

 private:
  static constexpr size_t kFrom = 0;
  static constexpr size_t kTo = 1;

  void copy_block(const Block& block, const std::byte* from, std::byte* to) const;

  const kernels::VectorKernels& kernels_;
  int64_t element_bytes_;
  Walk walk_;
  bool transposes_;
};

}  // namespace offramp::cpu

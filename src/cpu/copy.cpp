#include "cpu/copy.h"

#include "kernels/vector.h"

namespace offramp::cpu {
void fill_elements(std::byte* to, int64_t count, const void* value, size_t bytes) {
  visit_size(bytes, [=](auto size) {
    std::byte element[sizeof(int64_t)];  // a copy, which the compiler can see that the loop leaves alone
    std::memcpy(element, value, size);
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * size, element, size);
  });
}

Kernel view_kernel(size_t offset) { return {.name = "view", .view_offset = offset}; }

StridedCopy::StridedCopy(const Signature& signature, const Ints& shape, const Ints& from_strides,
                         const Ints& to_strides)
    : kernels_(signature.kernels.vector),
      element_bytes_(static_cast<int64_t>(byte_size(signature.outputs[0].dtype))),
      walk_(shape, {from_strides, to_strides}),
      transposes_(walk_.columns().strides[kTo] == 1 && walk_.columns().strides[kFrom] > 1 &&
                  walk_.take_dense_axis_as_rows(kFrom)) {}

void StridedCopy::run(const std::byte* from, std::byte* to, ThreadPool& pool) const {
  walk_.run(pool, 1, [&](const Block& block) { copy_block(block, from, to); });
}

void StridedCopy::copy_block(const Block& block, const std::byte* from, std::byte* to) const {
  const auto source = [&](int64_t row) { return from + block.offset(kFrom, row) * element_bytes_; };
  const auto target = [&](int64_t row) { return to + block.offset(kTo, row) * element_bytes_; };
  const int64_t rows = block.rows.size;
  const int64_t columns = block.columns.size;
  const int64_t from_step = block.columns.strides[kFrom];
  const int64_t to_step = block.columns.strides[kTo];
  if (transposes_ && element_bytes_ == sizeof(float)) {
    kernels_.transpose(source(0), from_step, target(0), block.rows.strides[kTo], rows, columns);
  } else if (from_step == 1 && to_step == 1) {
    visit_size(columns * element_bytes_, [&](auto size) {
      for (int64_t row = 0; row < rows; ++row) std::memcpy(target(row), source(row), size);
    });
  } else if (from_step == 2 && to_step == 1 && element_bytes_ == sizeof(float)) {
    // Every other channel, as a shuffle takes them. Told the step, the compiler uses vectors.
    for (int64_t row = 0; row < rows; ++row) {
      const std::byte* x = source(row);
      std::byte* y = target(row);
      for (int64_t i = 0; i < columns; ++i)
        std::memcpy(y + i * sizeof(float), x + 2 * i * sizeof(float), sizeof(float));
    }
  } else if (from_step == 0 && to_step == 1) {
    for (int64_t row = 0; row < rows; ++row) fill_elements(target(row), columns, source(row), element_bytes_);
  } else if (transposes_ && element_bytes_ == 1 && columns == 3 && block.rows.strides[kTo] == 3) {
    kernels_.interleave_bytes(source(0), from_step, target(0), rows);
  } else if (transposes_ && element_bytes_ == 1 && columns <= 4) {
    for (int64_t i = 0; i < columns; ++i) {
      const std::byte* x = source(0) + i * from_step;
      std::byte* y = target(0) + i;
      for (int64_t row = 0, step = block.rows.strides[kTo]; row < rows; ++row) y[row * step] = x[row];
    }
  } else {
    // A transposition goes in strips, so that the lines which one row reads are still in the cache for the next.
    const int64_t strip = transposes_ ? 64 : columns;
    visit_size(element_bytes_, [&](auto size) {
      for (int64_t first = 0; first < columns; first += strip) {
        const int64_t end = std::min(first + strip, columns);
        for (int64_t row = 0; row < rows; ++row) {
          const std::byte* x = source(row);
          std::byte* y = target(row);
          for (int64_t i = first; i < end; ++i) std::memcpy(y + i * to_step * size, x + i * from_step * size, size);
        }
      }
    });
  }
}

}  // namespace offramp::cpu

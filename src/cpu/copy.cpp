#include "cpu/copy.h"

#include "cpu/traits.h"
#include "kernels/vector.h"

namespace offramp::cpu {
namespace {

/// The last axis that is remapped makes a row, and all that lies within one of its indices is an item.
struct Remap {
  std::vector<Ints> sources;
  Ints shape;
  Ints input_strides;
  int64_t element_bytes;
  int64_t item_elements;
  /// The longest part of a row that is a plain copy.
  int64_t run_begin = 0;
  int64_t run_end = 0;
  /// Whether no other axis is remapped, and whether all of a row but that run is filler.
  bool keeps_rows = false;
  bool only_pads = false;

  void study_rows() {
    const Ints& row = sources.back();
    for (int64_t begin = 0, end = 1; end <= row.size(); ++end) {
      if (end < row.size() && row[end - 1] != kOutside && row[end] == row[end - 1] + 1) continue;
      if (row[begin] != kOutside && end - begin > run_end - run_begin) run_begin = begin, run_end = end;
      begin = end;
    }
    keeps_rows = std::all_of(sources.begin(), sources.end() - 1, [](const Ints& indices) { return indices.empty(); });
    only_pads = std::ranges::count(row, kOutside) == row.size() - (run_end - run_begin);
  }

  /// In elements, or `kOutside`.
  int64_t row_start(int64_t row) const {
    if (keeps_rows) return sources.size() == 1 ? 0 : row * input_strides[sources.size() - 2];
    int64_t start = 0;
    for (size_t axis = sources.size() - 1; axis-- > 0; row /= shape[axis]) {
      const int64_t index = sources[axis].empty() ? row % shape[axis] : sources[axis][row % shape[axis]];
      if (index == kOutside) return kOutside;
      start += index * input_strides[axis];
    }
    return start;
  }

  void write_row(int64_t row, const std::byte* x, const void* filler, std::byte* y) const {
    const int64_t* items = sources.back().data();
    const auto count = static_cast<int64_t>(sources.back().size());
    const int64_t start = row_start(row);
    std::byte* to = y + row * count * item_elements * element_bytes;
    if (start == kOutside) return fill_elements(to, count * item_elements, filler, element_bytes);
    const std::byte* from = x + start * element_bytes;
    visit_size(item_elements * element_bytes, [&](auto size) {
      const auto write_items = [&](int64_t begin, int64_t end) {
        if (only_pads) return fill_elements(to + begin * size, (end - begin) * item_elements, filler, element_bytes);
        for (int64_t i = begin; i < end; ++i) {
          if (items[i] == kOutside) {
            fill_elements(to + i * size, item_elements, filler, element_bytes);
          } else {
            std::memcpy(to + i * size, from + items[i] * size, size);
          }
        }
      };
      write_items(0, run_begin);
      if (run_end > 0) std::memcpy(to + run_begin * size, from + items[run_begin] * size, (run_end - run_begin) * size);
      write_items(run_end, count);
    });
  }
};

}  // namespace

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

Kernel remap_kernel(std::string name, const Signature& signature, std::vector<Ints> sources, const Tensor& filler) {
  const Slot& input = signature.inputs[0];
  const Ints& shape = signature.outputs[0].shape;
  for (size_t axis = 0; axis < sources.size(); ++axis) {
    if (sources[axis].size() == input.shape[axis] && sources[axis] == iota(input.shape[axis])) sources[axis].clear();
  }
  while (!sources.empty() && sources.back().empty()) sources.pop_back();
  if (sources.empty()) return view_kernel();
  const size_t axes = sources.size();
  Remap remap{std::move(sources), shape, dense_strides(input.shape), static_cast<int64_t>(byte_size(input.dtype)),
              element_count(shape, axes, shape.size())};
  remap.study_rows();
  const int64_t rows = element_count(shape, 0, axes - 1);
  const int64_t row_elements = element_count(shape, axes - 1, shape.size());
  const bool filler_is_input = !filler && signature.has_input(1);
  const auto run = [=](const Call& call) {
    constexpr int64_t kZero = 0;
    const void* value = filler ? filler.data() : filler_is_input ? call.inputs[1] : &kZero;
    call.pool.run_ranges(rows, row_elements, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        remap.write_row(row, call.input<std::byte>(0), value, call.output<std::byte>());
      }
    });
  };
  return {.name = std::move(name), .run = run, .takes_unaligned = every_input(signature)};
}

}  // namespace offramp::cpu

#include "cpu/remap.h"

#include "cpu/copy.h"
#include "cpu/traits.h"

namespace offramp::cpu {
namespace {

/// The last axis that is remapped makes a row, and all that lies within one of its indices is an item.
struct Remap {
  std::vector<AxisSources> sources;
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
    const AxisSources& row = sources.back();
    for (int64_t begin = 0, end = 1; end <= row.size(); ++end) {
      if (end < row.size() && row[end - 1] != kOutside && row[end] == row[end - 1] + 1) continue;
      if (row[begin] != kOutside && end - begin > run_end - run_begin) run_begin = begin, run_end = end;
      begin = end;
    }
    keeps_rows = std::all_of(sources.begin(), sources.end() - 1, [](const AxisSources& axis) { return axis.empty(); });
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

bool is_identity(const AxisSources& sources, int64_t size) {
  int64_t next = 0;
  return sources.size() == size && std::ranges::all_of(sources, [&](int64_t source) { return source == next++; });
}

}  // namespace

Kernel remap_kernel(std::string name, const Signature& signature, std::vector<AxisSources> sources,
                    const Tensor& filler) {
  const Slot& input = signature.inputs[0];
  const Ints& shape = signature.outputs[0].shape;
  for (size_t axis = 0; axis < sources.size(); ++axis) {
    if (is_identity(sources[axis], input.shape[axis])) sources[axis] = AxisSources();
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
  auto run = [=, remap = std::move(remap)](const Call& call) {
    constexpr int64_t kZero = 0;
    const void* value = filler ? filler.data() : filler_is_input ? call.inputs[1] : &kZero;
    call.pool.run_ranges(rows, row_elements, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        remap.write_row(row, call.input<std::byte>(0), value, call.output<std::byte>());
      }
    });
  };
  return {.name = std::move(name), .run = std::move(run), .takes_unaligned = every_input(signature)};
}

}  // namespace offramp::cpu

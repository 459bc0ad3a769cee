#include "cpu/products/packing.h"

#include "base/elements.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/memory.h"
#include "cpu/scratch.h"
#include "cpu/stored_packing.h"
#include "cpu/weight_memory.h"
#include "kernels/vector.h"

namespace offramp::cpu {
namespace {

SharedBytes pack_constant(const Signature& signature, const std::string& key, int64_t floats, int64_t parts,
                          const PackedWeights::Pack& pack, const PackedWeights::Layout& layout) {
  const Slot& weights = signature.inputs[1];
  const size_t bytes = floats * sizeof(float);
  const StoredPacking stored(layout.sizes.empty() ? Tensor() : weights.value, key, layout.sizes);
  if (const Packing* packing = stored.find(); packing && packing->weights.view.size() == bytes) return packing->weights;

  const std::shared_ptr<std::byte> memory = allocate_weights(bytes);
  // A file is to have the same bytes each time, in the gaps too.
  if (stored.is_wanted()) std::fill_n(memory.get(), bytes, std::byte{0});
  const Tensor value = weights.compute ? weights.compute() : plain_weights(weights.value);
  signature.pool.run(parts,
                     [&](int64_t part, int) { pack(value.data(), part, reinterpret_cast<float*>(memory.get())); });
  release_mapped_pages(value.data(), value.byte_size());
  Packing packing{{{reinterpret_cast<const char*>(memory.get()), bytes}, memory}};
  if (stored.is_wanted()) {
    Pieces pieces;
    if (layout.describe) layout.describe(pieces);
    pieces.move_to(packing);
    stored.add(packing);
  }
  return packing.weights;
}

}  // namespace

Panels::Panels(int64_t columns, const kernels::Table& kernels, int64_t fold, int64_t most_columns)
    : kernels_(kernels),
      columns_(columns),
      fold_(fold),
      lanes_(kernels.matrix.lanes / fold),
      vectors_(ceil_div(columns, lanes_)),
      count_(ceil_div(columns, most_columns > 0 ? most_columns : kernels.matrix.panel_columns * fold)) {
  constexpr int64_t kMostColumns = std::numeric_limits<int32_t>::max();  // so that `first_column` cannot overflow
  if (columns > kMostColumns) fail(ErrorCode::limit, "a product has {} columns; the most is {}", columns, kMostColumns);
}

void Panels::pack(int64_t panel, const void* source, std::span<const int64_t> rows, int64_t column_stride,
                  float* packed) const {
  const auto depth = static_cast<int64_t>(rows.size());
  const int64_t stride = width(panel);
  const int64_t count = columns(panel);
  const auto start_of = [&, first = first_column(panel) * column_stride](int64_t k) {
    return static_cast<const char*>(source) + (rows[k] + first) * sizeof(float);
  };
  if (count < stride) std::fill_n(packed, depth * stride, 0.0F);
  if (fold_ > 1) {
    for (int64_t k = 0; k < depth; ++k) {
      float* to = packed + k / fold_ * fold_ * stride + k % fold_;
      for (int64_t n = 0; n < count; ++n) to[n * fold_] = load_unaligned<float>(start_of(k), n * column_stride);
    }
  } else if (column_stride == 1) {
    for (int64_t k = 0; k < depth; ++k) std::memcpy(packed + k * stride, start_of(k), count * sizeof(float));
  } else {
    // Rows that lie side by side are one transposition. They are evenly spaced in the panel: a convolution's taps
    // are as many rows apart as it has channels.
    const int64_t spacing = depth > 0 ? std::ranges::find(rows, rows[0] + 1) - rows.begin() : 1;
    for (int64_t first = 0; first < spacing; ++first) {
      for (int64_t k = first, end = 0; k < depth; k = end) {
        for (end = k + spacing; end < depth && rows[end] == rows[end - spacing] + 1;) end += spacing;
        kernels_.vector.transpose(start_of(k), column_stride, packed + k * stride, spacing * stride,
                                  (end - k) / spacing, count);
      }
    }
  }
}

void Panels::describe(int64_t first, std::span<const int64_t> rows, int64_t column_stride, int64_t offset,
                      Pieces& pieces) const {
  constexpr auto kFloat = static_cast<int64_t>(sizeof(float));
  const auto depth = static_cast<int64_t>(rows.size());
  for (int64_t phase = 0; phase < fold_; ++phase) {
    Ints own_rows;
    for (int64_t k = phase; k < depth; k += fold_) own_rows.push_back(rows[k]);
    for (int64_t panel = 0; panel < count_; ++panel) {
      pieces.add({.offset = (offset + first_column(panel) * depth + phase) * kFloat,
                  .first = first + first_column(panel) * column_stride,
                  .row_pitch = width(panel) * fold_ * kFloat,
                  .columns = columns(panel),
                  .column_pitch = fold_ * kFloat,
                  .column_stride = column_stride},
                 own_rows);
    }
  }
}

PackedWeights::PackedWeights(const Signature& signature, Kernel& kernel, const std::string& key, int64_t floats,
                             int64_t parts, Pack pack, const Layout& layout) {
  kernel.takes_unaligned = {1};
  kernel.cached_bytes += floats * static_cast<int64_t>(sizeof(float));
  kernel.has_own_weights = signature.inputs[1].constant;
  if (!kernel.has_own_weights) {
    scratch_offset_ = reserve_scratch(kernel, floats);
    parts_ = parts;
    pack_ = std::move(pack);
    return;
  }
  constant_ = signature.memo.get<SharedBytes>(
      key, [&] { return std::make_shared<SharedBytes>(pack_constant(signature, key, floats, parts, pack, layout)); });
}

const float* PackedWeights::get(const Call& call) const {
  if (constant_) return constant();
  float* packed = scratch_at(call, scratch_offset_);
  call.pool.run(parts_, [&](int64_t part, int) { pack_(call.inputs[1], part, packed); });
  return packed;
}

PackedWeights pack_matrices(const Signature& signature, Kernel& kernel, const std::string& key, Matrices matrices) {
  const Panels panels(matrices.columns, signature.kernels, matrices.fold);
  const auto count = static_cast<int64_t>(matrices.starts.size());
  const int64_t floats = static_cast<int64_t>(matrices.rows.size()) * panels.total_width();
  const auto shared = std::make_shared<const Matrices>(std::move(matrices));
  const Matrices& all = *shared;
  auto pack = [panels, floats, shared](const void* source, int64_t part, float* packed) {
    const int64_t matrix = part / panels.count();
    panels.pack(part % panels.count(), static_cast<const char*>(source) + shared->starts[matrix] * sizeof(float),
                shared->rows, shared->column_stride,
                packed + matrix * floats +
                    panels.first_column(part % panels.count()) * static_cast<int64_t>(shared->rows.size()));
  };
  PackedWeights::Layout layout{panels.sizes(), [&](Pieces& pieces) {
                                 for (int64_t i = 0; i < count; ++i) {
                                   panels.describe(all.starts[i], all.rows, all.column_stride, i * floats, pieces);
                                 }
                               }};
  check_fits_in_memory((count + all.rows.size()) * sizeof(int64_t));
  layout.sizes.insert(layout.sizes.end(), {all.column_stride, count});
  layout.sizes.insert(layout.sizes.end(), all.starts.begin(), all.starts.end());
  layout.sizes.insert(layout.sizes.end(), all.rows.begin(), all.rows.end());
  return {signature, kernel, key, count * floats, floats > 0 ? count * panels.count() : 0, std::move(pack), layout};
}

}  // namespace offramp::cpu

#include "cpu/integer/gemm.h"

#include <array>
#include <cstring>

#include "base/error.h"
#include "base/memory.h"
#include "cpu/cores.h"
#include "cpu/products/offsets.h"

namespace offramp::cpu {
namespace {

using kernels::kStripColumns;
using kernels::kSumRows;

/// The most rows in a task. Each tile's height divides it.
constexpr int64_t kMostIntegerRows = 6 * kSumRows;
/// It costs little to wait for so few weights in the first block, and they stay in the cache for the others.
constexpr int64_t kFewWeights = 32 * 1024;
/// Below this many multiply-adds, a task costs too much to hand out.
constexpr int64_t kLeastTaskWork = 400'000;

/// Joins the axes that are evenly spaced as a whole.
std::vector<ByteGemm::RowAxis> merged(const std::vector<ByteGemm::RowAxis>& axes) {
  std::vector<ByteGemm::RowAxis> result{{1, 0}};
  for (const ByteGemm::RowAxis& axis : axes) {
    if (axis.size == 1) continue;
    if (result.back().size == 1 || result.back().stride == axis.size * axis.stride) {
      result.back() = {result.back().size * axis.size, axis.stride};
    } else {
      result.push_back(axis);
    }
  }
  return result;
}

}  // namespace

ByteGemm::ByteGemm(Shape shape, std::shared_ptr<const BytePanels> weights, const Signature& signature, Kernel& kernel)
    : shape_(std::move(shape)),
      weights_(std::move(weights)),
      kernels_(signature.kernels),
      threads_(signature.threads),
      tile_rows_(weights_->staged ? weights_->staged->tile_rows : kernels_.integer.tile_rows),
      part_rows_(kSumRows / tile_rows_ * tile_rows_) {
  shape_.rows = merged(shape_.rows);
  if (weights_->staged) {
    // Rows an odd number of lines apart fall in all the sets of the cache.
    staged_stride_ = (ceil_div(weights_->staged_depth, kAlignment) | 1) * static_cast<int64_t>(kAlignment);
    // They may then share a few sets, which is worse than a copy if they are read for many strips.
    plain_rows_ = weights_->staged->plain_rows && shape_.rows.size() == 1 && shape_.depth == weights_->staged_depth &&
                  weights_->strips_per_group <= 6;
  } else if (shape_.tap_offsets.size() > 1) {
    if (shape_.tap_offsets.back() + shape_.depth > std::numeric_limits<int32_t>::max()) {
      fail(ErrorCode::limit, "one window spans more than 2 GiB of its input");
    }
    for (const BytePanel& panel : weights_->panels) locate_quads(panel);
    locate_quads(weights_->ones);
  }
  cut_tasks(threads_);
  if (shape_.rows.size() == 1)
    even_rows_ = multiples(std::min(shape_.rows[0].size, kMostIntegerRows), shape_.rows[0].stride);
  if (weights_->staged) {
    const int64_t rows = round_up(std::ranges::max(tasks_, {}, &Task::rows).rows, tile_rows_);
    stages_.emplace(kernel, signature, 2 + rows * staged_stride_ / static_cast<int64_t>(sizeof(Stage)));
  }
}

void ByteGemm::locate_quads(const BytePanel& panel) {
  const auto depth = static_cast<int32_t>(shape_.depth);
  tables_.grow(sizeof(std::vector<int32_t>) + panel.places.size() * sizeof(int32_t));
  for (int32_t& place : offsets_.emplace_back(panel.places)) {
    place = static_cast<int32_t>(shape_.tap_offsets[place / depth]) + place % depth;
  }
}

void ByteGemm::cut_tasks(int threads) {
  int64_t rows = 1;
  for (const RowAxis& axis : shape_.rows) rows *= axis.size;
  const int64_t strips = shape_.groups * weights_->strips_per_group;
  // Finishing a sum costs about as much as 32 multiply-adds do.
  const int64_t depth = static_cast<int64_t>(shape_.tap_offsets.size()) * shape_.depth + 32;
  const int64_t weights = depth * shape_.groups * shape_.columns;
  // Neighbouring windows overlap, so a row may bring less than its depth that is new.
  const int64_t row_bytes =
      weights_->staged ? staged_stride_ : std::clamp<int64_t>(shape_.rows.back().stride * 2, 1, depth);
  // For a few rows, reading the weights is the work.
  worth_sharing_ = static_cast<double>(std::max<int64_t>(rows, 6)) * weights >= kLeastTaskWork;
  // A staged task has more to set up, though each thread is still to get a few.
  const double share_of_work = static_cast<double>(rows) * weights / (4 * threads);
  const auto task_work = static_cast<int64_t>(
      std::clamp<double>(share_of_work, kLeastTaskWork, (weights_->staged ? 16 : 1) * kLeastTaskWork));
  // What a block's rows may take of the L2 cache.
  const int64_t cached_bytes = static_cast<int64_t>(l2_cache_bytes()) * 3 / 8;

  // Threads that split the columns each read all of `a`, and those that split the rows all of the weights.
  const bool split_columns = weights > rows * (row_bytes + shape_.groups * shape_.columns) && strips >= threads;
  const int64_t shares = split_columns ? threads : 1;
  // More weights are fetched a strip ahead and read again for each block, so then blocks are as tall as they can be.
  const int64_t wanted = weights / shares <= kFewWeights ? task_work / weights : cached_bytes / row_bytes;
  const int64_t height = std::clamp(wanted / part_rows_ * part_rows_, part_rows_, kMostIntegerRows);
  const int64_t tiles = ceil_div(rows, tile_rows_);
  int64_t blocks = ceil_div(tiles, height / tile_rows_);
  if (!split_columns) blocks = std::min(round_up(blocks, threads), tiles);

  const int64_t strips_per_task = ceil_div(task_work, std::min(height, rows) * depth * kStripColumns);
  const int64_t most_tasks = blocks * shares * ceil_div(ceil_div(strips, shares), strips_per_task);
  tables_.grow(most_tasks * sizeof(Task));
  tasks_.reserve(most_tasks);
  for (int64_t share = 0; share < shares; ++share) {
    const int64_t end = part_start(strips, shares, share + 1);
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first_row = part_start(tiles, blocks, block) * tile_rows_;
      const int64_t end_row = std::min(part_start(tiles, blocks, block + 1) * tile_rows_, rows);
      for (int64_t strip = part_start(strips, shares, share); strip < end; strip += strips_per_task) {
        tasks_.push_back({first_row, end_row - first_row, strip, std::min(strip + strips_per_task, end)});
      }
    }
  }
}

void ByteGemm::locate_rows(const Task& task, int64_t* a_rows) const {
  const RowAxis inner = shape_.rows.back();
  for (int64_t done = 0; done < task.rows;) {
    int64_t start = 0;
    int64_t index = task.first_row + done;
    const int64_t count = std::min(task.rows - done, inner.size - index % inner.size);
    for (auto axis = shape_.rows.rbegin(); axis != shape_.rows.rend(); index /= axis->size, ++axis) {
      start += index % axis->size * axis->stride;
    }
    for (int64_t i = 0; i < count; ++i) a_rows[done++] = start + i * inner.stride;
  }
}

/// The panel after the last is the ones.
void ByteGemm::multiply(size_t panel, kernels::BytePanelProduct& product) const {
  const BytePanel& b = panel < weights_->panels.size() ? weights_->panels[panel] : weights_->ones;
  product.vectors = b.vectors;
  product.offsets = offsets_.empty() ? b.places.data() : offsets_[panel].data();
  product.b = b.weights.get();
  product.b_bytes = b.bytes;
  product.whole_quads = b.whole_quads;
  product.runs = b.runs.data();
  product.run_count = static_cast<int64_t>(b.runs.size());
  weights_->staged ? weights_->staged->multiply(product) : kernels_.integer.multiply(product);
}

/// `start` is the place in the output of the first sum.
void ByteGemm::finish(const kernels::Sums& sums, int64_t start, const Operands& operands) const {
  const int64_t stride = shape_.groups * shape_.columns;
  if (operands.dtype == DType::int32) {
    for (int64_t row = 0; row < sums.rows; ++row) {
      std::copy_n(sums.sums + row * kStripColumns, sums.columns,
                  static_cast<int32_t*>(operands.c) + start + row * stride);
    }
    return;
  }
  if (operands.dtype != DType::float32) {
    uint8_t* const c = static_cast<uint8_t*>(operands.c) + start;
    if (!operands.residual) return kernels_.integer.requantise(sums, operands.rounding, c, stride);
    kernels::ByteResidual residual = operands.addition;
    residual.data = static_cast<const uint8_t*>(operands.residual) + start;
    return kernels_.integer.requantise_and_add(sums, operands.rounding, residual, c, stride);
  }
  float* const c = static_cast<float*>(operands.c) + start;
  const float* residual = operands.residual ? static_cast<const float*>(operands.residual) + start : nullptr;
  if (operands.activation.kind == kernels::Activation::Kind::none) {
    return kernels_.integer.rescale(sums, residual, stride, c, stride);
  }
  alignas(kAlignment) std::array<float, kSumRows * kStripColumns> floats;
  kernels_.integer.rescale(sums, residual, stride, floats.data(), kStripColumns);
  for (int64_t row = 0; row < sums.rows; ++row) {
    kernels_.vector.activate(operands.activation, &floats[row * kStripColumns], c + row * stride, sums.columns);
  }
}

/// Moves `product.a` from the group's input to the task's first staged row.
void ByteGemm::stage_rows(const Task& task, int64_t group, Stage& stage, kernels::BytePanelProduct& product) const {
  if (plain_rows_ && task.rows % tile_rows_ == 0) {
    product.a_stride = shape_.rows[0].stride;
    product.a += task.first_row * product.a_stride;
    return;
  }
  auto* const staged = reinterpret_cast<uint8_t*>(&stage + 1);
  if (stage.first_row != task.first_row || stage.group != group) {
    stage = {task.first_row, group};
    std::array<int64_t, kMostIntegerRows> a_rows;
    locate_rows(task, a_rows.data());
    weights_->staged->stage({product.a, a_rows.data(), task.rows, shape_.tap_offsets.data(),
                             static_cast<int64_t>(shape_.tap_offsets.size()), shape_.depth, staged, staged_stride_});
  }
  product.a = staged;
  product.a_stride = staged_stride_;
}

/// Has the product, which starts at `row` of a task's `rows`, fetch its share of a panel.
void ByteGemm::aim_prefetch(size_t panel, int64_t row, int64_t rows, kernels::BytePanelProduct& product) const {
  product.upcoming_bytes = 0;
  if (panel >= weights_->panels.size()) return;
  const BytePanel& next = weights_->panels[panel];
  product.upcoming_stride = weights_->staged ? next.bytes / weights_->staged->streams : next.bytes;
  product.upcoming = next.weights.get() + product.upcoming_stride * row / rows;
  product.upcoming_bytes = product.upcoming_stride * product.rows / rows;
}

bool ByteGemm::requantises(const Operands& operands, int64_t columns) const {
  return kernels_.integer.requantising && !weights_->staged && weights_->zeros.empty() &&
         bit_width(operands.dtype) == 8 && (operands.residual ? columns == kStripColumns : is_plain(operands.rounding));
}

/// `product` has its rows already.
void ByteGemm::run_requantising(int64_t strip, int64_t first_row, const Operands& operands,
                                kernels::BytePanelProduct product) const {
  const int64_t column = strip % weights_->strips_per_group * kStripColumns;
  const int64_t stride = shape_.groups * shape_.columns;
  const int64_t start = first_row * stride + strip / weights_->strips_per_group * shape_.columns + column;
  kernels::ByteResidual residual = operands.addition;
  if (operands.residual) residual.data = static_cast<const uint8_t*>(operands.residual) + start;
  const kernels::Requantised bytes{
      std::min(kStripColumns, shape_.columns - column), operands.scales + strip * kStripColumns,
      operands.biases + strip * kStripColumns,          operands.rounding,
      static_cast<uint8_t*>(operands.c) + start,        stride,
      operands.residual ? &residual : nullptr};
  product.initial = operands.initial + strip * kStripColumns;
  product.bytes = &bytes;
  aim_prefetch(strip + 1, 0, product.rows, product);
  multiply(strip, product);
}

void ByteGemm::run_task(const Task& task, const Operands& operands, Stage* stage) const {
  static constexpr std::array<int32_t, kStripColumns> kZeros{};
  const BytePanels& b = *weights_;
  const int64_t width = b.width;
  const int64_t panels_per_strip = kStripColumns / width;
  std::array<int64_t, kMostIntegerRows> a_rows;
  alignas(kAlignment) std::array<int32_t, kSumRows * kStripColumns> sums;
  std::array<int32_t, kMostIntegerRows> row_sums;
  const bool is_even = !stage && !even_rows_.empty();
  if (!stage && !is_even) locate_rows(task, a_rows.data());
  const uint8_t* const a = operands.a + (is_even ? task.first_row * shape_.rows[0].stride : 0);
  const int64_t* const rows_in_a = is_even ? even_rows_.data() : a_rows.data();

  for (int64_t strip = task.first_strip; strip < task.end_strip; ++strip) {
    const int64_t group = strip / b.strips_per_group;
    const int64_t strip_in_group = strip - group * b.strips_per_group;
    const int64_t column = strip_in_group * kStripColumns;
    const int64_t columns = std::min(kStripColumns, shape_.columns - column);
    const int64_t entry = strip * kStripColumns;
    kernels::BytePanelProduct block{
        .a = a + group * shape_.group_stride, .initial = kZeros.data(), .sums = sums.data()};
    if (requantises(operands, columns)) {
      block.rows = task.rows;
      block.a_rows = rows_in_a;
      run_requantising(strip, task.first_row, operands, block);
      continue;
    }
    if (stage) stage_rows(task, group, *stage, block);
    for (int64_t row = 0; row < task.rows; row += part_rows_) {
      const int64_t rows = std::min(part_rows_, task.rows - row);
      kernels::BytePanelProduct product = block;
      product.rows = rows;
      product.a += row * product.a_stride;
      product.a_rows = rows_in_a + row;
      if (!b.zeros.empty() && (strip == task.first_strip || column == 0)) {
        multiply(b.panels.size(), product);
        for (int64_t i = 0; i < rows; ++i) row_sums[row + i] = sums[i * kStripColumns];
      }
      size_t panel = group * b.panels_per_group + strip_in_group * panels_per_strip;
      for (int64_t first = 0; first < columns; first += width, ++panel) {
        aim_prefetch(panel + panels_per_strip, row, task.rows, product);
        product.initial = operands.initial + entry + first;
        product.sums = &sums[first];
        multiply(panel, product);
      }
      const kernels::Sums strip_sums{sums.data(), rows, columns, operands.scales + entry, operands.biases + entry};
      if (!b.zeros.empty())
        kernels_.integer.subtract_zeros(&row_sums[row], &b.zeros[entry], sums.data(), rows, columns);
      finish(strip_sums, ((task.first_row + row) * shape_.groups + group) * shape_.columns + column, operands);
    }
  }
}

void ByteGemm::run(const Operands& operands, const Call& call) const {
  for (int worker = 0; stages_ && worker < threads_; ++worker) *stages_->of(call, worker) = {-1, -1};
  const auto task = [&](int64_t index, int worker) {
    if (!stages_) return run_task(tasks_[index], operands, nullptr);
    weights_->staged->begin();
    run_task(tasks_[index], operands, stages_->of(call, worker));
    weights_->staged->end();
  };
  if (worth_sharing_) return call.pool.run(static_cast<int64_t>(tasks_.size()), task);
  for (int64_t index = 0; index < tasks_.size(); ++index) task(index, 0);
}

}  // namespace offramp::cpu

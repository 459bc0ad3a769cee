#include "cpu/products/gemm.h"

#include <array>

#include "base/watch.h"
#include "cpu/cores.h"
#include "cpu/products/offsets.h"

namespace offramp::cpu {
namespace {

constexpr int64_t kMostBlockRows = 288;
constexpr int64_t kChunkDepth = 512;
constexpr int64_t kChunksBetweenStops = 32;
/// Below this many multiply-adds, handing work to another thread costs more than it saves.
constexpr int64_t kLeastSharedWork = 200'000;

/// What a block's rows may take of the L2 cache, and the most weights that stay there from block to block.
int64_t cached_floats() { return l2_cache_bytes() / 2 / static_cast<int64_t>(sizeof(float)); }

}  // namespace

struct Gemm::Rows {
  std::array<int64_t, kMostBlockRows> a;
  std::array<int64_t, kMostBlockRows> c;
  std::array<int64_t, kMostBlockRows> residual;
};

Gemm::Gemm(Shape shape, Batch batch, const kernels::Table& kernels, int threads)
    : shape_(std::move(shape)),
      batch_(std::move(batch)),
      kernels_(kernels.matrix),
      panels_(shape_.columns, kernels, shape_.fold),
      tables_(shape_.tap_offsets.size() * sizeof(int64_t) + 2 * total_depth() / kChunkDepth * sizeof(Chunk)) {
  // Where taps lie must not move a chunk's bounds.
  if (total_depth() <= kChunkDepth) join_taps();
  cut_depth();
  cut_tasks(threads);
}

/// Takes taps that lie side by side as one, if they all come in such runs.
void Gemm::join_taps() {
  const Ints& taps = shape_.tap_offsets;
  size_t run = 1;
  while (run < taps.size() && taps[run] == taps[run - 1] + shape_.depth) ++run;
  if (taps.size() % run != 0) return;
  Ints joined;
  for (size_t i = 0; i < taps.size(); ++i) {
    if (i % run == 0) joined.push_back(taps[i]);
    if (i % run != 0 && taps[i] != taps[i - 1] + shape_.depth) return;
  }
  shape_.tap_offsets = std::move(joined);
  shape_.depth *= static_cast<int64_t>(run);
}

void Gemm::cut_depth() {
  const auto taps = static_cast<int64_t>(shape_.tap_offsets.size());
  if (total_depth() == 0) {
    chunks_.push_back({0, 0, 0, 0});
  } else if (shape_.depth <= kChunkDepth) {
    const int64_t parts = ceil_div(taps, kChunkDepth / shape_.depth);
    for (int64_t i = 0; i < parts; ++i) {
      chunks_.push_back(
          {part_start(taps, parts, i), part_start(taps, parts, i + 1) - part_start(taps, parts, i), 0, shape_.depth});
    }
  } else {
    const int64_t parts = ceil_div(shape_.depth, kChunkDepth);
    const auto start = [&](int64_t part) { return part_start(shape_.depth / shape_.fold, parts, part) * shape_.fold; };
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t i = 0; i < parts; ++i) chunks_.push_back({tap, 1, start(i), start(i + 1) - start(i)});
    }
  }
}

void Gemm::cut_tasks(int threads) {
  int64_t rows = 1;
  for (const RowAxis& axis : shape_.rows) rows *= axis.size;
  const int64_t depth = std::max<int64_t>(total_depth(), 1);
  const int64_t weights = depth * panels_.total_width();
  // Neighbouring windows overlap, so a row may bring less than its depth that is new.
  const int64_t row_floats = std::clamp<int64_t>(shape_.rows.back().a_stride * 2, 1, depth);
  const auto products = static_cast<int64_t>(batch_.size());
  // A few rows cost as much as a tile of them, for the weights must be read all the same.
  worth_sharing_ = static_cast<double>(std::max(rows, kernels_.tile_rows) * products) * weights >= kLeastSharedWork;

  // A convolution's groups share their cache lines.
  const bool interleaved = products > 1 && batch_[1].a > 0 && batch_[1].a < shape_.rows.back().a_stride;
  if (interleaved && products * weights <= cached_floats() && rows >= threads * kernels_.tile_rows) {
    together_ = products;
  }

  // Threads that split the columns each read all of `a`, and leave `c` in two caches. Those that split the rows each
  // read all of `b`.
  const bool split_columns =
      weights > static_cast<double>(rows) * (row_floats + shape_.columns) && panels_.count() >= 2 * threads;
  const int64_t shares = column_shares_ = split_columns && products == together_ ? threads : 1;

  // Weights that do not stay in the cache are read again for each block, so then blocks are as tall as they can be.
  const bool weights_stay = weights / shares <= cached_floats();
  const int64_t least = 8 * kernels_.tile_rows;
  // A block of small products is taller too, to be worth a task, and so is one that has to hide the weights' arrival.
  const int64_t wanted = weights_stay && rows > kMostBlockRows
                             ? std::max(kLeastSharedWork / (weights * together_), std::min(weights / 1024, 2 * least))
                             : cached_floats() / row_floats;
  const int64_t height = std::clamp(wanted / least * least, least, kMostBlockRows);
  const int64_t tiles = ceil_div(rows, kernels_.tile_rows);
  int64_t blocks = ceil_div(tiles, height / kernels_.tile_rows);
  if (!split_columns && products == together_) blocks = std::min(round_up(blocks, threads), tiles);

  const int64_t panels_per_task = ceil_div(kChunkDepth / 2, depth);
  const int64_t most_tasks = blocks * shares * ceil_div(ceil_div(panels_.count(), shares), panels_per_task);
  tables_.grow(most_tasks * sizeof(Task));
  tasks_.reserve(most_tasks);
  for (int64_t share = 0; share < shares; ++share) {
    const int64_t begin = part_start(panels_.count(), shares, share);
    const int64_t end = part_start(panels_.count(), shares, share + 1);
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first_row = part_start(tiles, blocks, block) * kernels_.tile_rows;
      const int64_t end_row = std::min(part_start(tiles, blocks, block + 1) * kernels_.tile_rows, rows);
      // A thread's first block brings the weights in, and the rows after its last are another's.
      const int64_t own_blocks = ceil_div(blocks * shares, threads);
      const bool inner = block % own_blocks != 0 && (block + 1) % own_blocks != 0 && block + 1 < blocks;
      const bool fetches_rows = weights_stay && inner && products == 1 && total_depth() > 0;
      for (int64_t panel = begin; panel < end; panel += panels_per_task) {
        const int64_t last = std::min(panel + panels_per_task, end);
        tasks_.push_back(
            {first_row, end_row - first_row, panel, last, last < end || together_ > 1 ? last : begin, fetches_rows});
      }
    }
  }
  const int64_t crew = worth_sharing_ ? threads : 1;
  for (int64_t thread = 0; thread < crew && products == 1; ++thread) {
    tasks_[ceil_div(task_count() * (thread + 1), crew) - 1].last_of = thread;
  }
}

Opening Gemm::opening(const float* weights) const {
  const int64_t second_share = column_shares_ > 1 ? panels_.first_column(panels_.count() / column_shares_) : 0;
  return {weights, chunks_[0].taps * chunks_[0].depth * panels_.width(0), second_share * total_depth()};
}

void Gemm::locate_rows(const Task& task, Rows& rows) const {
  const RowAxis inner = shape_.rows.back();
  for (int64_t done = 0; done < task.rows;) {
    Start first;
    int64_t index = task.first_row + done;
    const int64_t count = std::min(task.rows - done, inner.size - index % inner.size);
    for (auto axis = shape_.rows.rbegin(); index > 0; index /= axis->size, ++axis) {
      first.a += index % axis->size * axis->a_stride;
      first.c += index % axis->size * axis->c_stride;
      first.residual += index % axis->size * axis->residual_stride;
    }
    for (int64_t i = 0; i < count; ++i, ++done) {
      rows.a[done] = first.a + i * inner.a_stride;
      rows.c[done] = first.c + i * inner.c_stride;
      rows.residual[done] = first.residual + i * inner.residual_stride;
    }
  }
}

/// The task's share of the rows after its own, in each operand whose rows lie close together.
Fetches Gemm::next_rows(const Task& task, const Rows& rows, const Operands& operands) const {
  Fetches fetches;
  const auto add = [&](const float* data, int64_t last, int64_t stride, int64_t width) {
    if (!data || stride > 2 * width) return;
    const int64_t share = task.rows * stride * 4 / panels_.count();
    fetches.add(data, (last + width) * 4 + task.first_panel * share, (task.end_panel - task.first_panel) * share);
  };
  const RowAxis& inner = shape_.rows.back();
  const int64_t last = task.rows - 1;
  add(operands.a, rows.a[last] + shape_.tap_offsets.back(), inner.a_stride, shape_.depth);
  if (operands.residual != operands.c)
    add(operands.residual, rows.residual[last], inner.residual_stride, shape_.columns);
  add(operands.c, rows.c[last], inner.c_stride, shape_.columns);
  return fetches;
}

void Gemm::run_task(const Task& task, const Rows& rows, const Start& start, const Operands& operands) const {
  const float* matrix = operands.b + start.b * total_depth() * panels_.total_width();
  const auto chunks = static_cast<int64_t>(chunks_.size());
  Fetches own = task.fetches_rows && !operands.fetches ? next_rows(task, rows, operands) : Fetches();
  Fetches& fetches = operands.fetches ? *operands.fetches : own;
  kernels::PanelProduct product{
      .rows = task.rows, .a_rows = rows.a.data(), .c_rows = rows.c.data(), .fold = shape_.fold};
  for (int64_t panel = task.first_panel; panel < task.end_panel; ++panel) {
    const int64_t column = panels_.first_column(panel);
    const int64_t width = panels_.width(panel);
    const int64_t next_panel = panel + 1 < task.end_panel ? panel + 1 : task.next_panel;
    product.columns = panels_.columns(panel);
    product.b = matrix + column * total_depth();
    product.c = operands.c + start.c + column;
    product.bias = operands.bias ? operands.bias + start.bias + column : nullptr;
    product.addend = operands.residual ? operands.residual + start.residual + column : nullptr;
    product.addend_rows = rows.residual.data();
    for (int64_t i = 0; i < chunks; ++i) {
      if (i % kChunksBetweenStops == kChunksBetweenStops - 1) stop_if_asked();
      const Chunk& chunk = chunks_[i];
      const bool last = i + 1 == chunks;
      const int64_t floats = chunk.taps * chunk.depth * width;
      product.a = operands.a + start.a + chunk.first_k;
      product.tap_offsets = shape_.tap_offsets.data() + chunk.first_tap;
      product.taps = chunk.taps;
      product.depth = chunk.depth;
      product.activation = last ? operands.activation : kernels::Activation{};
      product.upcoming_floats = floats;
      product.upcoming = last ? matrix + panels_.first_column(next_panel) * total_depth() : product.b + floats;
      if (task.rows == 1 && !operands.next) product.upcoming_floats = 0;
      if (last && task.last_of >= 0 && panel + 1 == task.end_panel && operands.next && operands.next->weights) {
        product.upcoming = operands.next->weights + task.last_of * operands.next->stride;
        product.upcoming_floats = operands.next->floats;
      } else if (!fetches.empty()) {
        fetches.assign(product);
      }
      kernels_.multiply(product);
      product.b += floats;
      product.bias = nullptr;
      product.addend = product.c;
      product.addend_rows = nullptr;
    }
  }
}

void Gemm::run_tasks(int64_t begin, int64_t end, const Operands& operands) const {
  const auto each = static_cast<int64_t>(tasks_.size());
  Rows rows;
  for (int64_t index = begin; index < end; ++index) {
    const Task& task = tasks_[index % each];
    locate_rows(task, rows);
    for (int64_t i = 0; i < together_; ++i) run_task(task, rows, batch_[index / each + i], operands);
  }
}

void Gemm::run(const Operands& operands, ThreadPool& pool) const {
  if (!worth_sharing_) return run_tasks(0, task_count(), operands);
  pool.run(task_count(), [&](int64_t index, int) { run_tasks(index, index + 1, operands); });
}

}  // namespace offramp::cpu

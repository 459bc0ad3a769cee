#include <utility>

#include <fmt/format.h>

#include "base/watch.h"
#include "cpu/cores.h"
#include "cpu/pace.h"
#include "cpu/products/conv.h"
#include "cpu/products/gemm.h"
#include "cpu/products/offsets.h"
#include "cpu/products/winograd_tiles.h"
#include "cpu/scratch.h"

// A convolution in tiles, each from one product for each of its inputs instead of one for each tap of each output. A
// task takes a block of tiles through one panel of the weights, with all that lies between in the thread's own scratch.
// A thread transforms a block's input when it first meets that block: that is cheaper than passing it between cores.

namespace offramp::cpu {
namespace {

using kernels::kLateDepth;
using kernels::kLateTiles;

/// Each block reads all the weights, so it needs about this many tiles to hide that.
constexpr int64_t kLeastTiles = 24;
constexpr int64_t kMostLateTiles = 4 * kLateTiles;

/// Where the points of a block's tiles lie in a worker's scratch.
struct PointLayout {
  kernels::PointStrides strides;
  /// Tiles come in groups of this many, which are `group_stride` apart.
  int64_t group;
  int64_t group_stride;

  PointLayout(bool late, int64_t points, int64_t tiles, int64_t channels, int64_t lanes) {
    channels = round_up(channels, lanes);
    // An odd number of cache lines, so that a tile's points do not all fall into one set of the cache.
    const int64_t matrix = round_up(tiles * channels, 32) + 16;
    strides = late ? kernels::PointStrides{lanes, kLateTiles * lanes, points * kLateTiles * lanes}
                   : kernels::PointStrides{channels, matrix, lanes};
    group = late ? kLateTiles : tiles;
    group_stride = points * (late ? kLateTiles * channels : matrix);
  }

  int64_t start_of(int64_t tile) const { return tile / group * group_stride + tile % group * strides.tile; }
  int64_t floats(int64_t tiles) const { return ceil_div(tiles, group) * group_stride; }
};

class Winograd {
 public:
  Winograd(const Tiling& tiling, bool late, const Epilogue& epilogue, const Signature& signature, Kernel& kernel)
      : tiling_(tiling),
        late_(late),
        kernels_(signature.kernels.matrix),
        transforms_(tiling.points() == 8    ? kernels_.winograd_line
                    : tiling.points() == 16 ? kernels_.winograd2
                                            : kernels_.winograd4),
        depth_(signature.inputs[0].shape.back()),
        input_pitch_(signature.inputs[0].pitch()),
        output_pitch_(signature.outputs[0].pitch()),
        residual_pitch_(epilogue.residual ? signature.inputs[kResidualInput].pitch() : 0),
        panels_(signature.outputs[0].shape.back(), signature.kernels, 1, late ? kernels_.lanes : 0),
        operands_(epilogue, signature),
        weights_(
            signature, kernel, late ? "winograd taps" : "winograd " + std::to_string(tiling.points()),
            weight_rows() * panels_.total_width(), panels_.count(),
            [&](const void* source, int64_t panel, float* packed) { pack(source, panel, packed); }, layout()),
        height_(cut_tasks(signature.threads)),
        inputs_(late, tiling.points(), height_, depth_, kernels_.lanes),
        products_(late, tiling.points(), height_, panels_.width(panels_.count() - 1), kernels_.lanes),
        input_rows_(multiples(height_, inputs_.strides.tile)),
        product_rows_(multiples(height_, products_.strides.tile)),
        transformed_block_(kernel, signature, 1),
        input_scratch_(kernel, signature, inputs_.floats(height_)),
        product_scratch_(kernel, signature, products_.floats(height_)) {}

  void operator()(const Call& call) const {
    const Gemm::Operands operands = operands_.of(call, call.input<float>(0), weights_.get(call));
    for (int worker = 0; worker < call.pool.size(); ++worker) *transformed_block_.of(call, worker) = -1;
    call.pool.run(static_cast<int64_t>(tasks_.size()), [&](int64_t index, int worker) {
      const Task& task = tasks_[index];
      float* inputs = input_scratch_.of(call, worker);
      float* products = product_scratch_.of(call, worker);
      if (std::exchange(*transformed_block_.of(call, worker), task.block) != task.block) {
        transform_inputs(blocks_[task.block], operands.a, inputs);
      }
      if (late_) {
        multiply_late(task, inputs, operands.b, products);
      } else {
        Fetches own = task.fetches_pixels && !call.fetches ? next_pixels(task, operands) : Fetches();
        multiply(task, inputs, operands.b, products, call.fetches ? *call.fetches : own);
      }
      transform_products(task, products, operands);
    });
  }

 private:
  struct TileBlock {
    int64_t tiles;
    std::vector<TileRun> runs;
  };

  struct Task {
    int64_t block;
    int64_t panel;
    int64_t next_panel;
    /// Whether it finds the weights in the cache.
    bool fetches_pixels;
  };

  int64_t weight_rows() const { return (late_ ? 9 : tiling_.points()) * depth_; }
  int64_t panel_start(int64_t panel) const { return panels_.first_column(panel) * weight_rows(); }

  void pack(const void* source, int64_t panel, float* packed) const {
    if (!late_) return tiling_.pack(panels_, panel, depth_, source, packed);
    panels_.pack(panel, source, iota(weight_rows()), weight_rows(), packed + panel_start(panel));
  }

  PackedWeights::Layout layout() const {
    PackedWeights::Layout layout{panels_.sizes()};
    layout.sizes.insert(layout.sizes.end(), {depth_, tiling_.down.kernel, tiling_.across.kernel});
    if (late_) {
      layout.describe = [this](Pieces& pieces) { panels_.describe(0, iota(weight_rows()), weight_rows(), 0, pieces); };
    }
    return layout;
  }

  /// Returns the most tiles in a block.
  int64_t cut_tasks(int threads) {
    const int64_t tiles = tiling_.tiles();
    const int64_t tile_bytes =
        tiling_.points() * (depth_ + kernels_.panel_columns) * static_cast<int64_t>(sizeof(float));
    const int64_t height =
        late_ ? kMostLateTiles : std::clamp(l2_cache_bytes() / 3 / tile_bytes, kLeastTiles + 6, 2 * kLeastTiles);
    const int64_t unit = late_ ? kLateTiles : 1;
    const int64_t units = ceil_div(tiles, unit);
    int64_t blocks = ceil_div(tiles, height);
    const int64_t shares = blocks < 2 * threads && panels_.count() >= threads ? threads : 1;
    if (shares == 1) blocks = std::min(round_up(blocks, threads), units);
    tables_.grow(blocks * (sizeof(TileBlock) + panels_.count() * sizeof(Task)));
    blocks_.reserve(blocks);
    tasks_.reserve(blocks * panels_.count());
    for (int64_t block = 0; block < blocks; ++block) {
      stop_if_asked();
      const int64_t first = part_start(units, blocks, block) * unit;
      const int64_t end = std::min(part_start(units, blocks, block + 1) * unit, tiles);
      blocks_.push_back({end - first, tiling_.runs(first, end, late_ ? kLateTiles : tiles)});
      tables_.grow(blocks_.back().runs.capacity() * sizeof(TileRun));
    }
    const bool weights_stay = weight_rows() * panels_.total_width() * 4 / shares <= l2_cache_bytes() / 3;
    for (int64_t share = 0; share < shares; ++share) {
      const int64_t begin = panels_.count() * share / shares;
      const int64_t end = panels_.count() * (share + 1) / shares;
      for (int64_t block = 0; block < blocks; ++block) {
        for (int64_t panel = begin; panel < end; ++panel) {
          tasks_.push_back({block, panel, panel + 1 < end ? panel + 1 : begin,
                            weights_stay && block % ceil_div(blocks, threads / shares) != 0});
        }
      }
    }
    return ceil_div(units, blocks) * unit;
  }

  /// For a tensor whose rows have `width` pixels.
  kernels::TileStrides strides_of(int64_t pixel, int64_t step, int64_t width, int64_t pitch) const {
    return {pixel * pitch, step * pitch, tiling_.down.spacing * width * pitch, tiling_.across.spacing * pitch};
  }

  void transform_inputs(const TileBlock& block, const float* image, float* points) const {
    for (const TileRun& run : block.runs) {
      transforms_.input({run.tiles, depth_, image, strides_of(run.input, run.step, tiling_.across.input, input_pitch_),
                         run.input_rows, run.input_columns, points + inputs_.start_of(run.first_tile),
                         inputs_.strides});
    }
    // What a group lacks is zeros, for leftover numbers might be subnormal, and slow.
    if (!late_ || block.tiles % kLateTiles == 0) return;
    transforms_.input({.tiles = kLateTiles - block.tiles % kLateTiles,
                       .channels = depth_,
                       .points = points + inputs_.start_of(block.tiles),
                       .strides = inputs_.strides});
  }

  /// The task's share of each tensor, taken in the order of memory, and a row of tiles ahead of its own.
  Fetches next_pixels(const Task& task, const Gemm::Operands& operands) const {
    Fetches fetches;
    const int64_t lead = tiling_.down.size > 1 ? tiling_.down.size * tiling_.down.spacing * tiling_.across.output : 0;
    const auto add = [&](const float* data, int64_t pixels, int64_t pitch, int64_t blocks_ahead) {
      const int64_t share =
          tiling_.images * pixels * pitch * 4 / static_cast<int64_t>(blocks_.size()) / panels_.count();
      if (data)
        fetches.add(data, lead * pitch * 4 + ((task.block + blocks_ahead) * panels_.count() + task.panel) * share,
                    share);
    };
    const int64_t outputs = tiling_.down.output * tiling_.across.output;
    add(operands.a, tiling_.down.input * tiling_.across.input, input_pitch_, 1);
    if (operands.residual != operands.c) add(operands.residual, outputs, residual_pitch_, 0);
    add(operands.c, outputs, output_pitch_, 0);
    return fetches;
  }

  void multiply(const Task& task, const float* inputs, const float* weights, float* products, Fetches& fetches) const {
    constexpr int64_t kOneTap = 0;
    const int64_t floats = depth_ * panels_.width(task.panel);
    kernels::PanelProduct product{.rows = blocks_[task.block].tiles,
                                  .columns = panels_.width(task.panel),
                                  .a_rows = input_rows_.data(),
                                  .tap_offsets = &kOneTap,
                                  .taps = 1,
                                  .depth = depth_,
                                  .b = weights + panel_start(task.panel),
                                  .c_rows = product_rows_.data()};
    Pace pace;
    for (int64_t point = 0; point < tiling_.points(); ++point, product.b += floats) {
      pace.add(2 * floats);
      product.a = inputs + point * inputs_.strides.point;
      product.c = products + point * products_.strides.point;
      product.upcoming = point + 1 < tiling_.points() ? product.b + floats : weights + panel_start(task.next_panel);
      product.upcoming_floats = floats;
      if (!fetches.empty()) fetches.assign(product);
      kernels_.multiply(product);
    }
  }

  void multiply_late(const Task& task, const float* inputs, const float* weights, float* products) const {
    const int64_t groups = ceil_div(blocks_[task.block].tiles, kLateTiles);
    for (int64_t first = 0; first < depth_; first += kLateDepth) {
      const float* taps = weights + panel_start(task.panel) + first * 9 * kernels_.lanes;
      const int64_t depth = std::min(kLateDepth, depth_ - first);
      const float* next =
          first + depth < depth_ ? taps + depth * 9 * kernels_.lanes : weights + panel_start(task.next_panel);
      kernels_.multiply_late({depth, groups, inputs_.group_stride, products_.group_stride,
                              inputs + first / kernels_.lanes * inputs_.strides.vector, taps, products, first > 0, next,
                              kLateDepth * 9 * kernels_.lanes});
    }
  }

  void transform_products(const Task& task, const float* products, const Gemm::Operands& operands) const {
    const int64_t column = panels_.first_column(task.panel);
    for (const TileRun& run : blocks_[task.block].runs) {
      transforms_.output({.tiles = run.tiles,
                          .channels = panels_.columns(task.panel),
                          .points = products + products_.start_of(run.first_tile),
                          .strides = products_.strides,
                          .size = tiling_.across.size,
                          .rows = run.output_rows,
                          .columns = run.output_columns,
                          .bias = operands.bias ? operands.bias + column : nullptr,
                          .addend = operands.residual ? operands.residual + column : nullptr,
                          .addend_pixels = strides_of(run.output, run.step, tiling_.across.output, residual_pitch_),
                          .activation = operands.activation,
                          .output = operands.c + column,
                          .pixels = strides_of(run.output, run.step, tiling_.across.output, output_pitch_)});
    }
  }

  Tiling tiling_;
  bool late_;
  const kernels::MatrixKernels& kernels_;
  kernels::WinogradKernels transforms_;
  int64_t depth_;
  int64_t input_pitch_;
  int64_t output_pitch_;
  int64_t residual_pitch_;
  Panels panels_;
  StepOperands operands_;
  PackedWeights weights_;
  Claim tables_;
  std::vector<TileBlock> blocks_;
  std::vector<Task> tasks_;
  int64_t height_;
  PointLayout inputs_;
  PointLayout products_;
  Ints input_rows_;
  Ints product_rows_;
  /// The block whose inputs a worker has in its scratch.
  WorkerArrays<int64_t> transformed_block_;
  WorkerArrays<float> input_scratch_;
  WorkerArrays<float> product_scratch_;
};

}  // namespace

std::optional<Kernel> conv_winograd(const ops::Conv& op, const Epilogue& epilogue, const Signature& signature) {
  const Slot& filters = signature.inputs[1];
  if (!signature.kernels.matrix.winograd2.input || !filters.constant || op.groups != 1 || filters.size() == 0 ||
      signature.inputs[0].size() == 0) {
    return std::nullopt;
  }
  const Signature& whole = signature.whole ? *signature.whole : signature;
  const std::optional<WinogradMethod> method = choose_winograd(op, whole);
  if (!method) return std::nullopt;

  const Tiling tiling = tilings_of(op, signature)[method->tiling];
  Kernel kernel{fmt::format("winograd {}x{}{} float32 {}", tiling.down.size, tiling.across.size,
                            method->late ? " from taps" : "", channels_last_name(filters.rank()))};
  kernel.run = Winograd(tiling, method->late, epilogue, signature, kernel);
  kernel.cached_bytes += static_cast<int64_t>(kernel.scratch_bytes) / signature.threads / 2;
  if (epilogue.residual) kernel.may_overwrite = {kResidualInput};
  const Ints& output = signature.outputs[0].shape;
  kernel.line_multiple =
      tiling.lines * ceil_div(kLeastTiles * output[0] * ceil_div(output[1], tiling.lines), tiling.tiles());
  return kernel;
}

}  // namespace offramp::cpu

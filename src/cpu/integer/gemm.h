#pragma once

#include "cpu/integer/panels.h"
#include "cpu/scratch.h"
#include "kernels/vector.h"

namespace offramp::cpu {

/// The products of bytes with packed weights, cut up for the caches and the threads.
///
/// A task takes a block of rows through some strips of columns. The rows are read in place, through offsets, unless the
/// weights are packed for staged kernels: then a worker first gathers the block, and keeps it for its next task. The
/// sums of a few rows of one strip gather in the L1 cache, or stay in the registers, and go from there to the output.
/// They are exact, so nothing depends on their order.
class ByteGemm {
 public:
  /// Rows are counted along nested axes, the last one fastest. The output's rows are dense.
  struct RowAxis {
    int64_t size;
    int64_t stride;
  };

  struct Shape {
    std::vector<RowAxis> rows;
    Ints tap_offsets;
    int64_t depth;
    int64_t groups;
    /// Of one group.
    int64_t columns;
    int64_t group_stride;
  };

  struct Operands {
    const uint8_t* a;
    /// Laid out as `BytePanels::column_sums` is.
    const int32_t* initial;
    const float* scales;
    const float* biases;

    /// 8-bit, float32, or int32 for the sums as they are.
    DType dtype;
    void* c;
    kernels::Rounding rounding;
    /// Null, or of the output's type and shape. It may be `c`.
    const void* residual;
    /// How an 8-bit residual is added.
    kernels::ByteResidual addition;
    /// For floats.
    kernels::Activation activation;
  };

  ByteGemm(Shape shape, std::shared_ptr<const BytePanels> weights, const Signature& signature, Kernel& kernel);

  void run(const Operands& operands, const Call& call) const;

 private:
  struct Task {
    int64_t first_row;
    int64_t rows;
    /// Strips count through the groups.
    int64_t first_strip;
    int64_t end_strip;
  };

  /// What a worker's staged rows hold. They follow it.
  struct alignas(kAlignment) Stage {
    int64_t first_row;
    int64_t group;
  };

  void locate_quads(const BytePanel& panel);
  void cut_tasks(int threads);
  void locate_rows(const Task& task, int64_t* a_rows) const;
  void multiply(size_t panel, kernels::BytePanelProduct& product) const;
  void finish(const kernels::Sums& sums, int64_t start, const Operands& operands) const;
  void stage_rows(const Task& task, int64_t group, Stage& stage, kernels::BytePanelProduct& product) const;
  void aim_prefetch(size_t panel, int64_t row, int64_t rows, kernels::BytePanelProduct& product) const;
  /// Whether a strip of so many columns goes from the registers straight to the output.
  bool requantises(const Operands& operands, int64_t columns) const;
  void run_requantising(int64_t strip, int64_t first_row, const Operands& operands,
                        kernels::BytePanelProduct product) const;
  void run_task(const Task& task, const Operands& operands, Stage* stage) const;

  Shape shape_;
  std::shared_ptr<const BytePanels> weights_;
  const kernels::Table& kernels_;
  /// For each panel and then for the ones, where its quads lie. Empty where their places in the depth say that.
  std::vector<std::vector<int32_t>> offsets_;
  int threads_;
  int64_t tile_rows_;
  /// The rows whose sums gather at a time.
  int64_t part_rows_;
  int64_t staged_stride_ = 0;
  /// Whether the rows already lie as staged ones would.
  bool plain_rows_ = false;
  std::optional<WorkerArrays<Stage>> stages_;
  /// For the tasks and the offsets.
  Claim tables_;
  std::vector<Task> tasks_;
  /// Where rows are evenly spaced: their offsets from a task's first.
  Ints even_rows_;
  bool worth_sharing_ = false;
};

}  // namespace offramp::cpu

#pragma once

#include "cpu/epilogue.h"
#include "cpu/fetches.h"
#include "cpu/products/packing.h"

namespace offramp::cpu {

/// A batch of products c = epilogue(a b + bias), cut up for the caches and the threads.
///
/// `b` is packed and `a` is read in place, so a convolution is only a matter of where its rows and taps lie. A task
/// takes a block of rows, small enough for its part of `a` to stay in the L2 cache, through some panels. A deep panel
/// is taken a chunk at a time, so that each chunk stays there too while the block's tiles pass over it. Chunks are met
/// in the order in which they lie, and each is fetched during the one before it. Once all the weights are in the
/// cache, the next block's rows are fetched instead, and at the very end the next step's first weights.
///
/// Only the chunks decide the order of a sum, and they do not depend on the number of threads.
class Gemm {
 public:
  /// Rows are counted along nested axes, the last one fastest. All strides and offsets count floats.
  struct RowAxis {
    int64_t size;
    int64_t a_stride;
    int64_t c_stride;
    int64_t residual_stride = 0;
  };

  struct Shape {
    std::vector<RowAxis> rows;
    int64_t columns;
    /// As in `kernels::PanelProduct`.
    Ints tap_offsets;
    int64_t depth;
    int64_t fold = 1;
  };

  /// Where one product of the batch starts in each operand. `b` counts whole matrices.
  struct Start {
    int64_t a = 0;
    int64_t b = 0;
    int64_t bias = 0;
    int64_t c = 0;
    int64_t residual = 0;
  };

  using Batch = MeteredVector<Start>;

  struct Operands {
    const float* a;
    const float* b;
    const float* bias;
    /// May be `c`, if it is laid out as that is.
    const float* residual;
    float* c;
    kernels::Activation activation;
    /// As in a Call.
    Fetches* fetches;
    const Opening* next;
  };

  Gemm(Shape shape, Batch batch, const kernels::Table& kernels, int threads);

  void run(const Operands& operands, ThreadPool& pool) const;

  /// `weights` may be null.
  Opening opening(const float* weights) const;

  /// For those that share the work out themselves. The tasks go through the rows in order.
  int64_t task_count() const { return static_cast<int64_t>(tasks_.size() * batch_.size()) / together_; }
  void run_tasks(int64_t begin, int64_t end, const Operands& operands) const;

 private:
  struct Chunk {
    int64_t first_tap;
    int64_t taps;
    int64_t first_k;
    int64_t depth;
  };

  struct Task {
    int64_t first_row;
    int64_t rows;
    int64_t first_panel;
    int64_t end_panel;
    /// That of the task which the same thread is likely to do next.
    int64_t next_panel;
    bool fetches_rows;
    /// The thread that is likely to end with this task, or -1.
    int64_t last_of = -1;
  };

  /// Where a task's rows lie in each operand.
  struct Rows;

  void join_taps();
  void cut_depth();
  void cut_tasks(int threads);
  void locate_rows(const Task& task, Rows& rows) const;
  Fetches next_rows(const Task& task, const Rows& rows, const Operands& operands) const;
  void run_task(const Task& task, const Rows& rows, const Start& start, const Operands& operands) const;
  int64_t total_depth() const { return static_cast<int64_t>(shape_.tap_offsets.size()) * shape_.depth; }

  Shape shape_;
  Batch batch_;
  const kernels::MatrixKernels& kernels_;
  Panels panels_;
  /// For the taps, the chunks and the tasks.
  Claim tables_;
  std::vector<Chunk> chunks_;
  std::vector<Task> tasks_;
  /// How many products of the batch a task takes its rows through.
  int64_t together_ = 1;
  int64_t column_shares_ = 1;
  bool worth_sharing_ = false;
};

/// The strides of a step's residual, which are zeros if it has none.
inline Ints residual_strides(const Epilogue& epilogue, const Signature& signature) {
  return epilogue.residual ? signature.inputs[kResidualInput].strides() : Ints(signature.outputs[0].rank());
}

/// The operands of a step whose inputs are (a, b, bias?, residual?), with `a` and `b` as the step has prepared them.
class StepOperands {
 public:
  StepOperands(const Epilogue& epilogue, const Signature& signature)
      : epilogue_(epilogue), has_bias_(signature.has_input(2)) {}

  Gemm::Operands of(const Call& call, const float* a, const float* b) const {
    return {a,
            b,
            has_bias_ ? call.input<float>(2) : nullptr,
            epilogue_.residual ? call.input<float>(kResidualInput) : nullptr,
            call.output<float>(),
            epilogue_.activation,
            call.fetches,
            call.next};
  }

 private:
  Epilogue epilogue_;
  bool has_bias_;
};

}  // namespace offramp::cpu

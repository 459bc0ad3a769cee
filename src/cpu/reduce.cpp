#include "base/elements.h"
#include "base/memory.h"
#include "base/watch.h"
#include "cpu/copy.h"
#include "cpu/pace.h"
#include "cpu/prepare.h"
#include "cpu/scalar.h"
#include "cpu/traits.h"
#include "kernels/vector.h"

namespace offramp::cpu {
namespace {

using kernels::Reduction;

/// The columns that one task takes.
constexpr int64_t kStrip = 256;
/// The rows that a task takes between two chances to stop.
constexpr int64_t kStretch = kWorkBetweenStops / kStrip;

/// Reduces the middle axis of [outer, length, inner] in pieces, to [outer, pieces, inner]. A long axis thus goes in a
/// tree of passes, whose shape is fixed: its sums stay accurate, and threads share it without changing the result.
struct Pass : Around {
  int64_t piece() const { return inner == 1 ? 1024 : 128; }
  int64_t pieces() const { return std::max<int64_t>(ceil_div(length, piece()), 1); }
  int64_t results() const { return outer * pieces() * inner; }
};

/// Each run of neighbouring axes is reduced as one, from the last to the first.
std::vector<Pass> plan_passes(Ints shape, const Ints& reduced_shape) {
  if (element_count(shape) == 0) return {{{element_count(reduced_shape), 0, 1}}};
  std::vector<Pass> passes;
  for (size_t end = shape.size(); end > 0; --end) {
    if (shape[end - 1] == reduced_shape[end - 1]) continue;
    size_t begin = end - 1;
    while (begin > 0 && reduced_shape[begin - 1] == 1) --begin;
    Pass pass{
        {element_count(shape, 0, begin), element_count(shape, begin, end), element_count(shape, end, shape.size())}};
    for (; pass.length > 1; pass.length = pass.pieces()) passes.push_back(pass);
    std::fill_n(shape.begin() + static_cast<int64_t>(begin), end - begin, 1);
  }
  return passes;
}

template <class T>
T identity(Reduction reduction) {
  using Limits = std::numeric_limits<T>;
  if (reduction == Reduction::min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  if (reduction == Reduction::max) return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  return reduction == Reduction::sum ? 0 : 1;
}

template <class T>
void reduce_piece(const kernels::VectorKernels& vector, Reduction reduction, const T* x, int64_t stride, T* y,
                  int64_t rows, int64_t columns) {
  if constexpr (std::is_same_v<T, float>) {
    if (stride > 1) return vector.reduce_columns(reduction, x, stride, y, rows, columns);
    vector.reduce_rows(reduction, x, y, 1, rows);
  } else {
    for (int64_t column = 0; column < columns; ++column) {
      T result = identity<T>(reduction);
      for (int64_t row = 0; row < rows; ++row) {
        const T value = x[row * stride + column];
        switch (reduction) {
          case Reduction::sum: result = add(result, value); break;
          case Reduction::product: result = multiply(result, value); break;
          case Reduction::min: result = minimum(result, value); break;
          case Reduction::max: result = maximum(result, value); break;
        }
      }
      y[column] = result;
    }
  }
}

template <class T>
void run_pass(const kernels::VectorKernels& vector, Reduction reduction, const Pass& pass, const T* x, T* y,
              ThreadPool& pool) {
  const int64_t pieces = pass.pieces();
  const int64_t strips = ceil_div(pass.inner, kStrip);
  const int64_t task_size = std::min(pass.length, pass.piece()) * std::min(pass.inner, kStrip);
  pool.run_ranges(pass.outer * pieces * strips, task_size, [&](int64_t begin, int64_t end, int) {
    if constexpr (std::is_same_v<T, float>) {
      if (pass.inner == 1 && pieces == 1) {
        return vector.reduce_rows(reduction, x + begin * pass.length, y + begin, end - begin, pass.length);
      }
    }
    for (int64_t task = begin; task < end; ++task) {
      const int64_t result = task / strips;
      const int64_t column = task % strips * kStrip;
      const int64_t row = result % pieces * pass.piece();
      reduce_piece(vector, reduction, x + (result / pieces * pass.length + row) * pass.inner + column, pass.inner,
                   y + result * pass.inner + column, std::min(pass.piece(), pass.length - row),
                   std::min(kStrip, pass.inner - column));
    }
  });
}

Reduction reduction_of(ops::Reduce::Kind kind) {
  switch (kind) {
    case ops::Reduce::Kind::product: return Reduction::product;
    case ops::Reduce::Kind::min: return Reduction::min;
    case ops::Reduce::Kind::max: return Reduction::max;
    default: return Reduction::sum;
  }
}

template <class T>
Kernel reduce_kernel(ops::Reduce::Kind kind, const Signature& signature) {
  const std::vector<Pass> passes = plan_passes(signature.inputs[0].shape, signature.outputs[0].shape);
  if (passes.empty()) return view_kernel();
  // The passes before the last write by turns to the two parts of the scratch. Each writes less than the one before.
  const auto part_size = [&](size_t i) { return i + 1 < passes.size() ? passes[i].results() : 0; };
  const int64_t second_part = round_up(part_size(0), kAlignment);
  const int64_t count = signature.outputs[0].size();
  const int64_t terms = signature.inputs[0].size() / count;
  const auto run = [=, &vector = signature.kernels.vector](const Call& call) {
    const T* x = call.input<T>(0);
    T* y = call.output<T>();
    for (size_t i = 0; i < passes.size(); ++i) {
      T* to = i + 1 == passes.size() ? y : reinterpret_cast<T*>(call.scratch) + i % 2 * second_part;
      run_pass(vector, reduction_of(kind), passes[i], x, to, call.pool);
      x = to;
    }
    if (kind != ops::Reduce::Kind::mean) return;
    using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
    for (int64_t i = 0; i < count; ++i) y[i] = static_cast<T>(divide<Wide>(y[i], static_cast<Wide>(terms)));
  };
  return {.name = typed_name("reduce", signature),
          .run = run,
          .scratch_bytes = (second_part + part_size(1)) * sizeof(T),
          .takes_unaligned = {1}};
}

/// As in NumPy, NaN is more extreme than any number.
template <class T>
int64_t extreme_index(const ops::ArgReduce& op, const T* x, int64_t length, int64_t stride) {
  const int64_t step = op.last ? -1 : 1;
  int64_t best = op.last ? length - 1 : 0;
  T extreme = x[best * stride];
  for (int64_t i = best + step, left = length - 1; left > 0; left -= kStretch) {
    for (const int64_t end = i + step * std::min(left, kStretch); i != end && !is_nan(extreme); i += step) {
      const T value = x[i * stride];
      if (op.kind == ops::ArgReduce::Kind::max ? value <= extreme : value >= extreme) continue;
      best = i;
      extreme = value;
    }
    if (left > kStretch) stop_if_asked();
  }
  return best;
}

template <class T>
void running_sums(const ops::CumSum& op, const T* x, T* y, int64_t stride, int64_t rows, int64_t columns) {
  T sums[kStrip];
  std::fill_n(sums, columns, op.multiply ? 1 : 0);
  for (int64_t i = 0; i < rows; ++i) {
    if (i % kStretch == kStretch - 1) stop_if_asked();
    const int64_t start = (op.reverse ? rows - 1 - i : i) * stride;
    for (int64_t column = 0; column < columns; ++column) {
      const T before = sums[column];
      sums[column] = op.multiply ? multiply(before, x[start + column]) : add(before, x[start + column]);
      y[start + column] = op.exclusive ? before : sums[column];
    }
  }
}

}  // namespace

Kernel prepare(const ops::Reduce& op, const Signature& signature) {
  return visit_compute_type(signature.inputs[0].dtype,
                            [&]<class T>(T) { return reduce_kernel<T>(op.kind, signature); });
}

Kernel prepare(const ops::ArgReduce& op, const Signature& signature) {
  const Around sizes = around_axis(signature.inputs[0].shape, op.axis);
  const auto run = [op, sizes, dtype = signature.inputs[0].dtype](const Call& call) {
    call.pool.run_ranges(sizes.outer * sizes.inner, 4 * sizes.length, [&](int64_t begin, int64_t end, int) {
      visit_compute_type(dtype, [&]<class T>(T) {
        for (int64_t i = begin; i < end; ++i) {
          const T* x = call.input<T>(0) + i / sizes.inner * sizes.length * sizes.inner + i % sizes.inner;
          call.output<int64_t>()[i] = extreme_index(op, x, sizes.length, sizes.inner);
        }
      });
    });
  };
  return {typed_name("plain", signature), run};
}

Kernel prepare(const ops::CumSum& op, const Signature& signature) {
  const Slot& input = signature.inputs[0];
  const int64_t axis = to_ints(signature.inputs[1].value).front();
  const Around sizes = around_axis(input.shape, axis < 0 ? axis + input.rank() : axis);
  const auto run = [op, sizes, dtype = input.dtype](const Call& call) {
    const int64_t strips = ceil_div(sizes.inner, kStrip);
    const int64_t task_size = 2 * sizes.length * std::min(sizes.inner, kStrip);
    call.pool.run_ranges(sizes.outer * strips, task_size, [&](int64_t begin, int64_t end, int) {
      visit_compute_type(dtype, [&]<class T>(T) {
        for (int64_t task = begin; task < end; ++task) {
          const int64_t column = task % strips * kStrip;
          const int64_t start = task / strips * sizes.length * sizes.inner + column;
          running_sums(op, call.input<T>(0) + start, call.output<T>() + start, sizes.inner, sizes.length,
                       std::min(kStrip, sizes.inner - column));
        }
      });
    });
  };
  return {.name = typed_name("plain", signature), .run = run, .may_overwrite = {0}, .takes_unaligned = {1}};
}

}  // namespace offramp::cpu

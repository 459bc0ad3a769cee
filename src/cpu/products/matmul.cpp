#include "cpu/prepare.h"
#include "cpu/products/gemm.h"
#include "cpu/products/offsets.h"

namespace offramp::cpu {
namespace {

struct Sizes {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  /// Of `b`, in elements.
  int64_t depth_stride;
  int64_t column_stride;
  /// From row to row of the other three.
  int64_t a_pitch;
  int64_t c_pitch;
  int64_t residual_pitch;
};

/// For each matrix of `output`, the number of the matrix of `input` that is broadcast to it.
Ints matrix_numbers(const Ints& input, const Ints& output) {
  Ints numbers{0};
  int64_t stride = 1;
  for (size_t from_end = 3; from_end <= output.size(); ++from_end) {
    const int64_t size = from_end <= input.size() ? input[input.size() - from_end] : 1;
    const size_t inner = numbers.size();
    for (int64_t i = 1; i < output[output.size() - from_end]; ++i) {
      for (size_t j = 0; j < inner; ++j) numbers.push_back(numbers[j] + (size == 1 ? 0 : i * stride));
    }
    stride *= size;
  }
  return numbers;
}

Gemm::Batch batch_of(const Signature& signature, const Sizes& sizes) {
  const Ints& output = signature.outputs[0].shape;
  Gemm::Batch batch(element_count(output, 0, output.size() - 2));
  const Ints a = matrix_numbers(signature.inputs[0].shape, output);
  const Ints b = matrix_numbers(signature.inputs[1].shape, output);
  for (int64_t i = 0; i < batch.size(); ++i) {
    batch[i] = {.a = a[i] * sizes.rows * sizes.a_pitch,
                .b = b[i],
                .c = i * sizes.rows * sizes.c_pitch,
                .residual = i * sizes.rows * sizes.residual_pitch};
  }
  return batch;
}

/// For the types that models use only in passing.
template <class T>
Kernel plain_product(const Signature& signature, const Sizes& sizes) {
  using Wrapping =
      typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;
  auto run = [sizes, batch = batch_of(signature, sizes), has_bias = signature.has_input(2)](const Call& call) {
    const int64_t rows = sizes.rows * static_cast<int64_t>(batch.size());
    call.pool.run_ranges(rows, (sizes.depth + 1) * sizes.columns, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const Gemm::Start& start = batch[row / sizes.rows];
        const Wrapping* a = call.input<Wrapping>(0) + start.a + row % sizes.rows * sizes.depth;
        const Wrapping* b = call.input<Wrapping>(1) + start.b * sizes.depth * sizes.columns;
        Wrapping* c = call.output<Wrapping>() + row * sizes.columns;
        for (int64_t n = 0; n < sizes.columns; ++n) c[n] = has_bias ? call.input<Wrapping>(2)[n] : 0;
        for (int64_t k = 0; k < sizes.depth; ++k) {
          for (int64_t n = 0; n < sizes.columns; ++n)
            c[n] += a[k] * b[k * sizes.depth_stride + n * sizes.column_stride];
        }
      }
    });
  };
  return {"loops " + std::string(to_string(dtype_of<T>())), std::move(run)};
}

}  // namespace

Kernel prepare(const ops::MatMul& op, const Epilogue& epilogue, const Signature& signature) {
  const Slot& a = signature.inputs[0];
  const Slot& b = signature.inputs[1];
  const int64_t depth = a.shape.back();
  const int64_t columns = signature.outputs[0].shape.back();
  Sizes sizes{a.shape[a.rank() - 2],
              depth,
              columns,
              op.transpose_b ? 1 : columns,
              op.transpose_b ? depth : 1,
              a.pitch(),
              signature.outputs[0].pitch(),
              epilogue.residual ? signature.inputs[kResidualInput].pitch() : 0};
  if (a.dtype == DType::float64) return plain_product<double>(signature, sizes);
  if (a.dtype == DType::int32) return plain_product<int32_t>(signature, sizes);
  if (a.dtype == DType::int64) return plain_product<int64_t>(signature, sizes);

  const int64_t matrices = element_count(b.shape, 0, b.rank() - 2);
  // With one `b`, all of `a` is one tall matrix.
  if (matrices == 1) sizes.rows = signature.outputs[0].size() / columns;
  Kernel kernel{"gemm float32"};
  const int64_t fold = kernels::choose_fold(signature.kernels.matrix, columns, 1, depth);
  const PackedWeights weights = pack_matrices(
      signature, kernel, "panels",
      {multiples(matrices, depth * columns), multiples(depth, sizes.depth_stride), columns, sizes.column_stride, fold});
  Gemm gemm({{{sizes.rows, sizes.a_pitch, sizes.c_pitch, sizes.residual_pitch}}, columns, {0}, depth, fold},
            matrices == 1 ? Gemm::Batch(1) : batch_of(signature, sizes), signature.kernels, signature.threads);
  kernel.opening = gemm.opening(weights.constant());
  kernel.run = [gemm = std::move(gemm), weights, operands = StepOperands(epilogue, signature)](const Call& call) {
    gemm.run(operands.of(call, call.input<float>(0), weights.get(call)), call.pool);
  };
  if (epilogue.residual) kernel.may_overwrite = {kResidualInput};
  return kernel;
}

}  // namespace offramp::cpu

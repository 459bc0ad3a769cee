#include "cpu/products/conv.h"

#include "cpu/prepare.h"
#include "cpu/products/gemm.h"
#include "cpu/products/offsets.h"
#include "cpu/products/padded_input.h"

namespace offramp::cpu {

std::vector<ops::Margins> conv_margins(const ops::Conv& op, const Signature& signature) {
  std::vector<ops::Margins> margins(signature.inputs[0].rank() - 2);
  for (size_t i = 0; i < margins.size(); ++i) {
    margins[i] = ops::window_margins(op.window, i, signature.inputs[0].shape[i + 1], signature.inputs[1].shape[i + 2]);
  }
  return margins;
}

std::string channels_last_name(int64_t rank) {
  return rank == 3 ? "nwc" : std::string("nhwc").insert(1, rank - 4, 'd');
}

Kernel conv_by_gemm(const ops::Conv& op, const Epilogue& epilogue, const Signature& signature) {
  const Ints& filters = signature.inputs[1].shape;
  const Ints& output = signature.outputs[0].shape;
  const size_t axes = output.size() - 2;
  const int64_t channels = filters[1];
  const int64_t columns = filters[0] / op.groups;
  const int64_t taps = element_count(filters, 2, filters.size());

  Kernel kernel{"gemm float32 " + channels_last_name(signature.outputs[0].rank())};
  const PaddedInput input(signature.inputs[0], conv_margins(op, signature), kernel);
  const int64_t fold = kernels::choose_fold(signature.kernels.matrix, columns, taps, channels);
  const PackedWeights weights =
      pack_matrices(signature, kernel, "panels",
                    {multiples(op.groups, columns * channels * taps),
                     all_sums(multiples(taps, 1), multiples(channels, taps)), columns, channels * taps, fold});

  const Ints from = input.strides();
  const Ints to = signature.outputs[0].strides();
  const Ints residual = residual_strides(epilogue, signature);
  Gemm::Shape shape{{{output[0], from[0], to[0], residual[0]}}, columns, {0}, channels, fold};
  for (size_t i = 0; i < axes; ++i) {
    shape.rows.push_back({output[i + 1], from[i + 1] * op.window.stride(i), to[i + 1], residual[i + 1]});
    shape.tap_offsets = all_sums(shape.tap_offsets, multiples(filters[i + 2], from[i + 1] * op.window.dilation(i)));
  }
  Gemm::Batch groups(op.groups);
  for (int64_t g = 0; g < op.groups; ++g) groups[g] = {g * channels, g, g * columns, g * columns, g * columns};

  Gemm gemm(std::move(shape), std::move(groups), signature.kernels, signature.threads);
  kernel.opening = gemm.opening(weights.constant());
  kernel.run = [gemm = std::move(gemm), input, weights, operands = StepOperands(epilogue, signature)](
                   const Call& call) { gemm.run(operands.of(call, input.get(call), weights.get(call)), call.pool); };
  if (epilogue.residual) kernel.may_overwrite = {kResidualInput};
  return kernel;
}

Kernel prepare(const ops::Conv& op, const Epilogue& epilogue, const Signature& signature) {
  if (signature.inputs[0].dtype == DType::int32) return conv_int32(op, signature);
  if (auto kernel = conv_depthwise(op, epilogue, signature)) return std::move(*kernel);
  if (auto kernel = op.exact ? std::nullopt : conv_winograd(op, epilogue, signature)) return std::move(*kernel);
  return conv_by_gemm(op, epilogue, signature);
}

}  // namespace offramp::cpu

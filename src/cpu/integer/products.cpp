#include "cpu/integer/gemm.h"
#include "cpu/integer/padded_bytes.h"
#include "cpu/products/conv.h"
#include "cpu/products/offsets.h"
#include "cpu/scratch.h"
#include "cpu/traits.h"

namespace offramp::cpu {
namespace {

/// What turns sums into results, for each column of each strip.
class Columns {
 public:
  Columns(const IntegerGroup& group, const BytePanels& panels, int64_t columns)
      : tables_(panels.column_sums.size() * kEntryBytes),
        sums_(panels.column_sums),
        factors_(sums_.size()),
        biases_(sums_.size()) {
    for (int64_t i = 0; i < group.biases.size(); ++i) {
      const int64_t entry = i / columns * panels.strips_per_group * kernels::kStripColumns + i % columns;
      factors_[entry] = static_cast<double>(group.weight_scales[i]) / group.output.scale;
      biases_[entry] = group.biases[i] / group.output.scale;
    }
  }

  int64_t size() const { return static_cast<int64_t>(sums_.size()); }
  const float* biases() const { return biases_.data(); }

  /// The parts that depend on the input's encoding.
  void fill(const Encoding& input, int32_t* initial, float* scales) const {
    for (size_t i = 0; i < sums_.size(); ++i) {
      initial[i] = static_cast<int32_t>(static_cast<uint32_t>(-input.zero) * static_cast<uint32_t>(sums_[i]));
    }
    for (size_t i = 0; i < sums_.size(); ++i) scales[i] = static_cast<float>(factors_[i] * input.scale);
  }

 private:
  /// A column takes this much in these lists and in the two that `fill` writes.
  static constexpr size_t kEntryBytes = sizeof(double) + 4 * sizeof(float);

  Claim tables_;
  std::vector<int32_t> sums_;
  std::vector<double> factors_;
  std::vector<float> biases_;
};

/// A step that multiplies its input 0 by constant weights.
class ByteProduct {
 public:
  ByteProduct(const IntegerGroup& group, const Epilogue& epilogue, const Signature& signature, PaddedBytes input,
              const ByteGemm::Shape& shape, const std::shared_ptr<const BytePanels>& panels, Kernel& kernel)
      : kernels_(signature.kernels.integer),
        encoding_(group.inputs[0]),
        input_(std::move(input)),
        gemm_(shape, panels, signature, kernel),
        columns_(group, *panels, shape.columns),
        operands_{.dtype = group.output.dtype,
                  .rounding = group.product_rounding(static_cast<int64_t>(shape.tap_offsets.size()) * shape.depth),
                  .addition = group.sum ? group.sum->for_kernels() : kernels::ByteResidual{},
                  .activation = epilogue.activation},
        flip_(encoding_.flip() ^ encoding_.for_products(kernels_).flip()),
        // A quad of less than four bytes' depth reads beyond its tap.
        copies_(input_.has_margins() || flip_ != 0 || shape.depth < 4),
        dynamic_(group.dynamic),
        has_zero_(signature.has_input(kZeroInput)),
        has_residual_(epilogue.residual) {
    if (copies_) copy_offset_ = reserve_bytes(kernel, element_count(input_.shape()));
    if (dynamic_) {
      initial_offset_ = reserve_scratch(kernel, columns_.size());
      scales_offset_ = reserve_scratch(kernel, columns_.size());
    } else {
      initial_.resize(columns_.size());
      scales_.resize(columns_.size());
      columns_.fill(encoding_.for_products(kernels_), initial_.data(), scales_.data());
    }
  }

  void operator()(const Call& call) const {
    const Encoding encoding = encoding_of(call).for_products(kernels_);
    ByteGemm::Operands operands = operands_;
    operands.a = copies_ ? copy(call, static_cast<uint8_t>(encoding.zero)) : call.input<uint8_t>(0);
    operands.initial = initial_.data();
    operands.scales = scales_.data();
    if (dynamic_) {
      auto* initial = reinterpret_cast<int32_t*>(call.scratch + initial_offset_);
      columns_.fill(encoding, initial, scratch_at(call, scales_offset_));
      operands.initial = initial;
      operands.scales = scratch_at(call, scales_offset_);
    }
    operands.biases = columns_.biases();
    operands.c = call.outputs[0];
    operands.residual = has_residual_ ? call.inputs[kResidualInput] : nullptr;
    gemm_.run(operands, call);
  }

 private:
  Encoding encoding_of(const Call& call) const {
    if (!dynamic_) return encoding_;
    return read_encoding(encoding_.dtype, call.inputs[kScaleInput], has_zero_ ? call.inputs[kZeroInput] : nullptr);
  }

  const uint8_t* copy(const Call& call, uint8_t fill) const {
    auto* copy = reinterpret_cast<uint8_t*>(call.scratch + copy_offset_);
    const int64_t cost = std::max(input_.line_bytes() / 4, PaddedBytes::kLineCost);
    call.pool.run_ranges(input_.lines(), cost, [&](int64_t begin, int64_t end, int) {
      input_.copy(call.input<uint8_t>(0), flip_, fill, begin, end, copy + begin * input_.line_bytes());
    });
    return copy;
  }

  const kernels::IntegerKernels& kernels_;
  Encoding encoding_;
  PaddedBytes input_;
  ByteGemm gemm_;
  Columns columns_;
  ByteGemm::Operands operands_;
  uint8_t flip_;
  bool copies_;
  bool dynamic_;
  bool has_zero_;
  bool has_residual_;
  std::vector<int32_t> initial_;
  std::vector<float> scales_;
  size_t copy_offset_ = 0;
  size_t initial_offset_ = 0;
  size_t scales_offset_ = 0;
};

/// `rows` and `column_stride` are as in ByteWeights.
Kernel product_kernel(const IntegerGroup& group, const Epilogue& epilogue, const Signature& signature,
                      const PaddedBytes& input, const ByteGemm::Shape& shape, const Ints& rows, int64_t column_stride) {
  const Tensor& weights = signature.inputs[1].value;
  const auto panels = signature.memo.get<BytePanels>("panels of depth " + std::to_string(shape.depth), [&] {
    return std::make_shared<BytePanels>(
        ByteWeights{weights, group.weight_zeros, shape.groups, shape.columns, shape.depth, rows, column_stride},
        signature.kernels.integer, signature.pool);
  });
  Kernel kernel{typed_name("gemm", signature)};
  kernel.has_own_weights = true;
  kernel.cached_bytes = static_cast<int64_t>(weights.byte_size());
  kernel.run = ByteProduct(group, epilogue, signature, input, shape, panels, kernel);
  if (epilogue.residual) kernel.may_overwrite = {kResidualInput};
  return kernel;
}

}  // namespace

Kernel prepare(const ops::MatMul& op, const IntegerGroup& group, const Epilogue& epilogue, const Signature& signature) {
  const int64_t depth = signature.inputs[0].shape.back();
  const int64_t columns = signature.outputs[0].shape.back();
  const int64_t rows = signature.outputs[0].size() / columns;
  return product_kernel(group, epilogue, signature, PaddedBytes({1, rows, depth}, {}, signature.kernels.integer),
                        {{{rows, depth}}, {0}, depth, 1, columns, 0}, multiples(depth, op.transpose_b ? 1 : columns),
                        op.transpose_b ? depth : 1);
}

Kernel prepare(const ops::Conv& op, const IntegerGroup& group, const Epilogue& epilogue, const Signature& signature) {
  const Ints& filters = signature.inputs[1].shape;
  const Ints& output = signature.outputs[0].shape;
  const size_t axes = output.size() - 2;
  const int64_t channels = filters[1];
  const int64_t taps = element_count(filters, 2, filters.size());
  if (channels == 1 && filters[0] == op.groups && axes <= 2 && bit_width(group.output.dtype) == 8) {
    return prepare_depthwise(op, group, signature);
  }

  const PaddedBytes input(signature.inputs[0].shape, conv_margins(op, signature), signature.kernels.integer);
  const Ints from = dense_strides(input.shape());
  ByteGemm::Shape shape{{{output[0], from[0]}}, {0}, channels, op.groups, filters[0] / op.groups, channels};
  for (size_t i = 0; i < axes; ++i) {
    shape.rows.push_back({output[i + 1], from[i + 1] * op.window.stride(i)});
    const int64_t step = from[i + 1] * op.window.dilation(i);
    if (i + 1 == axes && step == channels) {
      shape.depth *= filters[i + 2];  // these taps lie side by side
    } else {
      shape.tap_offsets = all_sums(shape.tap_offsets, multiples(filters[i + 2], step));
    }
  }
  Kernel kernel = product_kernel(group, epilogue, signature, input, shape,
                                 all_sums(iota(taps), multiples(channels, taps)), channels * taps);
  kernel.name.append(" ").append(channels_last_name(signature.outputs[0].rank()));
  return kernel;
}

}  // namespace offramp::cpu

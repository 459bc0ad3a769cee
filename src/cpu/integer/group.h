#pragma once

#include <limits>

#include "cpu/epilogue.h"
#include "cpu/kernel.h"
#include "kernels/integer.h"
#include "ops/op.h"

namespace offramp::cpu {

/// How a tensor's elements stand for real numbers: (element - zero) * scale.
struct Encoding {
  DType dtype = DType::float32;
  float scale = 1;
  int32_t zero = 0;

  /// What makes the bytes of an 8-bit type unsigned, and the zero point once they are.
  uint8_t flip() const { return dtype == DType::int8 ? 0x80 : 0; }
  int32_t unsigned_zero() const { return zero + flip(); }
  /// The same numbers in the other 8-bit type.
  Encoding flipped() const;
  /// The same numbers in the type that `multiply` and `depthwise` take.
  Encoding for_products(const kernels::IntegerKernels& kernels) const;
};

/// From one element of each, at any address. The zero point may be null.
Encoding read_encoding(DType dtype, const void* scale, const void* zero);

/// An addition that a product has taken in. Its operands are the product's 8-bit result and input `kResidualInput`.
struct FusedSum {
  Encoding residual;
  /// With which the addition reads the product's result.
  float product_scale;
  bool residual_comes_first;
  Encoding output;
  float least;
  float greatest;

  /// All but its data.
  kernels::ByteResidual for_kernels() const;
};

/// The quantisation around a step that runs on integers. The step's op says what is done to the real numbers.
struct IntegerGroup {
  /// Of the step's first inputs, which are 8-bit. The scales and zero points of a product's weights are further down.
  std::vector<Encoding> inputs;
  /// 8-bit, unless the step is a product: then it may be float32 or int32.
  Encoding output;
  /// The real bounds of an 8-bit output.
  float least = -std::numeric_limits<float>::infinity();
  float greatest = std::numeric_limits<float>::infinity();

  /// One of each for each output channel of a product. Its weights are constant.
  std::vector<float> weight_scales;
  std::vector<int32_t> weight_zeros;
  std::vector<float> biases;
  /// Set if a product's input has its scale and zero point in the inputs `kScaleInput` and `kZeroInput`.
  bool dynamic = false;
  /// If set, it makes the step's output, and `output` is what the product rounds to before that.
  std::optional<FusedSum> sum;

  /// If not empty, the step only looks each byte up in these 256.
  std::vector<uint8_t> table;

  /// `most_steps` bounds what is to be rounded, in steps of the output.
  kernels::Rounding rounding(double most_steps = std::numeric_limits<double>::infinity()) const;
  /// For a product with this many terms in each sum.
  kernels::Rounding product_rounding(int64_t depth) const;
};

constexpr size_t kScaleInput = kResidualInput + 1;
constexpr size_t kZeroInput = kResidualInput + 2;

/// The longest sum of products that is sure to fit an int32, and likewise of bytes.
constexpr int64_t kMostDepth = std::numeric_limits<int32_t>::max() / (255 * 255);
constexpr int64_t kMostAveraged = std::numeric_limits<int32_t>::max() / 255;

/// The signature has the integers' own types.
Kernel prepare_integers(const Op& op, const IntegerGroup& group, const Epilogue& epilogue, const Signature& signature);

Kernel prepare(const ops::MatMul& op, const IntegerGroup& group, const Epilogue& epilogue, const Signature& signature);
Kernel prepare(const ops::Conv& op, const IntegerGroup& group, const Epilogue& epilogue, const Signature& signature);
Kernel prepare(const ops::Binary& op, const IntegerGroup& group, const Signature& signature);
Kernel prepare(const ops::Pool& op, const IntegerGroup& group, const Signature& signature);
Kernel prepare(const ops::Reduce& op, const IntegerGroup& group, const Signature& signature);
Kernel prepare(const ops::Softmax& op, const IntegerGroup& group, const Signature& signature);
Kernel prepare_table(const IntegerGroup& group, const Signature& signature);
/// For an 8-bit output, one or two spatial axes, and one filter for each channel.
Kernel prepare_depthwise(const ops::Conv& op, const IntegerGroup& group, const Signature& signature);

/// The first of the neighbouring axes that a Reduce takes, and the one after the last. Nothing if they are apart.
std::optional<std::pair<size_t, size_t>> reduced_range(Ints axes, int64_t rank);

}  // namespace offramp::cpu

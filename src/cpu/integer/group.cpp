#include "cpu/integer/group.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "base/error.h"

namespace offramp::cpu {

Encoding Encoding::flipped() const {
  return dtype == DType::int8 ? Encoding{DType::uint8, scale, zero + 128} : Encoding{DType::int8, scale, zero - 128};
}

Encoding Encoding::for_products(const kernels::IntegerKernels& kernels) const {
  return (dtype == DType::int8) == kernels.signed_inputs ? *this : flipped();
}

Encoding read_encoding(DType dtype, const void* scale, const void* zero) {
  Encoding encoding{dtype, load_unaligned<float>(scale, 0)};
  if (zero) encoding.zero = (load_unaligned<uint8_t>(zero, 0) ^ encoding.flip()) - encoding.flip();
  return encoding;
}

kernels::ByteResidual FusedSum::for_kernels() const {
  const kernels::Scaling scaling{residual.scale / output.scale, residual.unsigned_zero(), residual.flip()};
  const float scale = product_scale / output.scale;
  return {nullptr, scaling, scale, residual_comes_first,
          IntegerGroup{{}, output, least, greatest}.rounding(255.0 * (scaling.scale + scale))};
}

kernels::Rounding IntegerGroup::product_rounding(int64_t depth) const {
  const double most_sum = 255.0 * 255 * static_cast<double>(depth);
  double most = 0;
  for (size_t i = 0; i < biases.size(); ++i) {
    const double real = most_sum * inputs[0].scale * std::abs(weight_scales[i]) + std::abs(biases[i]);
    if (std::isnan(real)) return rounding();
    most = std::max(most, real);
  }
  return rounding(most / output.scale);
}

kernels::Rounding IntegerGroup::rounding(double most_steps) const {
  // Quantising keeps the order of numbers, so it may come before the clamp.
  const auto quantise = [&](float bound) {
    const float steps = std::nearbyint(bound / output.scale);
    return static_cast<uint8_t>(std::clamp(steps + static_cast<float>(output.unsigned_zero()), 0.0F, 255.0F));
  };
  return {output.unsigned_zero(), quantise(least), quantise(greatest), output.flip(),
          most_steps <= kernels::kMostBoundedSteps};
}

Kernel prepare_integers(const Op& op, const IntegerGroup& group, const Epilogue& epilogue, const Signature& signature) {
  if (!group.table.empty()) return prepare_table(group, signature);
  return std::visit(
      [&](const auto& concrete) -> Kernel {
        if constexpr (requires { prepare(concrete, group, epilogue, signature); }) {
          return prepare(concrete, group, epilogue, signature);
        } else if constexpr (requires { prepare(concrete, group, signature); }) {
          return prepare(concrete, group, signature);
        } else {
          fail(ErrorCode::unsupported, "it has no integer form");
        }
      },
      op);
}

}  // namespace offramp::cpu

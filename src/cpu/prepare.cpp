#include "cpu/prepare.h"

#include <algorithm>

#include "base/error.h"
#include "cpu/traits.h"
#include "cpu/unpacked.h"

namespace offramp::cpu {
namespace {

/// Whether the op's kernel works on packed elements as they are. The others see each in a byte of its own.
bool takes_packed(const Op& op, const Signature& signature) {
  if (const auto* gather = std::get_if<ops::Gather>(&op)) {
    const Slot& table = signature.inputs[0];
    return around_axis(table.shape, gather->axis).inner * bit_width(table.dtype) % 8 == 0;
  }
  return std::holds_alternative<ops::Cast>(op) || std::holds_alternative<ops::Bitcast>(op) ||
         std::holds_alternative<ops::Reshape>(op);
}

}  // namespace

Kernel prepare_op(const Op& op, const Epilogue& epilogue, const Signature& signature) {
  const auto is_empty = [](const Slot& output) { return output.size() == 0; };
  if (std::ranges::all_of(signature.outputs, is_empty) && !std::holds_alternative<ops::Check>(op)) {
    return {"empty", [](const Call&) {}};
  }
  check_kernel_sizes(signature);
  return std::visit(
      [&]<class T>(const T& concrete) -> Kernel {
        if constexpr (std::is_same_v<T, ops::Shape>) {
          // Inference works out its values, which is all that running it would do.
          fail(ErrorCode::limit, "a size overflows, or is divided by zero");
        } else if constexpr (requires { T::arguments_from; } || std::is_same_v<T, ops::Opaque>) {
          fail(ErrorCode::unsupported, "it has no kernel: the runtime runs bodies and regions");
        } else if constexpr (requires { prepare(concrete, epilogue, signature); }) {
          return prepare(concrete, epilogue, signature);
        } else {
          if (!has_packed(signature) || takes_packed(op, signature)) return prepare(concrete, signature);
          return unpacked_kernel(signature, [&](const Signature& bytes) { return prepare(concrete, bytes); });
        }
      },
      op);
}

}  // namespace offramp::cpu

#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ops/ops.h"

namespace offramp {

using Op =
    std::variant<ops::Unary, ops::Binary, ops::Compare, ops::Select, ops::Cast, ops::Bitcast, ops::Quantize,
                 ops::Dequantize, ops::Reduce, ops::ArgReduce, ops::CumSum, ops::Softmax, ops::LayerNorm,
                 ops::GroupNorm, ops::MatMul, ops::Attention, ops::Conv, ops::ConvTranspose, ops::Pool, ops::Resize,
                 ops::Reshape, ops::Transpose, ops::Concat, ops::Slice, ops::Pad, ops::Expand, ops::Gather,
                 ops::GatherElements, ops::GatherND, ops::ScatterElements, ops::ScatterND, ops::NonZero, ops::Shape,
                 ops::Range, ops::Random, ops::TopK, ops::DFT, ops::Recurrent, ops::GridSample, ops::RoiPool,
                 ops::NonMaxSuppression, ops::If, ops::Loop, ops::Check, ops::Opaque>;

/// An op's inputs. An absent one is null; those at the end may be left out.
using Operands = std::span<const Operand* const>;

template <class... Kinds>
bool is_one_of(const Op& op) {
  return (std::holds_alternative<Kinds>(op) || ...);
}

/// Whether it is a convolution or a matrix product, whose input 1 is its weights.
inline bool is_product(const Op& op) { return is_one_of<ops::Conv, ops::ConvTranspose, ops::MatMul>(op); }

std::string_view op_name(const Op& op);

/// The op of that name, with its default attributes.
std::optional<Op> make_op(std::string_view name);

/// The attributes that differ from their defaults, as the text form has them: " axis=1 log=true".
std::string attribute_text(const Op& op);

/// A field of an op. That of an enumeration comes with the names of its values.
struct Attribute {
  struct Choice {
    std::vector<std::string_view> names;
    std::function<size_t()> get;
    std::function<void(size_t)> set;
  };
  std::string_view name;
  std::variant<bool*, int64_t*, double*, Ints*, Dims*, std::string*, Choice> field;
};
std::vector<Attribute> attributes(Op& op);

/// Whether the plan needs the value of this input, and not only its shape.
bool is_parameter(const Op& op, size_t input);

/// Whether its nodes have bodies.
bool is_control_flow(const Op& op);

/// Whether an equal op on equal inputs always gives equal outputs.
bool is_deterministic(const Op& op);

/// The types of the outputs, and their contents where those can be followed. A size that depends on values which are
/// not known is an unknown Dim. Throws `invalid_model` for inputs that are sure not to fit, and `unsupported` for an
/// element type that the op lacks.
std::vector<Operand> infer(const Op& op, Operands inputs);

/// The arithmetic in the op's plain definition, with a multiply-add as two.
Dim flops(const Op& op, Operands inputs, const Type& output);

}  // namespace offramp

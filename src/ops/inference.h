#pragma once

#include "base/error.h"
#include "ops/op.h"

// What the files that infer types share. Each op has one `infer_type`, whose file is that of its family.

namespace offramp::ops {

class Inputs {
 public:
  explicit Inputs(Operands operands) : operands_(operands) {}

  size_t size() const { return operands_.size(); }
  /// Throws for an absent one.
  const Operand& operator[](size_t index) const;
  const Operand* optional(size_t index) const { return index < size() ? operands_[index] : nullptr; }
  void expect_at_most(size_t count) const;

  /// The elements of an int64 vector, unknown where they are not known. Its length must be static.
  Dims vector(size_t index) const;
  Dims vector(size_t index, int64_t length) const;

 private:
  Operands operands_;
};

void require_axis(int64_t axis, const Operand& x);
void require_rank_at_least(int64_t rank, const Operand& x);
void require_type(DType dtype, const Operand& x);
void require_compute_type(const Operand& x);
void require_float32(const Operand& x);
/// Passes an absent `x` too.
void require_shape(const Type& expected, const Operand* x, std::string_view role);

Type infer_type(const Unary& op, const Inputs& in);
Type infer_type(const Binary& op, const Inputs& in);
Type infer_type(const Compare& op, const Inputs& in);
Type infer_type(const Select& op, const Inputs& in);
Type infer_type(const Cast& op, const Inputs& in);
Type infer_type(const Bitcast& op, const Inputs& in);
Type infer_type(const Quantize& op, const Inputs& in);
Type infer_type(const Dequantize& op, const Inputs& in);
Type infer_type(const Reduce& op, const Inputs& in);
Type infer_type(const ArgReduce& op, const Inputs& in);
Type infer_type(const CumSum& op, const Inputs& in);
Type infer_type(const TopK& op, const Inputs& in);
Type infer_type(const DFT& op, const Inputs& in);
Type infer_type(const Softmax& op, const Inputs& in);
Type infer_type(const LayerNorm& op, const Inputs& in);
Type infer_type(const GroupNorm& op, const Inputs& in);
Type infer_type(const Range& op, const Inputs& in);
Type infer_type(const Random& op, const Inputs& in);

Type infer_type(const MatMul& op, const Inputs& in);
Type infer_type(const Attention& op, const Inputs& in);
std::vector<Type> infer_type(const Recurrent& op, const Inputs& in);
Type infer_type(const Conv& op, const Inputs& in);
Type infer_type(const ConvTranspose& op, const Inputs& in);
Type infer_type(const Pool& op, const Inputs& in);

Type infer_type(const Resize& op, const Inputs& in);
Type infer_type(const GridSample& op, const Inputs& in);
Type infer_type(const RoiPool& op, const Inputs& in);
std::vector<Type> infer_type(const NonMaxSuppression& op, const Inputs& in);

Type infer_type(const Reshape& op, const Inputs& in);
Type infer_type(const Transpose& op, const Inputs& in);
Type infer_type(const Concat& op, const Inputs& in);
Type infer_type(const Slice& op, const Inputs& in);
Type infer_type(const Pad& op, const Inputs& in);
Type infer_type(const Expand& op, const Inputs& in);
Type infer_type(const Gather& op, const Inputs& in);
Type infer_type(const GatherElements& op, const Inputs& in);
Type infer_type(const GatherND& op, const Inputs& in);
Type infer_type(const ScatterElements& op, const Inputs& in);
Type infer_type(const ScatterND& op, const Inputs& in);
std::vector<Type> infer_type(const NonZero& op, const Inputs& in);
Type infer_type(const Shape& op, const Inputs& in);

std::vector<Type> infer_type(const If& op, const Inputs& in);
std::vector<Type> infer_type(const Loop& op, const Inputs& in);
Type infer_type(const Check& op, const Inputs& in);
std::vector<Type> infer_type(const Opaque& op, const Inputs& in);

/// The elements of an output that `can_have_contents`, where the op is one that shapes are computed with.
std::optional<Dims> infer_contents(const Op& op, const Inputs& in, const Type& output);

}  // namespace offramp::ops

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/limits.h"
#include "base/sizes.h"
#include "ops/dim.h"

namespace offramp {

using Dims = std::vector<Dim>;

/// A tensor's rank is always known; its sizes may be symbolic.
struct Type {
  DType dtype = DType::float32;
  Dims shape;

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  bool operator==(const Type&) const = default;
};

/// Small integer tensors are followed symbolically, since shapes are computed in them.
constexpr int64_t kMostContents = 2 * kMostRank;

/// What is known of a tensor before the run.
struct Operand {
  Type type;
  /// Its value, if it is a constant. One that lies in a model file may be unaligned: see base/elements.h.
  Tensor constant;
  /// The elements, in order, of a small int32, int64 or bool tensor, where any are known. The others are unknown Dims.
  std::optional<Dims> contents;

  DType dtype() const { return type.dtype; }
  const Dims& shape() const { return type.shape; }
  int64_t rank() const { return type.rank(); }
  /// `contents`, if every element is static.
  std::optional<Ints> ints() const;
  /// The value of a constant that has one element.
  std::optional<double> scalar() const;
};

Type type_of(const Tensor& tensor);
Operand constant_operand(Tensor tensor);

/// Whether a tensor of this type can have `contents`.
bool can_have_contents(const Type& type);

Dims to_dims(const Ints& values);
/// The values, if all are static.
std::optional<Ints> to_static(const Dims& dims);
Dim product(const Dims& dims);

/// NumPy's broadcasting. Throws where the shapes are sure not to fit.
Dims broadcast_shapes(const Dims& a, const Dims& b);

/// "[1,3,n]"
std::string to_string(const Dims& dims);
/// "float32[1,3,n]"
std::string to_string(const Type& type);

}  // namespace offramp

#include "ops/type.h"

#include "base/elements.h"
#include "base/error.h"
#include "base/text.h"

namespace offramp {

std::optional<Ints> Operand::ints() const { return contents ? to_static(*contents) : std::nullopt; }

std::optional<double> Operand::scalar() const {
  if (!constant || constant.size() != 1 || dtype() == DType::complex64) return std::nullopt;
  return to_doubles(constant).front();
}

Type type_of(const Tensor& tensor) { return {tensor.dtype(), to_dims(tensor.shape())}; }

Operand constant_operand(Tensor tensor) {
  Operand operand{type_of(tensor), std::move(tensor), {}};
  if (can_have_contents(operand.type)) operand.contents = to_dims(to_ints(operand.constant));
  return operand;
}

bool can_have_contents(const Type& type) {
  if (type.dtype != DType::int64 && type.dtype != DType::int32 && type.dtype != DType::boolean) return false;
  const Dim count = product(type.shape);
  return count.is_static() && count.value() <= kMostContents && to_static(type.shape);
}

Dims to_dims(const Ints& values) { return {values.begin(), values.end()}; }

std::optional<Ints> to_static(const Dims& dims) {
  Ints values;
  values.reserve(dims.size());
  for (const Dim& dim : dims) {
    if (!dim.is_static()) return std::nullopt;
    values.push_back(dim.value());
  }
  return values;
}

Dim product(const Dims& dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  Dims shape = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    Dim& size = shape[shape.size() - shorter.size() + i];
    if (!may_equal(size, shorter[i]) && size != 1 && shorter[i] != 1) {
      fail(ErrorCode::invalid_model, "the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
    size = broadcast(size, shorter[i]);
  }
  return shape;
}

std::string to_string(const Dims& dims) {
  std::vector<std::string> texts;
  texts.reserve(dims.size());
  for (const Dim& dim : dims) texts.push_back(to_string(dim));
  return "[" + join(texts, ",") + "]";
}

std::string to_string(const Type& type) { return std::string(to_string(type.dtype)) + to_string(type.shape); }

}  // namespace offramp

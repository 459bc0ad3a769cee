#include "ops/inference.h"

#include <algorithm>

namespace offramp {
namespace ops {

const Operand& Inputs::operator[](size_t index) const {
  require(optional(index) != nullptr, "input {} is missing", index);
  return *operands_[index];
}

void Inputs::expect_at_most(size_t count) const {
  require(size() <= count, "it has {} inputs; expected at most {}", size(), count);
}

Dims Inputs::vector(size_t index) const {
  const Operand& x = (*this)[index];
  if (x.dtype() != DType::int64 || x.rank() != 1) {
    fail(ErrorCode::invalid_model, "input {} is {}; expected an int64 vector", index, to_string(x.type));
  }
  if (x.contents) return *x.contents;
  require_supported(can_have_contents(x.type), "input {} has {} elements; their number must be fixed, and at most {}",
                    index, to_string(x.shape()[0]), kMostContents);
  return Dims(x.shape()[0].value(), Dim::unknown());
}

Dims Inputs::vector(size_t index, int64_t length) const {
  Dims values = vector(index);
  require(values.size() == length, "input {} has {} elements; expected {}", index, values.size(), length);
  return values;
}

void require_axis(int64_t axis, const Operand& x) {
  require(axis >= 0 && axis < x.rank(), "axis {} is out of range for {} dimensions", axis, x.rank());
}

void require_rank_at_least(int64_t rank, const Operand& x) {
  require(x.rank() >= rank, "an input has {} dimensions; expected at least {}", x.rank(), rank);
}

void require_type(DType dtype, const Operand& x) {
  require(x.dtype() == dtype, "an input is {}; expected {}", to_string(x.dtype()), to_string(dtype));
}

void require_compute_type(const Operand& x) {
  require_supported(is_compute_type(x.dtype()), "it does not take {}", to_string(x.dtype()));
}

void require_float32(const Operand& x) {
  require_supported(x.dtype() == DType::float32, "it does not take {}", to_string(x.dtype()));
}

void require_shape(const Type& expected, const Operand* x, std::string_view role) {
  if (x && (x->dtype() != expected.dtype || !std::ranges::equal(x->shape(), expected.shape, may_equal))) {
    fail(ErrorCode::invalid_model, "its {} is {}; expected {}", role, to_string(x->type), to_string(expected));
  }
}

}  // namespace ops

namespace {

std::vector<Type> as_list(Type type) { return {std::move(type)}; }
std::vector<Type> as_list(std::vector<Type> types) { return types; }

void check_output(const Type& type) {
  check_rank(type.shape.size());
  Ints known;
  for (const Dim& size : type.shape) {
    if (!size.is_static()) continue;
    if (size.value() < 0) fail(ErrorCode::invalid_model, "its output would have the shape {}", to_string(type.shape));
    known.push_back(size.value());
  }
  element_count(known);
}

}  // namespace

std::vector<Operand> infer(const Op& op, Operands inputs) {
  const ops::Inputs in(inputs);
  std::vector<Operand> outputs;
  for (Type& type : std::visit([&](const auto& concrete) { return as_list(ops::infer_type(concrete, in)); }, op)) {
    check_output(type);
    outputs.push_back({std::move(type), {}, {}});
  }
  Operand& first = outputs.front();
  if (can_have_contents(first.type)) first.contents = ops::infer_contents(op, in, first.type);
  return outputs;
}

}  // namespace offramp

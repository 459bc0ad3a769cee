#include "import/tflite/call.h"

#include <algorithm>

#include "base/text.h"

namespace offramp::tflite {

int64_t Call::input_number(size_t index) const {
  require(has_input(index), "input {} is missing", index);
  return op_.inputs[index];
}

TensorDef Call::output_tensor(size_t index) const {
  require(index < op_.outputs.size(), "output {} is missing", index);
  return scope_.subgraph().tensor(op_.outputs[index]);
}

TensorDef Call::intermediate_tensor(size_t index) const {
  const std::vector<int32_t> tensors = intermediates();
  require(index < tensors.size(), "intermediate tensor {} is missing", index);
  return scope_.subgraph().tensor(tensors[index]);
}

Value* Call::stored(size_t index, int64_t least, int64_t most) const {
  return require_rank_within(stored(index), index, least, most);
}

Values Call::stored_from(size_t first) const {
  Values values;
  for (size_t index = first; index < input_count(); ++index) values.push_back(stored(index));
  return values;
}

Values Call::inputs_of_producer(size_t index, std::string_view op) const {
  const OperatorDef* producer = scope_.producer(input_number(index));
  if (!producer || producer->name != op) return {};
  Values values(producer->inputs.size());
  std::ranges::transform(producer->inputs, values.begin(), [&](int64_t input) { return scope_.value(input); });
  return values;
}

Value* Call::input(size_t index, int64_t least, int64_t most) const { return real(index, stored(index, least, most)); }

Value* Call::list_for_axes(size_t index, const Value* x) const {
  Value* given = stored(index);
  return as_list(to_static(given->shape()) ? given : reshape(given, Dims{x->rank()}));
}

Ints Call::constant_list(size_t index) const {
  Value* values = list(index);
  if (values->constant) return to_ints(values->constant);
  const std::optional<Ints> known = values->ints();
  require_supported(known.has_value(), "input {} is known only when the model runs", index);
  return *known;
}

int64_t Call::constant_integer(size_t index) const {
  const Ints values = constant_list(index);
  require(values.size() == 1, "input {} has {} elements; expected 1", index, values.size());
  return values.front();
}

Dims Call::sizes(Value* list) const {
  if (list->contents && graph().can_express(*list->contents)) {
    const auto is_negative = [](const Dim& size) { return size.is_static() && size.value() < 0; };
    require(std::ranges::none_of(*list->contents, is_negative), "the sizes {} include a negative one",
            to_string(*list->contents));
    return *list->contents;
  }
  // A tensor with no elements costs nothing, and its sizes have symbols.
  return part_of(emit(ops::Expand{}, {dim(0), concat({ints({0}), list})})->shape(), 1);
}

void Call::update(size_t index, Value* value) const {
  scope_.assign(input_number(index), reshape(store(value, input_tensor(index)), stored(index)->shape()));
}

Value* Call::activated(Value* x) const { return activate(*this, activation(), x); }

Value* Call::floats(const Ints& shape, const std::vector<double>& values) const {
  return graph().add_constant(tensor_from_doubles(DType::float32, shape, values));
}

Value* activate(const Emitter& e, Activation activation, Value* x) {
  const auto clamp = [&](double low, double high) {
    if (is_float(x->dtype())) return e.unary(UnaryKind::clamp, x, low, high);
    return e.binary(BinaryKind::min, e.binary(BinaryKind::max, x, e.like(x, low)), e.like(x, high));
  };
  switch (activation) {
    case Activation::relu: return e.unary(UnaryKind::relu, x);
    case Activation::relu_n1_to_1: return clamp(-1, 1);
    case Activation::relu6: return clamp(0, 6);
    case Activation::tanh: return e.unary(UnaryKind::tanh, x);
    case Activation::none: break;
  }
  return x;
}

Value* floor_quotient(const Emitter& e, Value* a, Value* b) {
  // In this form inference can follow sizes through it.
  Value* dividend = e.cast(a, DType::int64);
  Value* divisor = e.cast(b, DType::int64);
  return e.div(e.sub(dividend, e.binary(BinaryKind::mod, dividend, divisor)), divisor);
}

Value* reorder(const Emitter& e, Value* x, const Ints& order) {
  Ints moved = order;
  std::erase_if(moved, [&](int64_t axis) { return x->shape()[axis] == 1; });
  return std::ranges::is_sorted(moved) ? e.reshape(x, permuted(x->shape(), order)) : e.transpose(x, order);
}

}  // namespace offramp::tflite

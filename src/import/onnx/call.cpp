#include "import/onnx/call.h"

#include <algorithm>

#include "base/text.h"

namespace offramp::onnx {

using AttributeType = AttributeProto::Type;

Value* Call::input(size_t index) const {
  require(optional_input(index) != nullptr, "input {} is missing", index);
  return inputs_[index];
}

Value* Call::input(size_t index, int64_t least, int64_t most) const {
  return require_rank_within(input(index), index, least, most);
}

const Values& Call::all_inputs() const {
  for (size_t i = 0; i < std::max<size_t>(inputs_.size(), 1); ++i) input(i);
  return inputs_;
}

void Call::require_one_type(size_t count) const {
  for (size_t i = 1; i < std::min(count, inputs_.size()); ++i) {
    if (!inputs_[i]) continue;
    require(inputs_[i]->dtype() == input(0)->dtype(), "input {} is {}; expected {}, as input 0 is", i,
            to_string(inputs_[i]->dtype()), to_string(input(0)->dtype()));
  }
}

Call Call::with_wide_inputs() const {
  Call wide = *this;
  for (Value*& x : wide.inputs_) {
    if (x && x->dtype() != DType::boolean) x = widen(x);
  }
  return wide;
}

Call Call::with_inputs(Values inputs) const {
  Call changed = *this;
  changed.inputs_ = std::move(inputs);
  return changed;
}

Call Call::with_opset(int64_t opset) const {
  Call changed = *this;
  changed.opset_ = opset;
  return changed;
}

Call Call::with_attributes(const Attributes& attributes) const {
  Call changed = *this;
  changed.attributes_ = &attributes;
  return changed;
}

const AttributeProto& Call::attribute(std::string_view name, AttributeType type, std::string_view expected) const {
  require(has(name), "the attribute {} is missing", name);
  const AttributeProto& found = *attributes_->at(name);
  require(found.type == type || found.type == AttributeType::undefined, "the attribute {} is not {}", name, expected);
  return found;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : attribute(name, AttributeType::integer, "an integer").integer;
}

bool Call::flag(std::string_view name, bool fallback) const {
  // Runtimes disagree on what any other value means.
  const int64_t value = integer(name, fallback);
  require(value == 0 || value == 1, "its {} is {}; expected 0 or 1", name, value);
  return value == 1;
}

float Call::real(std::string_view name, std::optional<float> fallback) const {
  return fallback && !has(name) ? *fallback : attribute(name, AttributeType::real, "a float").real;
}

std::string_view Call::text(std::string_view name, std::optional<std::string_view> fallback) const {
  return fallback && !has(name) ? *fallback : attribute(name, AttributeType::text, "a string").text;
}

Ints Call::integers(std::string_view name) const {
  return has(name) ? attribute(name, AttributeType::integers, "a list of integers").integers : Ints{};
}

std::vector<float> Call::reals(std::string_view name) const {
  return has(name) ? attribute(name, AttributeType::reals, "a list of floats").reals : std::vector<float>{};
}

Names Call::texts(std::string_view name) const {
  return has(name) ? attribute(name, AttributeType::texts, "a list of strings").texts : Names{};
}

Tensor Call::tensor(std::string_view name) const {
  require(has(name) && attributes_->at(name)->tensor, "the attribute {} is not a tensor", name);
  return tensors_.load(*attributes_->at(name)->tensor);
}

DType Call::dtype(std::string_view name, std::optional<DType> fallback) const {
  return fallback && !has(name) ? *fallback : to_dtype(integer(name));
}

int64_t Call::axis(int64_t rank, std::optional<int64_t> fallback) const {
  return resolve_axis(integer("axis", fallback), rank);
}

size_t Call::position_among(std::string_view name, std::initializer_list<std::string_view> names) const {
  const std::string_view value = text(name, "");
  if (value.empty()) return 0;
  const auto* found = std::ranges::find(names, value);
  if (found == names.end()) {
    fail(ErrorCode::invalid_model, "its {} is {}; expected one of {}", name, quote_if_needed(value),
         join({names.begin(), names.end()}));
  }
  return found - names.begin();
}

Value* Call::list(std::string_view name, size_t index) const {
  Value* values = optional_list(name, index);
  require(values != nullptr, "it has no {}", name);
  return values;
}

Value* Call::optional_list(std::string_view name, size_t index) const {
  if (has(name)) return ints(integers(name));
  return optional_input(index) ? as_list(input(index)) : nullptr;
}

}  // namespace offramp::onnx

#include "export/builder.h"

#include "base/elements.h"
#include "base/error.h"

namespace offramp::exporter {

std::string UniqueNames::claim(const std::string& wanted) {
  std::string name = wanted;
  for (int number = 1; !claimed_.insert(name).second; ++number) name = fmt::format("{}_{}", wanted, number);
  return name;
}

std::string Draft::add_constant(const std::string& wanted_name, Tensor tensor) {
  model.initializers.push_back({values.claim(wanted_name), std::move(tensor)});
  return model.initializers.back().name;
}

Names Draft::add_node(const std::string& name, std::string_view type, Names inputs, Attributes attributes,
                      size_t outputs) {
  while (inputs.back().empty()) inputs.pop_back();
  Names results(outputs);
  for (size_t i = 0; i < outputs; ++i) results[i] = values.claim(fmt::format("{}_output_{}", name, i));
  model.nodes.push_back({std::string(type), std::move(inputs), results, std::move(attributes), name});
  return results;
}

std::string Builder::main(std::string_view type, Names inputs, Attributes attributes) const {
  return main(type, std::move(inputs), std::move(attributes), 1).front();
}

Names Builder::main(std::string_view type, Names inputs, Attributes attributes, size_t outputs) const {
  return draft_.add_node(name_, type, std::move(inputs), std::move(attributes), outputs);
}

std::string Builder::node(std::string_view type, Names inputs, Attributes attributes) const {
  const std::string name = draft_.nodes.claim(fmt::format("{}/{}", name_, type));
  return draft_.add_node(name, type, std::move(inputs), std::move(attributes)).front();
}

std::string Builder::constant(Tensor tensor) const {
  return draft_.add_constant(name_ + "/constant", std::move(tensor));
}

std::string Builder::ints(const Ints& values) const {
  return constant(tensor_from_ints(DType::int64, {std::ssize(values)}, values));
}

std::string Builder::floats(const std::vector<double>& values) const {
  return constant(tensor_from_doubles(DType::float32, {std::ssize(values)}, values));
}

std::string Builder::filled(DType dtype, const Ints& shape, double value) const {
  return constant(tensor_from_doubles(dtype, shape, std::vector(element_count(shape), value)));
}

std::string Builder::transpose(const std::string& x, const Ints& order) const {
  return node("Transpose", {x}, {{"perm", order}});
}

std::string Builder::input_as(size_t index, const Ints& shape) const {
  if (!has(index) || shape == this->shape(index)) return input(index);
  return constant_of(index) ? constant(constant_of(index).reshaped(shape)) : reshape(input(index), shape);
}

std::string Builder::input_as(size_t index, DType dtype) const {
  if (!has(index) || dtype == this->dtype(index)) return input(index);
  if (!constant_of(index)) return cast(input(index), dtype);
  return constant(tensor_from_ints(dtype, shape(index), to_ints(constant_of(index))));
}

}  // namespace offramp::exporter

#include "program/program.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace offramp {

void Program::expect_open() const { require(!assembled_, "the program is assembled, and cannot be changed"); }

void Program::expect_tensor(TensorId tensor) const {
  require(tensor >= 0 && tensor < tensors_.size(), "there is no tensor {}", tensor);
}

TensorId Program::add_tensor(ProgramTensor tensor) {
  expect_open();
  require(!tensor.constant || tensor.type == constant_operand(tensor.constant).type,
          "the constant {} does not have its type", quote_if_needed(tensor.name));
  require(tensor_names_.try_emplace(tensor.name, tensors_.size()).second, "two tensors are named {}",
          quote_if_needed(tensor.name));
  claim_.grow(2 * (sizeof(tensor) + tensor.name.size()) + tensor.type.shape.size() * sizeof(Dim));
  const auto id = static_cast<TensorId>(tensors_.size());
  if (tensor.constant) constants_.push_back(id);
  tensors_.push_back(std::move(tensor));
  return id;
}

void Program::add_input(TensorId tensor) {
  expect_open();
  expect_tensor(tensor);
  inputs_.push_back(tensor);
}

void Program::add_step(Step step) {
  expect_open();
  for (const TensorId tensor : step.inputs) {
    if (tensor != kAbsent) expect_tensor(tensor);
  }
  for (const TensorId tensor : step.outputs) expect_tensor(tensor);
  require(step_names_.try_emplace(step.name, steps_.size()).second, "two steps are named {}",
          quote_if_needed(step.name));
  claim_.grow(2 * (sizeof(step) + step.name.size()) + step.inputs.size() * sizeof(TensorId) + heap_bytes(step.sources));
  steps_.push_back(std::move(step));
}

void Program::add_output(ProgramOutput output) {
  expect_open();
  expect_tensor(output.tensor);
  require(output_names_.insert(output.name).second, "two outputs are named {}", quote_if_needed(output.name));
  outputs_.push_back(std::move(output));
}

void Program::assemble() {
  expect_open();
  thaw(*this);  // which checks all that is promised
  assembled_ = true;
}

const ProgramTensor* Program::find_tensor(std::string_view name) const {
  const auto found = tensor_names_.find(name);
  return found == tensor_names_.end() ? nullptr : &tensors_[found->second];
}

const Step* Program::find_step(std::string_view name) const {
  const auto found = step_names_.find(name);
  return found == step_names_.end() ? nullptr : &steps_[found->second];
}

bool any_step(const Program& program, bool (*holds)(const Program&, const Step&)) {
  const auto in_body = [&](const auto& body) { return any_step(*body, holds); };
  return std::ranges::any_of(program.steps(), [&](const Step& step) {
    return holds(program, step) || std::ranges::any_of(step.bodies, in_body);
  });
}

std::optional<std::vector<Ints>> fixed_shapes(const Program& program) {
  std::vector<Ints> shapes;
  for (const TensorId input : program.inputs()) {
    const std::optional<Ints> shape = to_static(program.tensors()[input].type.shape);
    if (!shape) return std::nullopt;
    shapes.push_back(*shape);
  }
  return shapes;
}

std::string describe_step(const Step& step) {
  return fmt::format("{} ({})", describe_node(step.sources, step.name), op_name(step.op));
}

void blame_step(const Step& step, const Error& error) {
  const ErrorCode code = error.code() == ErrorCode::invalid_model ? ErrorCode::invalid_input : error.code();
  fail(code, "{} cannot run on these inputs: {}", describe_step(step), error.what());
}

std::string body_prefix(const Step& step, size_t body) {
  return step.name + (step.bodies.size() == 1 ? "/body/" : body == 0 ? "/then/" : "/else/");
}

}  // namespace offramp

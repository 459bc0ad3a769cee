#include "import/tflite/scope.h"

#include <algorithm>

#include "base/text.h"
#include "import/tflite/constants.h"
#include "import/tflite/lowerings.h"

namespace offramp::tflite {
namespace {

/// Converters join the names of all the nodes that they fuse into one, with semicolons.
std::string short_name(std::string_view name) {
  constexpr size_t kLongest = 200;
  name = name.substr(0, kLongest);
  return std::string(name.substr(0, name.find(';')));
}

/// Ops have no names, so one is called after its first output.
std::string source_name(const Subgraph& subgraph, const OperatorDef& op, int64_t position) {
  std::string name;
  if (!op.outputs.empty() && op.outputs.front() != kAbsent) {
    name = short_name(subgraph.tensors.at(op.outputs.front(), "tensor").bytes(field::tensor::name));
  }
  return name.empty() ? fmt::format("{}_{}", op.name, position) : name;
}

}  // namespace

void Import::refuse(const Subgraph& subgraph, int64_t position, const std::string& reason) {
  if (!refused_ops.emplace(subgraph.index, position).second) return;
  const OperatorDef op = file.op(subgraph, position);
  refusals.add_node(op.name, source_name(subgraph, op, position), reason);
}

Values Scope::lower(const Values& arguments) {
  require(arguments.size() == subgraph_.inputs.size(), "subgraph {} is given {} inputs; expected {}", subgraph_.index,
          arguments.size(), subgraph_.inputs.size());
  import_.count.add(1);
  import_.count.add_arguments(arguments.size() + subgraph_.outputs.size() + state_.size());
  for (size_t i = 0; i < arguments.size(); ++i) values_[subgraph_.inputs[i]] = arguments[i];
  for (int64_t position = 0; position < subgraph_.operators.size(); ++position) lower_op(position);
  Values results;
  results.reserve(subgraph_.outputs.size());
  for (const int64_t output : subgraph_.outputs) results.push_back(value(output));
  return results;
}

Value** Scope::variable(int64_t tensor) const {
  if (!subgraph_.is_variable(tensor)) return nullptr;
  const auto& numbers = import_.survey.variable_numbers;
  const auto found = numbers.find(variable_name(subgraph_, tensor));
  return found == numbers.end() ? nullptr : &state_[found->second];
}

Value* Scope::value(int64_t tensor) {
  if (const auto found = values_.find(tensor); found != values_.end()) {
    if (!found->second) throw Skipped();
    return found->second;
  }
  if (Value** held = variable(tensor); held && *held) return *held;
  const TensorDef definition = subgraph_.tensor(tensor);
  Tensor constant = load_constant(import_.file, definition);
  if (!constant) {
    fail(ErrorCode::invalid_model, "tensor {} ({}) is read, but it is no input or constant, and no earlier op gives it",
         tensor, quote_if_needed(short_name(definition.name)));
  }
  return values_[tensor] = graph_.add_constant(std::move(constant), short_name(definition.name));
}

void Scope::assign(int64_t tensor, Value* value) {
  Value** held = value && !values_.contains(tensor) ? variable(tensor) : nullptr;
  (held ? *held : values_[tensor]) = value;
}

const OperatorDef* Scope::producer(int64_t tensor) const {
  const auto found = producers_.find(tensor);
  return found == producers_.end() ? nullptr : found->second;
}

int64_t Scope::nodes_from(size_t first) const {
  int64_t count = 0;
  for (const Node* node : std::span(graph_.nodes()).subspan(first)) {
    ++count;
    for (const Graph& body : node->bodies) count += std::ssize(body.nodes());
  }
  return count;
}

void Scope::lower_op(int64_t position) {
  const OperatorDef& op = ops_.emplace_back(import_.file.op(subgraph_, position));
  const int64_t counted_before = import_.count.total();
  const size_t first_node = graph_.nodes().size();
  import_.count.add_op(op);
  const Values results = results_of(op, position);
  // Some ops become hundreds of nodes. Those of subgraphs have been counted already.
  import_.count.add(std::max<int64_t>(counted_before + nodes_from(first_node) - import_.count.total(), 0));
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    if (op.outputs[i] == kAbsent) continue;
    assign(op.outputs[i], results[i]);
    producers_[op.outputs[i]] = &op;
  }
}

Values Scope::results_of(const OperatorDef& op, int64_t position) {
  const std::string name = source_name(subgraph_, op, position);
  std::string source = name;
  while (!sources_.try_emplace(source, 0).second) source = fmt::format("{}.{}", name, ++sources_[name]);

  try {
    const Lowering* lowering = find_lowering(op);
    if (!lowering) throw Skipped();
    require(op.inputs.size() <= lowering->most_inputs, "it has {} inputs; expected at most {}", op.inputs.size(),
            lowering->most_inputs);
    const Call call(*this, op, op.options(lowering->options), source);
    call.set_origin();
    Values results = lowering->lower(call);
    require(results.size() >= op.outputs.size(), "it has {} outputs; expected {}", op.outputs.size(), results.size());
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      if (op.outputs[i] != kAbsent) results[i] = call.store(results[i], call.output_tensor(i));
    }
    return results;
  } catch (const Skipped&) {  // NOLINT(bugprone-empty-catch): the refusals say why
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) {
      // While importing, what an op is fed comes from the model.
      const ErrorCode code = error.code() == ErrorCode::invalid_input ? ErrorCode::invalid_model : error.code();
      fail(code, "node {} ({}): {}", quote_if_needed(source), quote_if_needed(op.name), error.what());
    }
    import_.refuse(subgraph_, position, error.what());
  }
  return Values(op.outputs.size());
}

}  // namespace offramp::tflite

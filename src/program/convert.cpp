#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "graph/control.h"
#include "program/program.h"

namespace offramp {

Program freeze(const Graph& graph) {
  Program program;
  std::unordered_map<const Value*, TensorId> ids{{nullptr, kAbsent}};
  const auto id_of = [&](const Value* value) {
    if (!ids.contains(value)) ids[value] = program.add_tensor({value->name, value->type, value->constant});
    return ids[value];
  };
  for (const Value* input : graph.inputs()) program.add_input(id_of(input));
  for (const Node* node : graph.nodes()) {
    Step step{node->output()->name, node->op, {}, {}, node->sources};
    for (const Value* input : node->inputs) step.inputs.push_back(id_of(input));
    for (const Value* output : node->outputs) step.outputs.push_back(id_of(output));
    for (const Graph& body : node->bodies) step.bodies.push_back(std::make_shared<Program>(freeze(body)));
    program.add_step(std::move(step));
  }
  for (const GraphOutput& output : graph.outputs()) {
    program.add_output({output.name, id_of(output.value), output.axis_names});
  }
  program.assemble();
  return program;
}

Graph thaw(const Program& program) {
  Graph graph;
  const std::vector<ProgramTensor>& tensors = program.tensors();
  Values values(tensors.size());
  const auto define = [&](TensorId id, Value* value) {
    const ProgramTensor& tensor = tensors[id];
    require(!values[id], "{} is defined twice", quote_if_needed(tensor.name));
    if (value->dtype() != tensor.type.dtype || !std::ranges::equal(value->shape(), tensor.type.shape, may_equal)) {
      fail(ErrorCode::invalid_model, "{} is marked {}; its step gives {}", quote_if_needed(tensor.name),
           to_string(tensor.type), to_string(value->type));
    }
    values[id] = value;
  };
  const auto use = [&](TensorId id) -> Value* {
    if (id == kAbsent) return nullptr;
    if (!values[id])
      fail(ErrorCode::invalid_model, "{} is used before it is defined", quote_if_needed(tensors[id].name));
    return values[id];
  };

  for (const TensorId id : program.inputs()) define(id, graph.add_input(tensors[id].name, tensors[id].type));
  for (const TensorId id : program.constants()) define(id, graph.add_constant(tensors[id].constant, tensors[id].name));
  for (const Step& step : program.steps()) {
    Values inputs(step.inputs.size());
    std::vector<std::string> names(step.outputs.size());
    std::ranges::transform(step.inputs, inputs.begin(), use);
    std::ranges::transform(step.outputs, names.begin(), [&](TensorId id) { return tensors[id].name; });
    graph.set_origin(step.sources, step.name);
    std::vector<Graph> bodies;
    bodies.reserve(step.bodies.size());
    for (const auto& body : step.bodies) bodies.push_back(thaw(*body));
    const Values& outputs = append_with_bodies(graph, step.op, std::move(inputs), std::move(bodies), names).outputs;
    require(outputs.size() == names.size(), "the step {} has {} outputs; its op gives {}", quote_if_needed(step.name),
            names.size(), outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) define(step.outputs[i], outputs[i]);
  }
  for (const ProgramOutput& output : program.outputs()) {
    graph.add_output({output.name, use(output.tensor), output.axis_names});
  }
  for (size_t id = 0; id < tensors.size(); ++id) {
    if (!values[id]) fail(ErrorCode::invalid_model, "{} is never defined", quote_if_needed(tensors[id].name));
  }
  return graph;
}

Program with_constants(const Program& program, const std::function<Tensor(const Tensor&)>& replace) {
  Program result;
  for (const ProgramTensor& tensor : program.tensors()) {
    result.add_tensor({tensor.name, tensor.type, tensor.constant ? replace(tensor.constant) : Tensor()});
  }
  for (const TensorId input : program.inputs()) result.add_input(input);
  for (Step step : program.steps()) {
    for (auto& body : step.bodies) body = std::make_shared<const Program>(with_constants(*body, replace));
    result.add_step(std::move(step));
  }
  for (const ProgramOutput& output : program.outputs()) result.add_output(output);
  result.assemble();
  return result;
}

std::string to_text(const Program& program, const TextOptions& options) { return to_text(thaw(program), options); }

}  // namespace offramp

#include "offload/specialise.h"

#include <algorithm>

#include "base/error.h"
#include "base/watch.h"
#include "graph/build.h"
#include "graph/control.h"
#include "offload/reason.h"
#include "passes/optimise.h"
#include "passes/passes.h"

namespace offramp::offload {
namespace {

Graph with_inputs(const Program& program, const std::vector<Operand>& known);
Values add_steps(Graph& graph, const Program& program, const Values& arguments);

/// What is known of the inputs of a step's bodies.
std::vector<Operand> arguments_of(const Step& step, const Values& inputs) {
  const auto* loop = std::get_if<ops::Loop>(&step.op);
  const ops::BodyTypes& declared = loop ? loop->types : std::get<ops::If>(step.op).types;
  const size_t first = inputs.size() - declared.arguments.size();
  std::vector<Operand> known;
  if (loop) known.push_back({{DType::int64, {}}});
  for (size_t i = 0; i < declared.arguments.size(); ++i) {
    const Value& argument = *inputs[first + i];
    const bool carried = loop && i < loop->carried;
    const bool steady = to_static(argument.shape()) && (!carried || declared.results[i] == declared.arguments[i]);
    known.push_back({steady ? argument.type : declared.arguments[i], carried ? Tensor() : argument.constant});
  }
  return known;
}

/// A branch that takes and gives what `other` does, and fails whenever it is run.
Graph failing_branch(const Graph& other, const std::string& problem) {
  Graph graph;
  for (const Value* input : other.inputs()) graph.add_input(input->name, input->type);
  for (const GraphOutput& output : other.outputs()) {
    Value* zero = build::scalar(graph, output.value->dtype(), 0);
    Value* checked = graph.add(ops::Check{problem}, {zero, build::scalar(graph, DType::boolean, 0)});
    const Ints shape = to_static(output.value->shape()).value_or(Ints(output.value->rank(), 1));
    graph.add_output({output.name, graph.add(ops::Expand{}, {checked, build::ints(graph, shape)}), {}});
  }
  return graph;
}

std::vector<Graph> bodies_for(const Step& step, const Values& inputs) {
  const std::vector<Operand> known = arguments_of(step, inputs);
  std::vector<Graph> bodies(step.bodies.size());
  std::optional<std::pair<size_t, std::string>> misfit;
  for (size_t i = 0; i < bodies.size(); ++i) {
    try {
      bodies[i] = with_inputs(*step.bodies[i], known);
    } catch (const Error& error) {
      // Models often have a branch for each of two sizes.
      if (misfit || bodies.size() == 1) throw;
      misfit = {i, as_reason(error)};
    }
  }
  if (misfit) bodies[misfit->first] = failing_branch(bodies[1 - misfit->first], misfit->second);
  return bodies;
}

Values add_control_flow(Graph& graph, const Step& step, const Values& inputs) {
  if (const std::optional<Ints> condition = inputs[0]->ints(); condition && std::holds_alternative<ops::If>(step.op)) {
    const Program& taken = *step.bodies[condition->front() != 0 ? 0 : 1];
    return add_steps(graph, taken, {inputs.begin() + ops::If::arguments_from, inputs.end()});
  }
  try {
    return append_with_bodies(graph, step.op, inputs, bodies_for(step, inputs)).outputs;
  } catch (const Error&) {
    // Shapes that do not fit a body are an error only if it is run.
    std::vector<Graph> bodies(step.bodies.size());
    for (size_t i = 0; i < bodies.size(); ++i) bodies[i] = thaw(*step.bodies[i]);
    return append_with_bodies(graph, step.op, inputs, std::move(bodies)).outputs;
  }
}

Values add_steps(Graph& graph, const Program& program, const Values& arguments) {
  const std::vector<ProgramTensor>& tensors = program.tensors();
  Values values(tensors.size());
  for (size_t i = 0; i < arguments.size(); ++i) values[program.inputs()[i]] = arguments[i];
  for (const TensorId id : program.constants()) values[id] = graph.add_constant(tensors[id].constant, tensors[id].name);
  for (const Step& step : program.steps()) {
    stop_if_asked();
    Values inputs(step.inputs.size());
    std::ranges::transform(step.inputs, inputs.begin(),
                           [&](TensorId id) { return id == kAbsent ? nullptr : values[id]; });
    graph.set_origin(step.sources, step.name);
    try {
      const Values outputs =
          step.bodies.empty() ? graph.add_many(step.op, inputs) : add_control_flow(graph, step, inputs);
      for (size_t i = 0; i < outputs.size(); ++i) values[step.outputs[i]] = outputs[i];
    } catch (const Error& error) {
      blame_step(step, error);
    }
  }
  Values results(program.outputs().size());
  std::ranges::transform(program.outputs(), results.begin(), [&](const auto& output) { return values[output.tensor]; });
  return results;
}

Graph with_inputs(const Program& program, const std::vector<Operand>& known) {
  Graph graph(passes::fold_within_ration);
  Values inputs(known.size());
  for (size_t i = 0; i < known.size(); ++i) {
    inputs[i] = graph.add_input(program.tensors()[program.inputs()[i]].name, known[i].type);
  }
  for (size_t i = 0; i < known.size(); ++i) {
    if (known[i].constant) inputs[i] = graph.add_constant(known[i].constant);
  }
  const Values results = add_steps(graph, program, inputs);
  for (size_t i = 0; i < results.size(); ++i) graph.add_output({program.outputs()[i].name, results[i], {}});
  passes::remove_identities(graph);
  return graph;
}

}  // namespace

Graph with_shapes(const Program& program, const std::vector<Dims>& shapes) {
  std::vector<Operand> known(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i)
    known[i].type = {program.tensors()[program.inputs()[i]].type.dtype, shapes[i]};
  return with_inputs(program, known);
}

Program specialise(const Program& program, const std::vector<Ints>& shapes) {
  std::vector<Dims> sizes(shapes.size());
  std::ranges::transform(shapes, sizes.begin(), to_dims);
  return freeze(with_shapes(program, sizes));
}

}  // namespace offramp::offload

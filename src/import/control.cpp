#include "import/control.h"

#include <algorithm>
#include <limits>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "graph/control.h"
#include "import/emitter.h"
#include "import/names.h"

namespace offramp {
namespace {

Value* scalar_of(const Emitter& emitter, Value* x, DType dtype, std::string_view role) {
  require(x->dtype() == dtype && may_equal(product(x->shape()), 1), "its {} is {}; expected one {}", role,
          to_string(x->type), to_string(dtype));
  return emitter.as_scalar(x);
}

/// A body in the making. Its inputs come first, and then `build` adds the rest.
class Body {
 public:
  explicit Body(const Graph& outer) : graph_(outer.new_body()) {}

  /// Equal sizes get one symbol, and an unknown size gets one of its own.
  void add_input(const std::string& name, Type type) { arguments_.push_back(new_input(name, std::move(type))); }

  /// Returns the values that the node has to pass: those that are not constants, each once.
  Values add_fixed(const Values& values) {
    Values passed;
    std::unordered_map<const Value*, Value*> inputs;
    for (Value* value : values) {
      if (value->constant || inputs.contains(value)) continue;
      passed.push_back(value);
      inputs[value] = new_input(value->name, value->type);
    }
    for (Value* value : values) {
      arguments_.push_back(value->constant ? graph_.add_constant(value->constant, value->name) : inputs[value]);
    }
    return passed;
  }

  Graph build(const BodyBuilder& builder) {
    for (Value* result : builder(graph_, arguments_)) {
      graph_.add_output({fmt::format("result{}", graph_.outputs().size()), result, {}});
    }
    return std::move(graph_);
  }

 private:
  Value* new_input(const std::string& name, Type type) {
    for (Dim& size : type.shape) {
      if (size.is_static()) continue;
      const size_t next = symbols_.size();
      const std::string key = size.is_unknown() ? std::to_string(next) : to_string(size);
      size = Dim::symbol(fmt::format("s{}", symbols_.try_emplace(key, next).first->second));
    }
    std::string unique = shortened(name);
    while (!names_.insert(unique).second) unique += fmt::format("#{}", names_.size());
    return graph_.add_input(unique, std::move(type));
  }

  Graph graph_;
  Values arguments_;
  /// The number of the symbol for each outer size, by that size's text.
  std::unordered_map<std::string, size_t> symbols_;
  std::set<std::string> names_;
};

/// Makes unknown each size of the carried `types` that `body` changes, and says whether there was one.
bool loosen(std::vector<Type>& types, const Graph& body) {
  bool changed = false;
  for (size_t i = 0; i < types.size(); ++i) {
    const Dims& before = body.inputs()[1 + i]->shape();
    const Dims& after = body.outputs()[1 + i].value->shape();
    for (size_t axis = 0; axis < std::min(before.size(), after.size()); ++axis) {
      if (before[axis] == after[axis] || types[i].shape[axis].is_unknown()) continue;
      types[i].shape[axis] = Dim::unknown();
      changed = true;
    }
  }
  return changed;
}

}  // namespace

Values emit_if(Graph& graph, Value* condition, const Values& arguments, const BodyBuilder& then_body,
               const BodyBuilder& else_body) {
  const Emitter emitter(graph);
  condition = scalar_of(emitter, condition, DType::boolean, "condition");
  if (const std::optional<Ints> known = condition->ints()) {
    return (known->front() != 0 ? then_body : else_body)(graph, arguments);
  }
  Values inputs;
  std::vector<Graph> bodies;
  std::string problem;
  const BodyBuilder* valid = nullptr;
  for (const BodyBuilder* builder : {&then_body, &else_body}) {
    Body body(graph);
    inputs = body.add_fixed(arguments);
    try {
      bodies.push_back(body.build(*builder));
      valid = builder;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_model || !problem.empty()) throw;
      problem = fmt::format("they lead to a branch that is not valid: {}", shortened(error.what()));
    }
  }
  if (!problem.empty()) {
    Value* taken = valid == &then_body ? condition : emitter.unary(UnaryKind::bit_not, condition);
    Values results = (*valid)(graph, arguments);
    for (Value*& result : results) result = emit_check(graph, result, taken, problem);
    return results;
  }
  if (bodies[0].outputs().empty() && bodies[1].outputs().empty()) return {};
  inputs.insert(inputs.begin(), condition);
  return append_with_bodies(graph, ops::If{}, std::move(inputs), std::move(bodies)).outputs;
}

Values emit_loop(Graph& graph, const LoopArguments& arguments, const BodyBuilder& builder) {
  const Emitter emitter(graph);
  Values inputs{arguments.most ? scalar_of(emitter, arguments.most, DType::int64, "count")
                               : emitter.dim(std::numeric_limits<int64_t>::max()),
                arguments.start ? scalar_of(emitter, arguments.start, DType::boolean, "condition")
                                : emitter.scalar(DType::boolean, 1)};
  inputs.insert(inputs.end(), arguments.carried.begin(), arguments.carried.end());
  std::vector<Type> types(arguments.carried.size());
  std::ranges::transform(arguments.carried, types.begin(), &Value::type);

  const auto checked_builder = [&](Graph& inner, const Values& values) {
    Values results = builder(inner, values);
    require(results.size() > types.size(), "its body gives {} results; expected at least {}", results.size(),
            types.size() + 1);
    results.front() = scalar_of(Emitter(inner), results.front(), DType::boolean, "body's condition");
    return results;
  };
  // The body is built for the first iteration's sizes, and then again without those that it turns out to change.
  while (true) {
    Body body(graph);
    body.add_input("index", {DType::int64, {}});
    for (size_t i = 0; i < types.size(); ++i) body.add_input(arguments.carried[i]->name, types[i]);
    const Values fixed = body.add_fixed(arguments.fixed);
    std::vector<Graph> bodies;
    bodies.push_back(body.build(checked_builder));
    if (loosen(types, bodies.front())) continue;
    if (bodies.front().outputs().size() == 1) return {};
    inputs.insert(inputs.end(), fixed.begin(), fixed.end());
    return append_with_bodies(graph, ops::Loop{std::ssize(types)}, std::move(inputs), std::move(bodies)).outputs;
  }
}

Value* emit_check(Graph& graph, Value* x, Value* condition, const std::string& problem) {
  if (condition->ints() == Ints{1}) return x;
  return graph.add(ops::Check{problem}, {x, Emitter(graph).as_scalar(condition)});
}

}  // namespace offramp

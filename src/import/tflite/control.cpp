#include <algorithm>

#include "import/control.h"
#include "import/tflite/lowerings.h"

// Ops that call subgraphs, and resource variables. A variable's handle is a constant: its number in the survey.

namespace offramp::tflite {
namespace {

/// A body sees only its arguments, so the variables go in and out with them, if any of its subgraphs uses one.
class Callees {
 public:
  Callees(const Call& call, const Ints& subgraphs) : call_(call) {
    const std::set<int64_t>& stateful = call.scope().import().survey.stateful;
    if (std::ranges::none_of(subgraphs, [&](int64_t subgraph) { return stateful.contains(subgraph); })) return;
    const State& state = call.scope().state();
    for (size_t i = 0; i < state.size(); ++i) {
      if (state[i]) variables_.push_back(static_cast<int64_t>(i));
    }
  }

  Values with_state(const Values& arguments) const {
    return joined(arguments, permuted(call_.scope().state(), variables_));
  }

  /// Both the arguments and the results end with the variables.
  Values lower(int64_t subgraph, Graph& graph, const Values& arguments) const {
    State state(call_.scope().state().size());
    const Values results = Scope(call_.scope().import(), subgraph, graph, state).lower(take_state(arguments, state));
    call_.set_origin(graph);
    return joined(results, permuted(state, variables_));
  }

  Values finish(const Values& results) const { return take_state(results, call_.scope().state()); }

 private:
  Values take_state(const Values& values, State& state) const {
    const int64_t others = std::ssize(values) - std::ssize(variables_);
    for (size_t i = 0; i < variables_.size(); ++i) state[variables_[i]] = values[others + i];
    return part_of(values, 0, others);
  }

  const Call& call_;
  Ints variables_;
};

Values composite(const Call& call) {
  const int64_t subgraph = call.options().integer("decomposition_subgraph");
  const Callees callees(call, {subgraph});
  return callees.finish(callees.lower(subgraph, call.graph(), callees.with_state(call.stored_from(0))));
}

Values if_else(const Call& call) {
  const Ints branches{call.options().integer("then_subgraph"), call.options().integer("else_subgraph")};
  const Callees callees(call, branches);
  const auto branch = [&](size_t index) -> BodyBuilder {
    return
        [&, index](Graph& graph, const Values& arguments) { return callees.lower(branches[index], graph, arguments); };
  };
  return callees.finish(
      emit_if(call.graph(), call.stored(0), callees.with_state(call.stored_from(1)), branch(0), branch(1)));
}

/// Runs one of `branches`, of which the first has the number `first`. The values start with the number that is asked
/// for.
Values choose_branch(const Call& call, const Callees& callees, std::span<const int64_t> branches, size_t first,
                     Graph& graph, const Values& values) {
  if (branches.size() == 1) return callees.lower(branches.front(), graph, part_of(values, 1));
  const size_t half = branches.size() / 2;
  const auto among = [&](size_t skipped, size_t count) -> BodyBuilder {
    return [&, skipped, count](Graph& body, const Values& arguments) {
      return choose_branch(call, callees, branches.subspan(skipped, count), first + skipped, body, arguments);
    };
  };
  call.set_origin(graph);
  const Emitter e(graph);
  Value* is_early = e.less(values[0], e.like(values[0], static_cast<double>(first + half)));
  return emit_if(graph, is_early, values, among(0, half), among(half, branches.size() - half));
}

/// An index that is out of range takes the last branch.
Values case_of(const Call& call) {
  const Ints branches = call.options().integers("branch_subgraphs");
  require(!branches.empty(), "it has no branches");
  const Callees callees(call, branches);
  Value* index = call.widen(call.stored(0));
  Value* is_negative = call.less(index, call.like(index, 0));
  index = call.select(is_negative, call.like(index, static_cast<double>(branches.size())), index);
  return callees.finish(choose_branch(call, callees, branches, 0, call.graph(),
                                      callees.with_state(joined({index}, call.stored_from(1)))));
}

Values while_loop(const Call& call) {
  const int64_t test = call.options().integer("cond_subgraph");
  const Subgraph body = call.scope().import().file.subgraph(call.options().integer("body_subgraph"));
  const size_t count = call.input_count();
  require(body.inputs.size() == count && body.outputs.size() == count,
          "its body has {} inputs and {} outputs; expected {} of each", body.inputs.size(), body.outputs.size(), count);
  const Callees callees(call, {test, body.index});
  // Returns whether to go on, and takes in what the test does to the variables.
  const auto run_test = [&](Graph& graph, Values& values) {
    const Values results = callees.lower(test, graph, values);
    require(results.size() + count == values.size() + 1, "its condition does not have one output");
    std::copy(results.begin() + 1, results.end(), values.begin() + static_cast<int64_t>(count));
    return results.front();
  };
  Values values = callees.with_state(call.stored_from(0));
  Value* start = run_test(call.graph(), values);

  // What the body hands on untouched, such as weights, stays as it is: a constant, or of known sizes.
  Ints carried;
  Ints fixed;
  for (size_t i = 0; i < values.size(); ++i) {
    (i < count && body.outputs[i] == body.inputs[i] ? fixed : carried).push_back(static_cast<int64_t>(i));
  }
  const Ints order = inverse_permutation(joined(carried, fixed));
  const auto iteration = [&](Graph& graph, const Values& arguments) {
    Values next = callees.lower(body.index, graph, permuted(part_of(arguments, 1), order));
    Value* go_on = run_test(graph, next);
    return joined({go_on}, permuted(next, carried));
  };
  const Values results =
      emit_loop(call.graph(), {nullptr, start, permuted(values, carried), permuted(values, fixed)}, iteration);
  return callees.finish(permuted(joined(results, permuted(values, fixed)), order));
}

/// Its subgraph has run while the model was loaded.
Values call_once(const Call&) { return {}; }

Values var_handle(const Call& call) {
  const size_t number = call.scope().import().survey.variable_numbers.at(variable_name(call.options()));
  return {call.scalar(DType::int32, static_cast<double>(number))};
}

Value*& variable_of(const Call& call) {
  require(call.input_tensor(0).type.name == "resource", "input 0 is no variable's handle");
  const std::optional<Ints> number = call.stored(0)->ints();
  require_supported(number.has_value(), "which variable it uses is known only when the model runs");
  State& state = call.scope().state();
  require(number->size() == 1 && number->front() >= 0 && number->front() < std::ssize(state),
          "input 0 is no variable's handle");
  require_supported(state[number->front()] != nullptr, "the model does not show its variable's type and shape");
  return state[number->front()];
}

Values read_variable(const Call& call) { return {variable_of(call)}; }

Values assign_variable(const Call& call) {
  Value* value = call.stored(1);
  variable_of(call) = value;
  return {};
}

}  // namespace

Lowerings control_lowerings() {
  return {
      {"ASSIGN_VARIABLE", assign_variable, 2},
      {"CALL_ONCE", call_once, 0, kCallOnceOptions},
      {"IF", if_else, kAnyNumber, kIfOptions},
      {"READ_VARIABLE", read_variable},
      {"STABLEHLO_CASE", case_of, kAnyNumber, kStablehloCaseOptions},
      {"STABLEHLO_COMPOSITE", composite, kAnyNumber, kStablehloCompositeOptions},
      {"VAR_HANDLE", var_handle, 0, kVarHandleOptions},
      {"WHILE", while_loop, kAnyNumber, kWhileOptions},
  };
}

}  // namespace offramp::tflite

#include "import/onnx/squeeze.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "import/control.h"

namespace offramp::onnx {
namespace {

constexpr std::string_view kProblem = "a Squeeze that names no axes cannot remove a dynamic axis of size 1";

bool is_squeeze_check(const Value* x) {
  const auto* check = x->made_by<ops::Check>();
  return check && check->problem == kProblem;
}

/// Whether `x` has a last axis that no run's Squeeze takes away.
bool keeps_last_axis(const Value* x) {
  return x->rank() > 0 && x->shape().back().is_static() && x->shape().back() != 1;
}

/// The inputs that bring `node` its axes, if it gives the same values with or without those of size 1. Otherwise none.
Values shaped_inputs(const Node& node) {
  const Value* y = node.output();
  const bool on_rows = y->rank() > 1 && keeps_last_axis(y);
  const auto* softmax = node.as<ops::Softmax>();
  const auto* norm = node.as<ops::LayerNorm>();
  if ((softmax && softmax->axis == y->rank() - 1) || (norm && norm->axis == y->rank() - 1) ||
      (node.as<ops::MatMul>() && node.input(1)->rank() == 2)) {
    return on_rows && keeps_last_axis(node.input(0)) ? Values{node.input(0)} : Values{};
  }
  if (!node.as<ops::Unary>() && !node.as<ops::Binary>() && !node.as<ops::Compare>() && !node.as<ops::Select>() &&
      !node.as<ops::Cast>() && !node.as<ops::Quantize>() && !node.as<ops::Dequantize>()) {
    return {};
  }
  Values shaped;
  for (Value* x : node.inputs) {
    if (!x || x->rank() == 0 || (x->rank() == 1 && on_rows)) continue;
    if (x->shape() != y->shape()) return {};
    shaped.push_back(x);
  }
  return shaped;
}

}  // namespace

Value* squeeze_fixed_axes(const Emitter& e, Value* x) {
  Dims shape = x->shape();
  std::erase(shape, 1);
  Value* y = e.reshape(x, shape);
  if (to_static(shape)) return y;
  Value* ones = e.reduce(ReduceKind::sum, e.cast(e.equal(e.dims(shape), e.dim(1)), DType::int64), {0});
  return with_squeeze_check(e, y, e.equal(ones, e.dim(0)));
}

Value* before_squeeze_check(Value* x) { return is_squeeze_check(x) ? x->producer->input(0) : x; }

Value* UncheckedOutputs::find(Value* output) {
  // Depth first, on a stack of its own.
  for (Values pending{output}; !known_.contains(output);) {
    const Value* y = pending.back();
    const Values shaped = y->producer ? shaped_inputs(*y->producer) : Values{};
    const auto next = std::ranges::find_if(shaped, [&](const Value* x) { return !known_.contains(x); });
    if (next != shaped.end()) {
      pending.push_back(*next);
      continue;
    }
    known_[y] = is_squeeze_check(y) ? y->producer->input(0) : rebuild(y, shaped);
    pending.pop_back();
  }
  return known_[output];
}

Value* UncheckedOutputs::rebuild(const Value* y, const Values& shaped) {
  if (shaped.empty() || std::ranges::any_of(shaped, [&](const Value* x) { return !known_[x]; })) return nullptr;
  Values inputs = y->producer->inputs;
  for (Value*& x : inputs) x = std::ranges::count(shaped, x) > 0 ? known_[x] : x;
  graph_.set_origin(y->producer->sources, y->stem);
  return graph_.add(y->producer->op, inputs);
}

Value* measured_by(std::string_view op_type, Value* x) {
  if (x && op_type == "Size") return before_squeeze_check(x);
  constexpr std::array kOps{"EyeLike", "RandomNormalLike", "RandomUniformLike", "Shape"};
  return std::ranges::find(kOps, op_type) != kOps.end() ? x : nullptr;
}

Value* squeezes_hold(const Emitter& e, const Values& measured) {
  Value* all = nullptr;
  std::unordered_set<const Node*> seen;
  for (Values pending = measured; !pending.empty();) {
    const Value* x = pending.back();
    pending.pop_back();
    if (!x || !x->producer || !seen.insert(x->producer).second) continue;
    pending.insert(pending.end(), x->producer->inputs.begin(), x->producer->inputs.end());
    if (!is_squeeze_check(x)) continue;
    e.graph().set_origin(x->producer->sources, x->stem);
    all = all ? e.binary(BinaryKind::bit_and, all, x->producer->input(1)) : x->producer->input(1);
  }
  return all;
}

Value* with_squeeze_check(const Emitter& e, Value* x, Value* condition) {
  return condition ? emit_check(e.graph(), x, condition, std::string(kProblem)) : x;
}

}  // namespace offramp::onnx

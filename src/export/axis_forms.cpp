#include "base/error.h"
#include "export/forms.h"

namespace offramp::exporter {
namespace {

/// RMSNormalization comes only in opset 23.
std::string rms_norm(const ops::LayerNorm& op, const Builder& step) {
  const std::string x = step.input(0);
  Ints axes = iota(step.shape(0).size());
  axes.erase(axes.begin(), axes.begin() + op.axis);
  const std::string mean = step.main("ReduceMean", {step.node("Pow", {x, step.scalar(2)}), step.ints(axes)});
  std::string y = step.node("Div", {x, step.node("Sqrt", {step.node("Add", {mean, step.scalar(op.epsilon)})})});
  if (step.has(1)) y = step.node("Mul", {y, step.input(1)});
  return step.has(2) ? step.node("Add", {y, step.input(2)}) : y;
}

}  // namespace

std::string form(const ops::Reduce& op, const Builder& step) {
  if (step.constant_of(1).size() == 0) return step.main("Identity", {step.input(0)});
  return step.main(spelling(op.kind, {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin", "ReduceMax"}),
                   step.inputs(), {{"keepdims", true}});
}

std::string form(const ops::ArgReduce& op, const Builder& step) {
  return step.main(spelling(op.kind, {"ArgMin", "ArgMax"}), step.inputs(),
                   {{"axis", op.axis}, {"keepdims", true}, {"select_last_index", op.last}});
}

std::string form(const ops::CumSum& op, const Builder& step) {
  require_supported(!op.multiply, "opset 21 has no running product");
  return step.main("CumSum", step.inputs(), {{"exclusive", op.exclusive}, {"reverse", op.reverse}});
}

std::string form(const ops::TopK& op, const Builder& step) {
  Ints shape = step.shape(0);
  require_supported(shape.back() == 1, "it ranks rows of {} numbers, and TopK ranks single ones", shape.back());
  shape.pop_back();
  return step.main("TopK", {step.input_as(0, shape), step.input(1)}, {{"axis", -1}, {"largest", op.largest}}, 2).back();
}

std::string form(const ops::DFT& op, const Builder& step) {
  return step.main("DFT", {step.input(0), "", step.filled(DType::int64, {}, -2)}, {{"inverse", op.inverse}});
}

std::string form(const ops::Softmax& op, const Builder& step) {
  return step.main(op.log ? "LogSoftmax" : "Softmax", step.inputs(), {{"axis", op.axis}});
}

std::string form(const ops::LayerNorm& op, const Builder& step) {
  if (op.rms) return rms_norm(op, step);
  const Ints shape = step.shape(0);
  const std::string scale =
      step.has(1) ? step.input(1) : step.filled(DType::float32, {shape.begin() + op.axis, shape.end()}, 1);
  return step.main("LayerNormalization", {step.input(0), scale, step.input(2)},
                   {{"axis", op.axis}, {"epsilon", op.epsilon}});
}

}  // namespace offramp::exporter

#include "export/forms.h"

namespace offramp::exporter {

std::string form(const ops::MatMul& op, const Builder& step) {
  const Ints a = step.shape(0);
  const size_t rank = step.shape(1).size();
  if (rank == 2 && (op.transpose_b || step.has(2))) {
    const std::string rows = step.input_as(0, Ints{element_count(a, 0, a.size() - 1), a.back()});
    const std::string y = step.main("Gemm", {rows, step.input(1), step.input(2)}, {{"transB", op.transpose_b}});
    return a.size() == 2 ? y : step.reshape(y, step.result_shape());
  }
  Ints swapped = iota(rank);
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  const std::string b = op.transpose_b ? step.transpose(step.input(1), swapped) : step.input(1);
  const std::string y = step.main("MatMul", {step.input(0), b});
  return step.has(2) ? step.node("Add", {y, step.input(2)}) : y;
}

/// Attention comes only in opset 23.
std::string form(const ops::Attention& op, const Builder& step) {
  const Ints heads_outside{0, 2, 1, 3};
  std::string scores =
      step.node("MatMul", {step.transpose(step.input(0), heads_outside), step.transpose(step.input(1), {0, 2, 3, 1})});
  scores = step.node("Mul", {scores, step.scalar(op.scale)});
  if (step.has(3)) scores = step.node("Add", {scores, step.input(3)});
  if (step.has(4)) scores = step.node("Where", {step.input(4), scores, step.scalar(op.fill)});
  std::string weights = step.main("Softmax", {scores}, {{"axis", -1}});
  if (op.nan_to_zero) weights = step.node("Where", {step.node("IsNaN", {weights}), step.scalar(0), weights});
  return step.transpose(step.node("MatMul", {weights, step.transpose(step.input(2), heads_outside)}), heads_outside);
}

}  // namespace offramp::exporter

#pragma once

#include <functional>

#include "program/program.h"

namespace offramp::cpu {

/// The tensors of a Program that no input changes: its constants, and what steps make of them alone by way of a
/// Dequantize or a scaling of weights, which the passes do not fold.
class Constants {
 public:
  /// Computes a tensor anew. It does not need the Program to live on.
  using Recipe = std::function<Tensor()>;

  explicit Constants(const Program& program);

  /// Null unless a step makes the tensor, from constants.
  const Recipe& recipe(TensorId tensor) const { return recipes_[tensor]; }
  /// No tensor, for one that is absent or not constant.
  Tensor value(TensorId tensor) const;

 private:
  const Program& program_;
  std::vector<Recipe> recipes_;
};

/// Computes an op that has one output. An empty Tensor is an absent input.
Tensor evaluate(const Op& op, const std::vector<Tensor>& inputs);

}  // namespace offramp::cpu

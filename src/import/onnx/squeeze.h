#pragma once

#include <unordered_map>

#include "import/emitter.h"

// A Squeeze that names no axes has a rank that depends on the run, which a Graph cannot express.

namespace offramp::onnx {

/// Removes the axes of fixed size 1, and checks in each run that no other has that size.
Value* squeeze_fixed_axes(const Emitter& e, Value* x);

/// `x` without that check, if it has one, for a reader to which its rank means nothing.
Value* before_squeeze_check(Value* x);

/// Finds outputs that need no such check, for ports that are `squeezed`.
class UncheckedOutputs {
 public:
  explicit UncheckedOutputs(Graph& graph) : graph_(graph) {}

  /// If `output` comes from a check by functions of one element or one row at a time, the same values without it.
  /// Otherwise null.
  Value* find(Value* output);

 private:
  Value* rebuild(const Value* y, const Values& shaped);

  Graph& graph_;
  std::unordered_map<const Value*, Value*> known_;
};

/// The value whose shape, and none of whose elements, an op takes from its input `x`. Null for most ops.
Value* measured_by(std::string_view op_type, Value* x);

/// A check dies with the last reader of its elements, though a reader of a shape relies on it too. This gives the bool
/// that says that all the checks before the `measured` values hold, or null if there are none.
Value* squeezes_hold(const Emitter& e, const Values& measured);

/// `x`, with a check of that `condition` if there is one.
Value* with_squeeze_check(const Emitter& e, Value* x, Value* condition);

}  // namespace offramp::onnx

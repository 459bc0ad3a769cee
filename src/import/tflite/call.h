#pragma once

#include "base/error.h"
#include "import/emitter.h"
#include "import/lists.h"
#include "import/tflite/scope.h"

namespace offramp::tflite {

enum class Activation { none, relu, relu_n1_to_1, relu6, tanh };

/// One TFLite op, as its lowering sees it. An op that only moves data takes its inputs `stored`, and one that does
/// arithmetic takes them as real numbers. A getter of an input throws where that is absent.
class Call : public Emitter {
 public:
  Call(Scope& scope, const OperatorDef& op, const Options& options, std::string source)
      : Emitter(scope.graph()), scope_(scope), op_(op), options_(options), source_(std::move(source)) {}

  Scope& scope() const { return scope_; }
  const Options& options() const { return options_; }
  int32_t version() const { return op_.version; }
  std::string_view custom_options() const { return scope_.import().file.custom_options(op_); }
  /// Accounts for a table whose size comes from an option or a shape: see `File::imply`.
  void imply(int64_t count, size_t element_bytes) const { scope_.import().file.imply(count, element_bytes); }
  /// Has new nodes stand for this op, in its own graph or in a body's.
  void set_origin() const { set_origin(graph()); }
  void set_origin(Graph& graph) const { graph.set_origin({source_}, source_); }

  size_t input_count() const { return op_.inputs.size(); }
  int64_t output_count() const { return std::ssize(op_.outputs); }
  bool has_input(size_t index) const { return index < op_.inputs.size() && op_.inputs[index] != kAbsent; }
  TensorDef input_tensor(size_t index) const { return scope_.subgraph().tensor(input_number(index)); }
  TensorDef output_tensor(size_t index = 0) const;
  size_t intermediate_count() const { return intermediates().size(); }
  TensorDef intermediate_tensor(size_t index) const;

  Value* stored(size_t index) const { return scope_.value(input_number(index)); }
  /// Throws unless it has from `least` to `most` dimensions.
  Value* stored(size_t index, int64_t least, int64_t most = kMostRank) const;
  Values stored_from(size_t first) const;
  /// The stored inputs of the op that gives this input, if that is an `op`. Otherwise none.
  Values inputs_of_producer(size_t index, std::string_view op) const;
  /// Dequantised, or else in a compute type.
  Value* input(size_t index, int64_t least = 0, int64_t most = kMostRank) const;
  /// The same for `moved`, which is the stored input rearranged.
  Value* real(size_t index, Value* moved) const;
  /// An int64 vector of fixed length.
  Value* list(size_t index) const { return as_list(stored(index)); }
  /// A list with an entry for each axis of `x`, though the file may leave its length open.
  Value* list_for_axes(size_t index, const Value* x) const;
  /// A list or a lone integer that must be known before the run.
  Ints constant_list(size_t index) const;
  int64_t constant_integer(size_t index) const;
  int64_t axis(size_t index, int64_t rank) const { return resolve_axis(constant_integer(index), rank); }
  /// The elements of a list that has no negative ones, with a new symbol for each that only the run knows.
  Dims sizes(Value* list) const;
  /// Dequantised weights, which multiply the input `operand`, with their axes in `order` if that is given.
  Value* weights(size_t index, size_t operand, const Ints& order = {}) const;
  /// The bias of the product of two inputs, or null.
  Value* bias(size_t index, size_t operand, size_t weights) const;
  /// Like `weights`, and a constant if the input is one: for ops that never compute in integers.
  Value* folded_weights(size_t index, size_t operand) const;

  /// The scalar that stands for zero in the output, as it is stored.
  Value* zero() const;

  /// Dequantises a tensor that has a scale for each block or, with `rows`, those of its rows.
  Value* dequantize_blocks(Value* integers, const TensorDef& tensor, bool fold, Value* rows = nullptr) const;

  Activation activation() const { return static_cast<Activation>(options_.choice("activation", 5)); }
  Value* activated(Value* x) const;

  Value* floats(const Ints& shape, const std::vector<double>& values) const;

  /// A result in the type that the file has for it, quantised if it is real and the tensor is not.
  Value* store(Value* result, const TensorDef& tensor) const;
  /// Gives a variable tensor among the inputs its next value.
  void update(size_t index, Value* value) const;

 private:
  int64_t input_number(size_t index) const;
  std::vector<int32_t> intermediates() const { return op_.table.list<int32_t>(field::op::intermediates); }
  Value* real_weights(size_t index, size_t operand, const Ints& order, bool fold) const;

  Scope& scope_;
  const OperatorDef& op_;
  Options options_;
  std::string source_;
};

Value* activate(const Emitter& e, Activation activation, Value* x);

/// With `fold`, in plain arithmetic, which gives a constant for a constant.
Value* dequantize(const Emitter& e, Value* integers, const Quantization& quantization, bool fold = false);
Value* quantize(const Emitter& e, Value* x, DType to, const Quantization& quantization);

/// Rounds an integer quotient down.
Value* floor_quotient(const Emitter& e, Value* a, Value* b);

/// A transpose, or a reshape where only axes of size 1 move, so that a constant stays in place.
Value* reorder(const Emitter& e, Value* x, const Ints& order);

/// The elements from `first` to `end` of a list.
template <class T>
std::vector<T> part_of(const std::vector<T>& list, int64_t first, int64_t end) {
  return {list.begin() + first, list.begin() + end};
}
template <class T>
std::vector<T> part_of(const std::vector<T>& list, int64_t first) {
  return {list.begin() + first, list.end()};
}

}  // namespace offramp::tflite

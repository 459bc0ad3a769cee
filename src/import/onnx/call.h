#pragma once

#include <initializer_list>
#include <map>

#include "base/error.h"
#include "import/emitter.h"
#include "import/onnx/tensors.h"

namespace offramp::onnx {

/// By name, with a function's references to its caller's resolved.
using Attributes = std::map<std::string_view, const AttributeProto*>;

/// One ONNX node, as its lowering sees it. A getter without a default throws where the attribute is missing.
class Call : public Emitter {
 public:
  /// `used_outputs` says of each of the node's outputs whether anything reads it.
  Call(Graph& graph, TensorLoader& tensors, std::string_view producer, int64_t opset, Values inputs,
       const Attributes& attributes, std::vector<bool> used_outputs)
      : Emitter(graph),
        tensors_(tensors),
        producer_(producer),
        opset_(opset),
        inputs_(std::move(inputs)),
        attributes_(&attributes),
        used_outputs_(std::move(used_outputs)) {}

  /// The tool that wrote the model.
  std::string_view producer() const { return producer_; }
  int64_t opset() const { return opset_; }
  int64_t output_count() const { return static_cast<int64_t>(used_outputs_.size()); }
  bool wants_output(size_t index) const { return index < used_outputs_.size() && used_outputs_[index]; }

  /// Absent ones are null.
  const Values& inputs() const { return inputs_; }
  /// Throws for an absent one.
  Value* input(size_t index) const;
  /// Throws unless it has from `least` to `most` dimensions.
  Value* input(size_t index, int64_t least, int64_t most = kMostRank) const;
  Value* optional_input(size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  /// Of an op that takes one or more.
  const Values& all_inputs() const;
  /// Throws unless the first `count` inputs, where present, have one element type.
  void require_one_type(size_t count = SIZE_MAX) const;
  /// The same call, with `widen` applied to each input.
  Call with_wide_inputs() const;
  /// The same call but for these. The attributes must outlive it.
  Call with_inputs(Values inputs) const;
  Call with_opset(int64_t opset) const;
  Call with_attributes(const Attributes& attributes) const;

  bool has(std::string_view name) const { return attributes_->contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const;
  bool flag(std::string_view name, bool fallback = false) const;
  float real(std::string_view name, std::optional<float> fallback = std::nullopt) const;
  std::string_view text(std::string_view name, std::optional<std::string_view> fallback = std::nullopt) const;
  /// These three are empty where the attribute is missing.
  Ints integers(std::string_view name) const;
  std::vector<float> reals(std::string_view name) const;
  Names texts(std::string_view name) const;
  Tensor tensor(std::string_view name) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = std::nullopt) const;
  /// The attribute "axis", resolved.
  int64_t axis(int64_t rank, std::optional<int64_t> fallback = std::nullopt) const;

  /// The position of a text attribute among `names`, as a `T`. The first is the default.
  template <class T = size_t>
  T choice(std::string_view name, std::initializer_list<std::string_view> names) const {
    return static_cast<T>(position_among(name, names));
  }

  /// A list that older opsets give as the attribute `name`, and newer ones as an input.
  Value* list(std::string_view name, size_t index) const;
  Value* optional_list(std::string_view name, size_t index) const;

 private:
  const AttributeProto& attribute(std::string_view name, AttributeProto::Type type, std::string_view expected) const;
  size_t position_among(std::string_view name, std::initializer_list<std::string_view> names) const;

  TensorLoader& tensors_;
  std::string_view producer_;
  int64_t opset_;
  Values inputs_;
  const Attributes* attributes_;
  std::vector<bool> used_outputs_;
};

}  // namespace offramp::onnx

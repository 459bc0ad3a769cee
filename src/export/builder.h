#pragma once

#include <set>

#include "export/onnx_file.h"
#include "program/program.h"

namespace offramp::exporter {

class UniqueNames {
 public:
  /// `wanted`, with a number after it if it has been claimed before.
  std::string claim(const std::string& wanted);

 private:
  std::set<std::string> claimed_;
};

/// A model that is being written. ONNX keeps the names of nodes apart from those of values.
struct Draft {
  OnnxModel model;
  UniqueNames nodes;
  UniqueNames values;

  std::string add_constant(const std::string& wanted_name, Tensor tensor);
  /// Returns the names of its outputs. `name` has been claimed.
  Names add_node(const std::string& name, std::string_view type, Names inputs, Attributes attributes,
                 size_t outputs = 1);
};

/// One step, and the means to write its nodes. A value goes by its name, which is empty for an absent input.
class Builder {
 public:
  Builder(Draft& draft, const Program& program, const Step& step, std::string name, Names inputs)
      : draft_(draft), program_(program), step_(step), name_(std::move(name)), inputs_(std::move(inputs)) {}

  const Op& op() const { return step_.op; }
  const Names& inputs() const { return inputs_; }
  bool has(size_t index) const { return !input(index).empty(); }
  std::string input(size_t index) const { return index < inputs_.size() ? inputs_[index] : ""; }

  /// These describe the step's own tensors, so an image is channels-last.
  DType dtype(size_t index) const { return tensor(index).type.dtype; }
  Ints shape(size_t index) const { return *to_static(tensor(index).type.shape); }
  const Tensor& constant_of(size_t index) const { return tensor(index).constant; }
  Ints result_shape(size_t index = 0) const { return *to_static(program_.tensors()[step_.outputs[index]].type.shape); }

  /// The node that has the step's name. There is one.
  std::string main(std::string_view type, Names inputs, Attributes attributes = {}) const;
  Names main(std::string_view type, Names inputs, Attributes attributes, size_t outputs) const;
  /// Any other.
  std::string node(std::string_view type, Names inputs, Attributes attributes = {}) const;

  std::string constant(Tensor tensor) const;
  std::string ints(const Ints& values) const;
  std::string floats(const std::vector<double>& values) const;
  std::string filled(DType dtype, const Ints& shape, double value) const;
  /// A scalar of the first input's type.
  std::string scalar(double value) const { return filled(dtype(0), {}, value); }

  std::string reshape(const std::string& x, const Ints& shape) const { return node("Reshape", {x, ints(shape)}); }
  std::string transpose(const std::string& x, const Ints& order) const;
  std::string cast(const std::string& x, DType to) const { return node("Cast", {x}, {{"to", data_type(to)}}); }

  /// An input in another shape or type. A constant stays one, as converters want it.
  std::string input_as(size_t index, const Ints& shape) const;
  std::string input_as(size_t index, DType dtype) const;

 private:
  const ProgramTensor& tensor(size_t index) const { return program_.tensors()[step_.inputs[index]]; }

  Draft& draft_;
  const Program& program_;
  const Step& step_;
  std::string name_;
  Names inputs_;
};

}  // namespace offramp::exporter

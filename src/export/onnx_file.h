#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/sizes.h"
#include "offramp/session.h"

// The parts of onnx.proto that a model without control flow needs.

namespace offramp::exporter {

using Names = std::vector<std::string>;
/// The file holds each double as a float.
using AttributeValue = std::variant<double, int64_t, std::string, std::vector<double>, Ints, Names>;
using Attributes = std::vector<std::pair<std::string, AttributeValue>>;

struct OnnxNode {
  std::string op_type;
  /// An absent one has an empty name.
  Names inputs;
  Names outputs;
  Attributes attributes;
  std::string name;
};

struct OnnxModel {
  std::vector<TensorInfo> inputs;
  std::vector<NamedTensor> initializers;
  std::vector<OnnxNode> nodes;
  /// An output may have only a name.
  std::vector<std::variant<std::string, TensorInfo>> outputs;
  int64_t opset = 21;
};

/// Its number in TensorProto.DataType.
int64_t data_type(DType dtype);

/// The model's file.
std::string write_onnx(const OnnxModel& model);

}  // namespace offramp::exporter

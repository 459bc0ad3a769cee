#include "export/onnx_file.h"

#include <algorithm>

#include <protozero/pbf_writer.hpp>

#include "base/error.h"
#include "base/onnx_types.h"

// The numbers are those of the fields and the enumerations in onnx.proto.

namespace offramp::exporter {
namespace {

using Message = protozero::pbf_writer;

/// A nested writer would leave out an empty message, such as the shape of a scalar.
std::string nested(int field, const std::string& message) {
  std::string outer;
  Message(outer).add_message(field, message);
  return outer;
}

void write_port(Message info, const std::string& name) { info.add_string(1, name); }

void write_port(Message info, const TensorInfo& port) {
  std::string shape;
  Message dimensions(shape);
  for (const Dimension& size : port.shape) {
    Message dimension(dimensions, 1);
    if (const auto* name = std::get_if<std::string>(&size)) dimension.add_string(2, *name);
    if (const auto* number = std::get_if<int64_t>(&size)) dimension.add_int64(1, *number);
  }
  std::string tensor = port.sequence ? "" : nested(2, shape);
  Message(tensor).add_int64(1, data_type(port.dtype));
  std::string type = nested(1, tensor);
  if (port.sequence) type = nested(4, nested(1, type));
  if (port.optional) type = nested(9, nested(1, type));
  info.add_string(1, port.name);
  info.add_message(2, type);
}

void write_initializer(Message proto, const NamedTensor& initializer) {
  const Tensor& tensor = initializer.tensor;
  for (const int64_t size : tensor.shape()) proto.add_int64(1, size);
  proto.add_int64(2, data_type(tensor.dtype()));
  proto.add_string(8, initializer.name);
  proto.add_bytes(9, static_cast<const char*>(tensor.data()), tensor.byte_size());
}

void write_field(Message& proto, int field, double value) { proto.add_float(field, static_cast<float>(value)); }
void write_field(Message& proto, int field, int64_t value) { proto.add_int64(field, value); }
void write_field(Message& proto, int field, const std::string& value) { proto.add_string(field, value); }

template <class T>
void write_field(Message& proto, int field, const std::vector<T>& values) {
  for (const T& value : values) write_field(proto, field, value);
}

void write_attribute(Message proto, const std::string& name, const AttributeValue& value) {
  // In the order of `AttributeValue`. Each value is in the field after the number of its type.
  constexpr std::array kTypes{1, 2, 3, 6, 7, 8};
  const int type = kTypes.at(value.index());
  proto.add_string(1, name);
  std::visit([&](const auto& held) { write_field(proto, type + 1, held); }, value);
  proto.add_enum(20, type);
}

void write_node(Message proto, const OnnxNode& node) {
  write_field(proto, 1, node.inputs);
  write_field(proto, 2, node.outputs);
  proto.add_string(3, node.name);
  proto.add_string(4, node.op_type);
  for (const auto& [name, value] : node.attributes) write_attribute({proto, 5}, name, value);
}

void write_graph(Message graph, const OnnxModel& model) {
  for (const OnnxNode& node : model.nodes) write_node({graph, 1}, node);
  graph.add_string(2, "main");
  for (const NamedTensor& initializer : model.initializers) write_initializer({graph, 5}, initializer);
  for (const TensorInfo& input : model.inputs) write_port({graph, 11}, input);
  for (const auto& output : model.outputs) std::visit([&](const auto& port) { write_port({graph, 12}, port); }, output);
}

}  // namespace

int64_t data_type(DType dtype) { return std::ranges::find(kOnnxTypes, to_string(dtype)) - kOnnxTypes.begin(); }

std::string write_onnx(const OnnxModel& model) {
  constexpr int64_t kIrVersion = 10;
  size_t bytes = 0;
  for (const NamedTensor& initializer : model.initializers) bytes += initializer.tensor.byte_size();
  require_supported(bytes < INT32_MAX, "its constants take {} bytes; an ONNX file holds less than 2 GiB", bytes);
  std::string file;
  Message proto(file);
  proto.add_int64(1, kIrVersion);
  proto.add_string(2, "offramp");
  write_graph({proto, 7}, model);
  Message(proto, 8).add_int64(2, model.opset);
  return file;
}

}  // namespace offramp::exporter

#include "support/onnx_writer.h"

#include <array>

#include <protozero/pbf_writer.hpp>

// The numbers are those of the fields and the enumerations in onnx.proto.

namespace offramp::test {
namespace {

using Writer = protozero::pbf_writer;

int data_type(DType dtype) {
  constexpr std::array kNumbers{1, 11, 10, 16, 3, 5, 6, 7, 2, 4, 12, 13, 9};
  return kNumbers.at(static_cast<size_t>(dtype));
}

void write_input(Writer info, const TensorInfo& input) {
  info.add_string(1, input.name);
  // A nested writer would leave out the empty shape of a scalar.
  std::string shape;
  Writer dimensions(shape);
  for (const Dimension& size : input.shape) {
    Writer dimension(dimensions, 1);
    if (const auto* name = std::get_if<std::string>(&size)) dimension.add_string(2, *name);
    if (const auto* number = std::get_if<int64_t>(&size)) dimension.add_int64(1, *number);
  }
  const auto nested = [](int field, const std::string& message) {
    std::string outer;
    Writer(outer).add_message(field, message);
    return outer;
  };
  std::string tensor = input.sequence ? "" : nested(2, shape);
  Writer(tensor).add_int32(1, data_type(input.dtype));
  std::string type = nested(1, tensor);
  if (input.sequence) type = nested(4, nested(1, type));
  if (input.optional) type = nested(9, nested(1, type));
  info.add_message(2, type);
}

void write_initializer(Writer proto, const NamedTensor& initializer) {
  const Tensor& tensor = initializer.tensor;
  for (const int64_t size : tensor.shape()) proto.add_int64(1, size);
  proto.add_int32(2, data_type(tensor.dtype()));
  proto.add_string(8, initializer.name);
  proto.add_bytes(9, static_cast<const char*>(tensor.data()), tensor.byte_size());
}

void write_node(Writer proto, const OnnxNode& node) {
  for (const std::string& input : node.inputs) proto.add_string(1, input);
  for (const std::string& output : node.outputs) proto.add_string(2, output);
  proto.add_string(3, node.name);
  proto.add_string(4, node.op_type);
  for (const auto& [name, value] : node.attributes) {
    constexpr std::array kTypes{2, 1, 3, 7};
    Writer attribute(proto, 5);
    attribute.add_string(1, name);
    attribute.add_enum(20, kTypes.at(value.index()));
    if (const auto* real = std::get_if<float>(&value)) attribute.add_float(2, *real);
    if (const auto* integer = std::get_if<int64_t>(&value)) attribute.add_int64(3, *integer);
    if (const auto* text = std::get_if<std::string>(&value)) attribute.add_string(4, *text);
    if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
      attribute.add_packed_int64(8, list->begin(), list->end());
    }
  }
}

void write_graph(Writer graph, const OnnxModel& model) {
  for (const OnnxNode& node : model.nodes) write_node({graph, 1}, node);
  for (const NamedTensor& initializer : model.initializers) write_initializer({graph, 5}, initializer);
  for (const TensorInfo& input : model.inputs) write_input({graph, 11}, input);
  for (const std::string& output : model.outputs) Writer(graph, 12).add_string(1, output);
}

}  // namespace

std::string write_onnx(const OnnxModel& model) {
  constexpr int64_t kIrVersion = 8;
  std::string file;
  Writer writer(file);
  writer.add_int64(1, kIrVersion);
  write_graph({writer, 7}, model);
  Writer(writer, 8).add_int64(2, model.opset);
  return file;
}

}  // namespace offramp::test

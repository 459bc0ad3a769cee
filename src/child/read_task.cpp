#include "read_task.h"

#include <bit>

namespace offramp::offload::isolation {
namespace {

using Tensors = std::vector<delegate::Tensor>;

delegate::Tensor read_tensor(Reader& reader, int64_t id) {
  delegate::Tensor tensor{id, static_cast<DType>(reader.word()), reader.array<int64_t>()};
  if (const std::span<char> elements = reader.bytes(); !elements.empty()) tensor.data = elements.data();
  tensor.scales = reader.array<float>();
  tensor.zero_points = reader.array<int32_t>();
  tensor.axis = static_cast<int64_t>(reader.word());
  return tensor;
}

Tensors read_tensors(Reader& reader, Tensors& known) {
  Tensors tensors(reader.word());
  for (delegate::Tensor& tensor : tensors) {
    const auto id = static_cast<int64_t>(reader.word());
    if (id == std::ssize(known)) known.push_back(read_tensor(reader, id));
    if (id >= 0) tensor = known.at(id);
  }
  return tensors;
}

delegate::Parameter read_parameter(Reader& reader) {
  const bool is_text = reader.word();
  std::string text = reader.text();
  std::vector<double> reals = reader.array<double>();
  delegate::Ints integers = reader.array<int64_t>();
  if (is_text) return text;
  if (!reals.empty()) return reals;
  return integers;
}

delegate::Graph read_graph(Reader& reader) {
  Tensors known;
  delegate::Graph graph{reader.text()};
  graph.inputs = read_tensors(reader, known);
  graph.nodes.resize(reader.word());
  for (delegate::Node& node : graph.nodes) {
    node = {reader.text(), reader.text(), read_tensors(reader, known), read_tensors(reader, known)};
    for (size_t count = reader.word(); count > 0; --count) {
      const std::string name = reader.text();
      node.parameters[name] = read_parameter(reader);
    }
  }
  graph.outputs = read_tensors(reader, known);
  return graph;
}

Spec read_spec(Reader& reader) {
  Spec spec{reader.text()};
  for (size_t count = reader.word(); count > 0; --count) {
    const std::string key = reader.text();
    spec.options[key] = reader.text();
  }
  return spec;
}

std::vector<offramp_buffer> read_buffers(Reader& reader) {
  std::vector<offramp_buffer> buffers(reader.word());
  for (offramp_buffer& buffer : buffers) {
    const std::span<char> bytes = reader.bytes();
    buffer = {bytes.data(), bytes.size()};
  }
  return buffers;
}

}  // namespace

ReceivedTask::ReceivedTask(Reader reader) {
  task_.kind = static_cast<DriverTask::Kind>(reader.word());
  wants_events_ = reader.word();
  if (task_.kind == DriverTask::open) spec_ = read_spec(reader);
  handle_.pointer = std::bit_cast<void*>(static_cast<uintptr_t>(reader.word()));
  task_.handle = &handle_;
  if (task_.kind == DriverTask::check) task_.graph = &add_graph(reader);
  handle_.key = reader.text();
  bundled_.resize(reader.word());
  for (const offramp_graph*& graph : bundled_) graph = add_graph(reader).get();
  task_.bundle = {handle_.key.c_str(), bundled_.size(), bundled_.data()};
  const std::span<char> saved = reader.bytes();
  task_.saved = {saved.data(), saved.size()};
  task_.graph_index = reader.word();
  task_.inputs = inputs_ = read_buffers(reader);
  task_.outputs = outputs_ = read_buffers(reader);
}

const FlatGraph& ReceivedTask::add_graph(Reader& reader) {
  return flat_graphs_.emplace_back(graphs_.emplace_back(read_graph(reader)));
}

}  // namespace offramp::offload::isolation

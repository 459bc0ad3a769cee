#include "offload/isolation/remote.h"

#include <bit>

#include "base/dtype.h"
#include "base/error.h"
#include "base/sizes.h"

namespace offramp::offload::isolation {
namespace {

constexpr const char* kGarbled = "garbled its answer";

/// Each is its id and, where it first comes, the rest. FlatGraph numbers them in that order.
void write_tensors(Writer& writer, const offramp_graph_tensor* const* tensors, size_t count, int64_t& known) {
  writer.word(count);
  for (const offramp_graph_tensor* tensor : std::span(tensors, count)) {
    writer.word(tensor ? tensor->id : -1);
    if (!tensor || tensor->id < known) continue;
    ++known;
    writer.word(tensor->dtype);
    writer.array(tensor->shape, tensor->rank);
    writer.array(static_cast<const char*>(tensor->data),
                 byte_size(static_cast<DType>(tensor->dtype), element_count({tensor->shape, tensor->rank})));
    writer.array(tensor->scales, tensor->scale_count);
    writer.array(tensor->zero_points, tensor->scale_count);
    writer.word(tensor->axis);
  }
}

void write_graph(Writer& writer, const offramp_graph& graph) {
  int64_t known = 0;
  writer.text(graph.name);
  write_tensors(writer, graph.inputs, graph.input_count, known);
  writer.word(graph.node_count);
  for (const offramp_graph_node* node : std::span(graph.nodes, graph.node_count)) {
    writer.text(node->name);
    writer.text(node->op);
    write_tensors(writer, node->inputs, node->input_count, known);
    write_tensors(writer, node->outputs, node->output_count, known);
    writer.word(node->parameter_count);
    for (const offramp_graph_parameter* parameter : std::span(node->parameters, node->parameter_count)) {
      writer.text(parameter->name);
      writer.word(parameter->text != nullptr);
      writer.text(parameter->text ? parameter->text : "");
      writer.array(parameter->reals, parameter->count);
      writer.array(parameter->integers, parameter->count);
    }
  }
  write_tensors(writer, graph.outputs, graph.output_count, known);
}

/// Gives the offsets of the outputs.
std::vector<size_t> write_task(Writer& writer, const Spec& spec, const DriverTask& task, bool wants_events) {
  writer.word(task.kind);
  writer.word(wants_events);
  if (task.kind == DriverTask::open) {
    writer.text(spec.name);
    writer.word(spec.options.size());
    for (const auto& [key, value] : spec.options) writer.text(key), writer.text(value);
  }
  writer.word(task.handle ? reinterpret_cast<uintptr_t>(task.handle->pointer) : 0);
  if (task.kind == DriverTask::check) write_graph(writer, *task.graph->get());
  writer.text(task.bundle.key ? task.bundle.key : "");
  writer.word(task.bundle.graph_count);
  for (const offramp_graph* graph : std::span(task.bundle.graphs, task.bundle.graph_count)) write_graph(writer, *graph);
  writer.text(task.saved);
  writer.word(task.graph_index);
  writer.word(task.inputs.size());
  for (const offramp_buffer& input : task.inputs) writer.bytes(input.data, input.size);
  writer.word(task.outputs.size());
  std::vector<size_t> offsets(task.outputs.size());
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = writer.room(task.outputs[i].size);
  return offsets;
}

void read_opening(Reader& reader, DelegateCall& call) {
  call.name = reader.text();
  call.can_save = reader.word();
  const std::string identity = reader.text();
  const offramp_traits traits{identity.c_str(), reader.word(), reader.word()};
  call.traits = read_traits(traits);
}

/// Gives the driver's error, if it has one.
std::optional<Error> read_outcome(Reader reader, const DriverTask& task, DelegateCall& call) {
  std::optional<Error> error;
  if (reader.word()) {
    const uint64_t code = reader.word();
    const bool is_callers = code == static_cast<uint64_t>(ErrorCode::limit) ||
                            (task.kind == DriverTask::open && code <= static_cast<uint64_t>(ErrorCode::io));
    error.emplace(is_callers ? static_cast<ErrorCode>(code) : ErrorCode::device, reader.text());
  }
  if (task.kind == DriverTask::open) read_opening(reader, call);
  const uintptr_t pointer = reader.word();
  if (task.bundle.key) task.handle->pointer = std::bit_cast<void*>(pointer);
  call.written = reader.text();
  for (uint64_t count = reader.word(); count > 0 && call.events; --count) {
    call.events->push_back(
        {reader.text(), static_cast<int64_t>(reader.word()), std::bit_cast<double>(reader.word()), reader.text()});
  }
  return error;
}

/// Answers the driver's questions, until it sends something else.
Packet await_outcome(Process& process, DelegateCall& call, double seconds, const LibraryWatcher& watcher) {
  for (TimeLimit limit{seconds};;) {
    Packet packet = process.receive(limit);
    if (packet.kind == Packet::folder) {
      process.send({Packet::folder, 0, call.give_folder()});
    } else if (packet.kind == Packet::library) {
      if (watcher) watcher(packet.text);
      process.send({Packet::library});
    } else {
      return packet;
    }
  }
}

}  // namespace

void perform_remotely(Process& process, const Spec& spec, const DriverTask& task, DelegateCall& call, double seconds,
                      const LibraryWatcher& watcher) {
  SharedMemory& memory = process.memory();
  Writer writer(memory, 0);
  const std::vector<size_t> offsets = write_task(writer, spec, task, call.events != nullptr);
  process.send({Packet::task, writer.offset()});

  const Packet answer = await_outcome(process, call, seconds, watcher);
  if (answer.kind == Packet::exited && task.kind == DriverTask::close) return;
  if (answer.kind != Packet::outcome) throw Crash(answer.kind == Packet::exited ? "exited with status 0" : kGarbled);
  std::optional<Error> error;
  try {
    error = read_outcome(Reader(memory, writer.offset(), answer.offset), task, call);
  } catch (const Error& failure) {
    if (failure.code() == ErrorCode::limit) throw;
    throw Crash(kGarbled);
  }
  // Checks and runs come in series, and would only fault the pages in again.
  if (task.kind != DriverTask::check && task.kind != DriverTask::run) memory.trim();
  if (error) throw Error(*error);
  for (size_t i = 0; i < offsets.size(); ++i) {
    std::memcpy(task.outputs[i].data, memory.data() + offsets[i], task.outputs[i].size);
  }
}

}  // namespace offramp::offload::isolation

#include "offload/device_graph.h"

#include "base/memory.h"

namespace offramp::offload {
namespace {

size_t room_for(const Edge& edge) { return edge.converts() ? round_up(edge.device_bytes(), kAlignment) : 0; }

/// The tensors themselves, but for those that are converted, which get room in the scratch.
std::vector<offramp_buffer> buffers_for(const std::vector<Edge>& edges, const void* const* tensors,
                                        std::byte*& scratch) {
  std::vector<offramp_buffer> buffers(edges.size());
  for (size_t i = 0; i < edges.size(); ++i) {
    buffers[i] = {edges[i].converts() ? scratch : const_cast<void*>(tensors[i]), edges[i].device_bytes()};
    scratch += room_for(edges[i]);
  }
  return buffers;
}

}  // namespace

size_t DeviceGraph::scratch_bytes() const {
  size_t bytes = 0;
  for (const Edge& edge : inputs) bytes += room_for(edge);
  for (const Edge& edge : outputs) bytes += room_for(edge);
  return bytes;
}

std::optional<float> DeviceGraph::find_misfit(const void* const* tensors) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const std::optional<float> misfit = inputs[i].find_misfit(tensors[i])) return misfit;
  }
  return std::nullopt;
}

void DeviceGraph::run(const cpu::Call& call, std::vector<Event>* events) const {
  std::byte* scratch = call.scratch;
  const std::vector<offramp_buffer> given = buffers_for(inputs, call.inputs, scratch);
  const std::vector<offramp_buffer> results = buffers_for(outputs, call.outputs, scratch);
  for (size_t i = 0; i < given.size(); ++i) {
    if (inputs[i].converts()) inputs[i].to_device(call.inputs[i], given[i].data);
  }
  compiled.device->run(compiled.bundle, compiled.index, given, results, events);
  for (size_t i = 0; i < results.size(); ++i) {
    if (outputs[i].converts()) outputs[i].from_device(results[i].data, call.outputs[i]);
  }
}

}  // namespace offramp::offload

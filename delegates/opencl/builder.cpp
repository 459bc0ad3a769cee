#include "opencl/builder.h"

#include <fmt/core.h>

#include <utility>

#include "opencl/map.h"

namespace offramp::delegate::opencl {
namespace {

Emitter emitter_for(const std::string& op) {
  static const EmitterTable<Emitter> emitters(
      "it has no kernel for ",
      {element_wise_emitters, movement_emitters, product_emitters, set_emitters, image_emitters});
  return emitters[op];
}

}  // namespace

Schedule make_schedule(std::span<const Graph> graphs, const Hardware& hardware) {
  Schedule schedule;
  Builder builder(schedule, hardware);
  for (const Graph& graph : graphs) builder.add_graph(graph);
  return schedule;
}

void Builder::add_graph(const Graph& graph) {
  Routine& routine = schedule_.routines.emplace_back();
  slots_.clear();
  for (const Tensor& input : graph.inputs) {
    routine.inputs.push_back(slots_[input.id] = add_storage({Storage::Kind::input, input.bytes()}));
  }
  for (const Fused& fused : fuse(graph)) {
    node_ = static_cast<int64_t>(fused.place);
    emitter_for(fused.node->op)(*this, fused);
  }
  node_ = -1;
  for (const Tensor& output : graph.outputs) {
    Slot result = slot(output);
    // It may be a view of an input, a constant or another output.
    if (schedule_.storages[result.index].kind != Storage::Kind::scratch) {
      const Slot source = std::exchange(result, add_storage({Storage::Kind::output, output.bytes()}));
      add_copy(*this, output, {output.size()}, {result, {1}}, {source, {1}});
    }
    schedule_.storages[result.index].kind = Storage::Kind::output;
    routine.outputs.push_back(result);
  }
}

Slot Builder::add_storage(Storage storage) {
  // Kernels count in ints, and some count a little past the end.
  constexpr uint64_t kMostBytes = (uint64_t{1} << 31) - (1 << 16);
  const uint64_t most = std::min(hardware.largest_buffer, kMostBytes);
  if (storage.bytes > most) {
    throw std::runtime_error(
        fmt::format("it needs a buffer of {} bytes, and the device's have at most {}", storage.bytes, most));
  }
  schedule_.storages.push_back(std::move(storage));
  return {static_cast<int>(schedule_.storages.size()) - 1};
}

Slot Builder::slot(const Tensor& tensor) {
  if (!tensor) return {};
  Slot& known = tensor.data ? constants_[{tensor.data, tensor.bytes()}] : slots_[tensor.id];
  if (known.index < 0) {
    known = add_storage(
        {tensor.data ? Storage::Kind::constant : Storage::Kind::scratch, tensor.bytes(), tensor.data, tensor.owner});
  }
  return known;
}

Slot Builder::zeros(size_t bytes) {
  if (zeros_.index < 0 || schedule_.storages[zeros_.index].bytes < bytes) {
    zeros_ = slot(constant({static_cast<int64_t>(bytes)}, std::vector<uint8_t>(bytes)));
  }
  return zeros_;
}

void Builder::add(Launch launch) {
  launch.node = node_;
  schedule_.routines.back().launches.push_back(std::move(launch));
}

Slot Builder::derive(const Tensor& source, size_t bytes, const std::function<Launch(Slot, Slot)>& make) {
  const Slot from = slot(source);
  if (schedule_.storages[from.index].kind != Storage::Kind::constant) {
    const Slot to = add_storage({Storage::Kind::scratch, bytes});
    add(make(to, from));
    return to;
  }
  Slot& known = prepared_[std::to_string(from.index) + " " + values_of(make({}, from))];
  if (known.index < 0)
    schedule_.preparations.push_back(make(known = add_storage({Storage::Kind::prepared, bytes}), from));
  return known;
}

void require_reals(const Node& node) {
  for (const Tensor& input : node.inputs) require(!input || is_float(input), "its " + node.op + " takes only floats");
}

}  // namespace offramp::delegate::opencl

#include "opencl/executable.h"

#include <utility>

#include "opencl/saved.h"

namespace offramp::delegate::opencl {

Executable::Executable(Context& context, const Schedule& schedule, Tuner& tuner)
    : context_(context), memory_(context, schedule, programs_), tilings_(tuner.tune(schedule, memory_)) {
  for (const Routine& routine : schedule.routines) {
    Ready& ready = graphs_.emplace_back();
    for (const Launch& launch : routine.launches) {
      const Tiling tiling = launch.multiplications > 0 ? tilings_.at(launch.sizes) : Tiling();
      programs_.insert(ready.commands.emplace_back(context, launch, tiling, memory_).program());
    }
    for (const Slot slot : routine.inputs)
      ready.ports.push_back({memory_[slot], schedule.storages[slot.index].bytes, kMapToOverwrite});
    for (const Slot slot : routine.outputs)
      ready.ports.push_back({memory_[slot], schedule.storages[slot.index].bytes, kMapToRead});
  }
}

Executable::~Executable() {
  for (Ready& ready : graphs_) {
    for (const Port& port : ready.ports) {
      if (port.mapped)
        context_.api.EnqueueUnmapMemObject(context_.queue(), port.buffer, port.mapped, 0, nullptr, nullptr);
    }
  }
  context_.api.Finish(context_.queue());
}

void Executable::map(Port& port, Object queue) const {
  Status status = 0;
  void* mapped = context_.api.EnqueueMapBuffer(queue, port.buffer, false, port.access, 0, port.bytes, 0, nullptr,
                                               nullptr, &status);
  expect_success(status, "clEnqueueMapBuffer");
  port.mapped = mapped;
}

void Executable::unmap(Port& port, Object queue) const {
  if (!port.mapped) return;
  expect_success(
      context_.api.EnqueueUnmapMemObject(queue, port.buffer, std::exchange(port.mapped, nullptr), 0, nullptr, nullptr),
      "clEnqueueUnmapMemObject");
}

void Executable::enqueue(Ready& ready, Buffers inputs, Buffers outputs, Object queue,
                         std::vector<Handle>* events) const {
  const Api& api = context_.api;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = ready.ports[i];
    if (port.mapped) {
      std::memcpy(port.mapped, inputs[i].data, port.bytes);
    } else {
      expect_success(
          api.EnqueueWriteBuffer(queue, port.buffer, false, 0, port.bytes, inputs[i].data, 0, nullptr, nullptr),
          "clEnqueueWriteBuffer");
    }
  }
  for (Port& port : ready.ports) unmap(port, queue);
  for (size_t i = 0; i < ready.commands.size(); ++i) {
    Handle event = ready.commands[i].enqueue(queue, events != nullptr);
    if (events) events->push_back(std::move(event));
    // A driver may start nothing until it is told to, and a long batch keeps the screen waiting.
    constexpr size_t kBatch = 16;
    if (i % kBatch == kBatch - 1) expect_success(api.Flush(queue), "clFlush");
  }
  if (context_.hardware.is_unified) {
    for (Port& port : ready.ports) map(port, queue);
    return;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = ready.ports[inputs.size() + i];
    expect_success(
        api.EnqueueReadBuffer(queue, port.buffer, false, 0, port.bytes, outputs[i].data, 0, nullptr, nullptr),
        "clEnqueueReadBuffer");
  }
}

void Executable::run(size_t graph, Buffers inputs, Buffers outputs, const Host& host) {
  Ready& ready = graphs_.at(graph);
  Object queue = context_.queue(host.wants_events());
  std::vector<Handle> events;
  try {
    enqueue(ready, inputs, outputs, queue, host.wants_events() ? &events : nullptr);
    expect_success(context_.api.Finish(queue), "clFinish");
  } catch (const std::runtime_error& error) {
    // What is in the queue still points at the caller's memory.
    context_.api.Finish(queue);
    throw std::runtime_error(error.what() + context_.take_complaints());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const Port& port = ready.ports[inputs.size() + i]; port.mapped)
      std::memcpy(outputs[i].data, port.mapped, port.bytes);
  }
  for (size_t i = 0; i < events.size(); ++i) {
    host.add_event(ready.commands[i].kernel(), microseconds_of(context_.api, events[i]), "us",
                   ready.commands[i].node());
  }
}

std::string Executable::save() {
  Saved saved{tilings_, {}};
  for (const std::string& key : programs_) saved.binaries[key] = context_.binary_of(key);
  return write_saved(saved);
}

}  // namespace offramp::delegate::opencl

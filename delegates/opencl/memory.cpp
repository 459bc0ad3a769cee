#include "opencl/memory.h"

#include <fmt/core.h>

#include "opencl/arena.h"
#include "opencl/command.h"

namespace offramp::delegate::opencl {
namespace {

using Kind = Storage::Kind;

std::vector<int> storages_of(const Launch& launch) {
  std::vector<int> storages;
  for (const Argument& argument : launch.arguments) {
    if (const Slot* slot = std::get_if<Slot>(&argument); slot && slot->index >= 0) storages.push_back(slot->index);
  }
  return storages;
}

/// Those with buffers of their own. A constant that is only prepared is not kept.
std::set<int> lasting_storages(const Schedule& schedule) {
  std::set<int> lasting;
  for (const Routine& routine : schedule.routines) {
    for (const Slot input : routine.inputs) lasting.insert(input.index);
    for (const Launch& launch : routine.launches)
      std::ranges::copy(storages_of(launch), std::inserter(lasting, lasting.end()));
  }
  std::erase_if(lasting, [&](int index) { return schedule.storages[index].kind == Kind::scratch; });
  return lasting;
}

}  // namespace

Memory::Memory(Context& context, const Schedule& schedule, std::set<std::string>& programs)
    : context_(context), buffers_(schedule.storages.size()) {
  const Arena arena = plan_arena(schedule);
  const std::set<int> lasting = lasting_storages(schedule);
  uint64_t total = std::accumulate(arena.sizes.begin(), arena.sizes.end(), uint64_t{0});
  for (const int index : lasting) total += schedule.storages[index].bytes;
  if (total > context.hardware.global_bytes) {
    throw std::runtime_error(
        fmt::format("it needs {} bytes, and the device has {}", total, context.hardware.global_bytes));
  }

  for (const size_t bytes : arena.sizes)
    written_.emplace_back(owned_.emplace_back(context.buffer(kReadWrite, bytes)).get(), bytes);
  for (size_t index = 0; index < buffers_.size(); ++index) {
    if (arena.places[index] >= 0) buffers_[index] = owned_[arena.places[index]].get();
  }
  for (const int index : lasting) {
    const Storage& storage = schedule.storages[index];
    const bool is_port = storage.kind == Kind::input || storage.kind == Kind::output;
    const uint64_t flags =
        (storage.elements ? kReadOnly : kReadWrite) | (is_port && context.hardware.is_unified ? kHostVisible : 0);
    buffers_[index] = owned_.emplace_back(context.buffer(flags, storage.bytes, storage.elements)).get();
    if (is_port) written_.emplace_back(buffers_[index], storage.bytes);
  }

  // One at a time, so that the device never holds all the weights twice.
  for (const Launch& preparation : schedule.preparations) {
    const int source = storages_of(preparation).back();
    const Storage& storage = schedule.storages[source];
    const Handle upload =
        lasting.contains(source) ? Handle() : context.buffer(kReadOnly, storage.bytes, storage.elements);
    if (upload) buffers_[source] = upload.get();
    const Command command(context, preparation, {}, *this);
    command.enqueue(context.queue());
    expect_success(context.api.Finish(context.queue()), "clFinish");
    programs.insert(command.program());
  }
}

void Memory::clear() const {
  const char zero = 0;
  for (const auto& [buffer, bytes] : written_) {
    expect_success(context_.api.EnqueueFillBuffer(context_.queue(), buffer, &zero, 1, 0, bytes, 0, nullptr, nullptr),
                   "clEnqueueFillBuffer");
  }
  expect_success(context_.api.Finish(context_.queue()), "clFinish");
}

}  // namespace offramp::delegate::opencl

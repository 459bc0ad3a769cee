#include "opencl/memory.h"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "opencl/arena.h"
#include "opencl/command.h"

namespace offramp::delegate::opencl {
namespace {

using Kind = Storage::Kind;

/// Those that runs use. A constant that is only prepared is not among them.
std::set<int> used_storages(const Schedule& schedule) {
  std::set<int> used;
  for (const Routine& routine : schedule.routines) {
    for (const Slot input : routine.inputs) used.insert(input.index);
    for (const Launch& launch : routine.launches)
      std::ranges::copy(storages_of(launch), std::inserter(used, used.end()));
  }
  return used;
}

std::string key_of(const Storage& constant) {
  return fmt::format("{} {:x} ", constant.bytes, XXH64(constant.elements, constant.bytes, 0));
}

}  // namespace

Memory::Memory(Context& context, const Schedule& schedule, std::set<std::string>& programs)
    : context_(context), buffers_(schedule.storages.size()) {
  const Arena arena = plan_arena(schedule);
  for (const size_t bytes : arena.sizes)
    written_.emplace_back(owned_.emplace_back(context.buffer(kReadWrite, bytes)).get(), bytes);
  for (size_t index = 0; index < buffers_.size(); ++index) {
    if (arena.places[index] >= 0) buffers_[index] = owned_[arena.places[index]].get();
  }

  context.forget_released();
  for (const Launch& preparation : schedule.preparations) {
    const std::vector<int> storages = storages_of(preparation);
    const std::string key = key_of(schedule.storages[storages.back()]) + values_of(preparation);
    buffers_[storages.front()] =
        owned_.emplace_back(context.shared(key, [&] { return prepare(preparation, schedule); })).get();
    programs.insert(preparation.variant.key());
  }
  for (const int index : used_storages(schedule)) {
    const Storage& storage = schedule.storages[index];
    if (storage.kind == Kind::constant) {
      const auto upload = [&] { return context.buffer(kReadOnly, storage.bytes, storage.elements); };
      buffers_[index] = owned_.emplace_back(context.shared(key_of(storage), upload)).get();
    } else if (storage.kind == Kind::input || storage.kind == Kind::output) {
      const uint64_t flags = kReadWrite | (context.hardware.is_unified ? kHostVisible : 0);
      buffers_[index] = owned_.emplace_back(context.buffer(flags, storage.bytes)).get();
      written_.emplace_back(buffers_[index], storage.bytes);
    }
  }
}

/// It waits for each, so that the device never holds all the weights twice.
Buffer Memory::prepare(const Launch& preparation, const Schedule& schedule) {
  const std::vector<int> storages = storages_of(preparation);
  const Storage& source = schedule.storages[storages.back()];
  const Buffer upload = context_.buffer(kReadOnly, source.bytes, source.elements);
  Buffer result = context_.buffer(kReadWrite, schedule.storages[storages.front()].bytes);
  buffers_[storages.back()] = upload.get();
  buffers_[storages.front()] = result.get();
  Command(context_, preparation, {}, *this).enqueue(context_.queue());
  expect_success(context_.api.Finish(context_.queue()), "clFinish");
  return result;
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

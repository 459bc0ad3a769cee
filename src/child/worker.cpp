#include "worker.h"

#include <unistd.h>

#include <atomic>
#include <bit>
#include <mutex>

#include "offload/isolation/channel.h"
#include "offramp/error.h"
#include "read_task.h"

namespace offramp::offload::isolation {
namespace {

std::atomic<bool> is_opening = false;

/// From any of a driver's threads, during a call.
std::string ask_caller(Packet::Kind kind, const std::string& text = "") {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  send_packet(kSocket, {kind, 0, text});
  return receive_packet(kSocket).value_or(Packet{kind}).text;
}

void write_opening(Writer& writer, const DelegateCall& call) {
  const delegate::Traits& traits = call.traits;
  writer.text(call.name);
  writer.word(call.can_save);
  writer.text(traits.identity);
  uint64_t dtypes = 0;
  for (const DType dtype : traits.dtypes) dtypes |= uint64_t{1} << static_cast<int>(dtype);
  writer.word(dtypes);
  writer.word((traits.channels_first ? OFFRAMP_CHANNELS_FIRST : 0) |
              (traits.half_precision ? OFFRAMP_HALF_PRECISION : 0) |
              (traits.identity_has_options ? OFFRAMP_IDENTITY_HAS_OPTIONS : 0));
}

void write_outcome(Writer& writer, const DriverTask& task, const DelegateCall& call,
                   const std::optional<Error>& error) {
  writer.word(error.has_value());
  if (error) {
    writer.word(static_cast<uint64_t>(error->code()));
    writer.text(error->what());
  }
  if (task.kind == DriverTask::open) write_opening(writer, call);
  writer.word(reinterpret_cast<uintptr_t>(task.handle->pointer));
  writer.text(call.written);
  writer.word(call.events ? call.events->size() : 0);
  if (!call.events) return;
  for (const Event& event : *call.events) {
    writer.text(event.name);
    writer.word(event.node);
    writer.word(std::bit_cast<uint64_t>(event.value));
    writer.text(event.unit);
  }
}

}  // namespace

void work() {
  const pid_t self = getpid();
  SharedMemory memory(kMemory);
  std::optional<LocalDriver> driver;
  while (const std::optional<Packet> packet = receive_packet(kSocket)) {
    const ReceivedTask received(Reader(memory, 0, packet->offset));
    const DriverTask& task = received.task();
    is_opening = task.kind == DriverTask::open;
    if (is_opening) driver.emplace(received.spec());

    std::vector<Event> events;
    DelegateCall call(received.wants_events() ? &events : nullptr);
    call.make_folder = [] { return ask_caller(Packet::folder); };
    std::optional<Error> error;
    try {
      driver->perform(task, call);
    } catch (const Error& thrown) {
      error = thrown;
    } catch (const std::bad_alloc&) {
      error.emplace(ErrorCode::limit, "out of memory in a driver's process");
    }
    is_opening = false;
    // A fork of the driver's that returns here must not answer too.
    if (getpid() != self) _exit(0);
    // Its answer is to exit, so that the caller waits while the driver's destructors flush their files.
    if (task.kind == DriverTask::close) return;

    Writer writer(memory, packet->offset);
    write_outcome(writer, task, call, error);
    send_packet(kSocket, {Packet::outcome, writer.offset()});
  }
}

// The linker sends the built-in delegates' calls of dlopen here, and the one that loads a plug-in.
extern "C" void* __real_dlopen(const char* path, int flags);
extern "C" void* __wrap_dlopen(const char* path, int flags) {
  if (is_opening && path) ask_caller(Packet::library, path);
  return __real_dlopen(path, flags);
}

}  // namespace offramp::offload::isolation

#pragma once

#include <filesystem>

#include "offload/isolation/channel.h"
#include "offload/isolation/crash.h"
#include "offload/isolation/descriptor.h"

namespace offramp::offload::isolation {

/// The program or the library that holds this code.
const std::filesystem::path& own_file();

struct TimeLimit {
  double seconds;
  double spent = 0;
};

/// The program of src/child, running. It ends with this object or with this process.
class Process {
 public:
  /// Starts it in that working directory. Throws `io`.
  explicit Process(const std::string& directory);
  Process(const Process&) = delete;
  ~Process();

  SharedMemory& memory() { return memory_; }
  void send(const Packet& packet) { send_packet(socket_.get(), packet); }
  /// The driver's next packet, or `exited`. Throws a Crash where its process ends otherwise, or the time runs out,
  /// and Stopped where the caller will not wait.
  Packet receive(TimeLimit& limit);
  /// How it has ended since the last call, if it has. One that was inherited through a fork counts as ended.
  std::optional<std::string> ending();

 private:
  void stop();

  const pid_t owner_ = getpid();
  Descriptor memory_file_;
  SharedMemory memory_;
  Descriptor lifeline_;
  Descriptor socket_;
  pid_t keeper_ = 0;
};

}  // namespace offramp::offload::isolation

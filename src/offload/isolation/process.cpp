#include "offload/isolation/process.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <poll.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <csignal>
#include <fstream>

#include "base/error.h"
#include "base/watch.h"

namespace offramp::offload::isolation {
namespace {

#ifdef __ANDROID__
// An app can run only what it has installed as a library.
constexpr const char* kProgramName = "libofframp-driver.so";
#else
constexpr const char* kProgramName = "offramp-driver";
#endif

constexpr double kSecondsToStart = 30;
/// Longer than the keeper waits for the driver's process.
constexpr double kSecondsToStop = 3;

using Handed = std::array<int, kDescriptorCount - kLifeline>;

/// Unlike dladdr, this gives a path that holds in any working directory.
std::filesystem::path find_own_file() {
  const auto here = reinterpret_cast<uintptr_t>(&find_own_file);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const uintptr_t begin = std::strtoull(line.c_str(), &rest, 16);
    const char* path = std::strchr(rest, '/');
    if (path && begin <= here && here < std::strtoull(rest + 1, nullptr, 16)) return path;
  }
  return {};
}

std::string find_program() {
  if (const char* chosen = std::getenv("OFFRAMP_DRIVER_PROGRAM"); chosen && *chosen) return chosen;
  std::string beside = own_file().parent_path() / kProgramName;
#ifndef __ANDROID__
  // A program that has the static library may lie anywhere. A bare name is looked for on PATH.
  if (own_file().empty() || access(beside.c_str(), F_OK) != 0) return kProgramName;
#endif
  return beside;
}

Descriptor make_memory_file() {
  // Bionic has no wrapper for it before Android 11.
  Descriptor file = lift(syscall(SYS_memfd_create, "offramp", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL);
  return file;
}

/// Gives the other end.
Descriptor make_socket(Descriptor& ours) {
  int ends[2] = {-1, -1};
  socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
  Descriptor theirs(ends[1]);
  ours = lift(ends[0]);
  theirs.abandon();
  return lift(ends[1]);
}

/// Returns the system's number for what went wrong, or zero.
int spawn(pid_t& pid, const char* const* arguments, const Handed& descriptors) {
#ifdef __ANDROID__
  if (__builtin_available(android 28, *))
#endif
  {
    posix_spawn_file_actions_t actions;
    if (const int error = posix_spawn_file_actions_init(&actions)) return error;
    int error = 0;
    for (int i = 0; i < descriptors.size() && !error; ++i) {
      error = posix_spawn_file_actions_adddup2(&actions, descriptors[i], kLifeline + i);
    }
    if (!error) error = posix_spawnp(&pid, arguments[0], &actions, nullptr, const_cast<char**>(arguments), environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
  }
  return ENOSYS;
}

/// Says whether something has happened in time.
bool wait_for(std::span<pollfd> watched, TimeLimit& limit) {
  using Clock = std::chrono::steady_clock;
  // The clock goes on while an app is frozen, with its child. That must not use up more than one slice.
  constexpr double kSlice = 0.05;
  while (limit.spent < limit.seconds) {
    const Clock::time_point start = Clock::now();
    const int milliseconds = std::ceil(std::min(kSlice, limit.seconds - limit.spent) * 1000);
    const int ready = poll(watched.data(), watched.size(), milliseconds);
    limit.spent += std::min(kSlice, std::chrono::duration<double>(Clock::now() - start).count());
    if (ready > 0) return true;
    stop_if_asked();
  }
  return false;
}

Packet read_lifeline(int lifeline) {
  return receive_packet(lifeline).value_or(Packet{Packet::killed, 0, "was killed"});
}

}  // namespace

const std::filesystem::path& own_file() {
  static const std::filesystem::path file = find_own_file();
  return file;
}

Process::Process(const std::string& directory) : memory_file_(make_memory_file()), memory_(memory_file_.get()) {
  const std::string program = find_program();
  {
    const Descriptor lifeline = make_socket(lifeline_), socket = make_socket(socket_);
    const std::string owner = std::to_string(owner_), folder = own_file().parent_path();
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* caller = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
    const char* const arguments[] = {program.c_str(), OFFRAMP_VERSION,      owner.c_str(), directory.c_str(),
                                     folder.c_str(),  caller ? caller : "", nullptr};
    if (const int error = spawn(keeper_, arguments, {lifeline.get(), socket.get(), memory_file_.get()})) {
      fail(ErrorCode::io, "cannot start {}: {}", program, std::strerror(error));
    }
  }
  const Watch::Scope unwatched(nullptr);
  pollfd watched{lifeline_.get(), POLLIN};
  TimeLimit limit{kSecondsToStart};
  if (wait_for({&watched, 1}, limit) && read_lifeline(lifeline_.get()).kind == Packet::started) return;
  stop();
  fail(ErrorCode::io, "{} does not start, or is not that of Offramp " OFFRAMP_VERSION, program);
}

Process::~Process() {
  if (getpid() == owner_) {
    stop();
    return;
  }
  for (Descriptor* inherited : {&memory_file_, &lifeline_, &socket_}) inherited->abandon();
}

void Process::stop() {
  const Watch::Scope unwatched(nullptr);
  // Closing would not tell the keeper while a fork of this process has a copy.
  shutdown(lifeline_.get(), SHUT_WR);
  pollfd hang_up{lifeline_.get(), 0};
  TimeLimit limit{kSecondsToStop};
  if (!wait_for({&hang_up, 1}, limit)) kill(keeper_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(keeper_, nullptr, 0));
}

Packet Process::receive(TimeLimit& limit) {
  pollfd watched[] = {{socket_.get(), POLLIN}, {lifeline_.get(), POLLIN}};
  while (wait_for(watched, limit)) {
    if (!watched[0].revents) {
      Packet end = read_lifeline(lifeline_.get());
      if (end.kind == Packet::exited) return end;
      throw Crash(end.text, end.kind != Packet::killed);
    }
    if (std::optional<Packet> packet = receive_packet(socket_.get())) return std::move(*packet);
    // The keeper will say why it has closed.
    watched[0].fd = -1;
  }
  throw Crash(fmt::format("passed its time limit of {} s", limit.seconds), true, limit.seconds);
}

std::optional<std::string> Process::ending() {
  if (getpid() != owner_) return "was left behind by a fork";
  pollfd watched{lifeline_.get(), POLLIN};
  if (poll(&watched, 1, 0) <= 0) return std::nullopt;
  return read_lifeline(lifeline_.get()).text;
}

}  // namespace offramp::offload::isolation

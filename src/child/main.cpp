// The program that offload/isolation/process.cpp spawns. It forks at once, into a worker that runs the driver and a
// keeper that watches the worker and the caller.

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "keeper.h"
#include "offload/isolation/channel.h"
#include "worker.h"

namespace offramp::offload::isolation {
namespace {

enum Argument { kVersion = 1, kCallerId, kDirectory, kCallerFolder, kCallerProgram, kArgumentCount };

/// Leaves nothing open of the caller's but its stderr, which also takes what a driver prints.
void tidy_descriptors() {
  std::vector<int> numbers;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    numbers.push_back(std::stoi(entry.path().filename()));
  }
  for (const int number : numbers) {
    if (number >= kDescriptorCount) close(number);
  }
  for (int number = kLifeline; number < kDescriptorCount; ++number) fcntl(number, F_SETFD, FD_CLOEXEC);
  close(STDIN_FILENO);
  open("/dev/null", O_RDWR);
  if (fcntl(STDERR_FILENO, F_GETFD) < 0) dup2(STDIN_FILENO, STDERR_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
}

/// What the caller blocks or ignores is inherited.
void reset_signals() {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  // Printing must not end a driver, or stop it for being outside the terminal's foreground group.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGTTOU, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

int start(char** arguments) {
  // Ctrl-C goes to the caller's group, and is the caller's to act on.
  setpgid(0, 0);
  tidy_descriptors();
  reset_signals();
  // For delegates that search for a vendor's library around the application.
  setenv("OFFRAMP_CALLER_FOLDER", arguments[kCallerFolder], 1);
  setenv("OFFRAMP_CALLER_PROGRAM", arguments[kCallerProgram], 1);
  std::error_code ignored;
  std::filesystem::current_path(arguments[kDirectory], ignored);

  const pid_t keeper = getpid(), worker = fork();
  if (worker < 0) return EXIT_FAILURE;
  // Both sides do this, since either may be first.
  setpgid(worker, worker);
  if (worker > 0) keep(worker, std::stoi(arguments[kCallerId]));

  close(kLifeline);
  // This follows the parent's thread, of which the keeper has just one.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != keeper) return EXIT_FAILURE;
  work();
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace offramp::offload::isolation

// NOLINTNEXTLINE(bugprone-exception-escape): the keeper reports that as any other crash.
int main(int count, char** arguments) {
  using namespace offramp::offload::isolation;
  if (count == kArgumentCount && std::string_view(arguments[kVersion]) == OFFRAMP_VERSION) return start(arguments);
  std::fputs("This program runs isolated drivers for Offramp " OFFRAMP_VERSION ", which starts it itself.\n", stderr);
  return 2;
}

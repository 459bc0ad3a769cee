#include "keeper.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "offload/isolation/channel.h"

namespace offramp::offload::isolation {
namespace {

std::string signal_name(int number) {
  static const std::map<int, const char*> names{
      {SIGABRT, "SIGABRT"}, {SIGALRM, "SIGALRM"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
      {SIGHUP, "SIGHUP"},   {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},   {SIGKILL, "SIGKILL"},
      {SIGPIPE, "SIGPIPE"}, {SIGQUIT, "SIGQUIT"}, {SIGSEGV, "SIGSEGV"}, {SIGSYS, "SIGSYS"},
      {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}, {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  return names.contains(number) ? names.at(number) : fmt::format("signal {}", number);
}

Packet describe_ending(int status) {
  if (WIFEXITED(status)) {
    const int code = WEXITSTATUS(status);
    return {code == 0 ? Packet::exited : Packet::crashed, 0, fmt::format("exited with status {}", code)};
  }
  const int number = WTERMSIG(status);
  const bool is_from_outside = number == SIGKILL || number == SIGTERM || number == SIGINT || number == SIGHUP;
  return {is_from_outside ? Packet::killed : Packet::crashed, 0, "died of " + signal_name(number)};
}

/// Gives a descriptor to read them from.
int catch_signals() {
  sigset_t caught;
  sigemptyset(&caught);
  for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&caught, number);
  sigprocmask(SIG_BLOCK, &caught, nullptr);
  return signalfd(-1, &caught, 0);
}

/// Kills the worker with all that it has forked, and gives its status.
int end_group(pid_t worker) {
  kill(-worker, SIGKILL);
  kill(worker, SIGKILL);
  // A process that is stuck in a device's kernel driver does not die until that returns. This one then ends without it.
  alarm(2);
  int status = 0;
  waitpid(worker, &status, 0);
  while (waitpid(-worker, nullptr, 0) > 0) continue;
  alarm(0);
  return status;
}

/// Reaps the orphans that have come to this process. The worker stays a zombie, so that its id is not reused.
bool has_ended(pid_t worker) {
  while (true) {
    siginfo_t ended{};
    waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT);
    if (ended.si_pid == 0 || ended.si_pid == worker) return ended.si_pid == worker;
    waitpid(ended.si_pid, nullptr, 0);
  }
}

/// Waits for something to happen, and says whether to go on.
bool await_signal(int signals) {
  pollfd watched[] = {{kLifeline, POLLIN}, {signals, POLLIN}};
  TEMP_FAILURE_RETRY(poll(watched, 2, -1));
  signalfd_siginfo caught{};
  return !watched[0].revents && read(signals, &caught, sizeof caught) > 0 && caught.ssi_signo == SIGCHLD;
}

}  // namespace

void keep(pid_t worker, pid_t caller) {
  close(kSocket);
  close(kMemory);
  const int signals = catch_signals();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // The lifeline stays open while a fork of the caller lives. This signal comes also when only the thread that spawned
  // this process ends, so it is just a cue to look.
  prctl(PR_SET_PDEATHSIG, SIGCHLD);

  bool is_working = true;
  if (signals >= 0 && getppid() == caller) {
    send_packet(kLifeline, {Packet::started});
    // It stays after the worker has gone, so that the caller has no zombie.
    do {
      if (!is_working || !has_ended(worker)) continue;
      is_working = false;
      send_packet(kLifeline, describe_ending(end_group(worker)));
    } while (await_signal(signals) && getppid() == caller);
  }
  if (is_working) end_group(worker);
  shutdown(kLifeline, SHUT_RDWR);
  _exit(0);
}

}  // namespace offramp::offload::isolation

#include "loops/control.h"

#include <fnmatch.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

namespace control {
namespace {

struct State {
  std::recursive_mutex mutex;
  std::map<std::string, std::string> settings;
  std::map<std::string, long> calls;  // by function, and under "" of all
  std::map<const void*, std::string> live;
  std::string log, report;
  long crash_matches = 0;
};

// Never destroyed, since a client may free its objects while the process ends.
State& state() {
  static auto* const state = new State;
  return *state;
}

void record(const char* kind, std::string line) {
  std::replace(line.begin(), line.end(), '\n', ' ');
  const std::lock_guard lock(state().mutex);
  state().log.append(kind).append("\t").append(line).append("\n");
}

bool is_chosen(const std::string& choice, const std::string& function) {
  if (choice.empty()) return false;
  const bool overall = std::isdigit(static_cast<unsigned char>(choice[0]));
  const size_t colon = choice.find(':');
  if (!overall && choice.substr(0, colon) != function) return false;
  if (!overall && colon == std::string::npos) return true;
  const long chosen = std::strtol(choice.c_str() + (overall ? 0 : colon + 1), nullptr, 10);
  const long number = state().calls[overall ? "" : function];
  return choice.back() == '+' ? number >= chosen : number == chosen;
}

void announce_crash(pid_t process) {
  if (std::FILE* file = std::fopen(setting("crashes").c_str(), "a")) {
    std::fprintf(file, "%d\n", process);
    std::fclose(file);
  }
}

[[noreturn]] void hang() {
  while (true) pause();
}

// Small numbers, so that they pass for a header with a kind and a size.
void scribble() {
  const uint64_t words[] = {1, 8};
  for (int descriptor = STDERR_FILENO + 1; descriptor < 16; ++descriptor) send(descriptor, words, sizeof words, 0);
}

void crash_if_chosen(const std::string& event) {
  const std::lock_guard lock(state().mutex);
  const std::string pattern = setting("crash");
  if (pattern.empty() || fnmatch(pattern.c_str(), event.c_str(), 0) != 0) return;
  const std::string number = std::to_string(++state().crash_matches), way = setting("crash_by");
  if (setting("crash_at", number) != number) return;
  announce_crash(getpid());
  if (way == "print") return static_cast<void>(std::puts("the driver says hello"));
  if (way == "scribble") return scribble();
  if (way == "exit" || way == "quit") std::exit(way == "exit" ? 3 : 0);
  if (way == "kill") std::raise(SIGKILL);
  if (way == "hang") hang();
  if (way == "fork") {
    const pid_t forked = fork();
    if (forked == 0) hang();
    announce_crash(forked);
  }
  std::abort();
}

__attribute__((constructor)) void crash_if_chosen_on_loading() { crash_if_chosen("dlopen"); }

__attribute__((destructor)) void write_report() {
  const std::string path = setting("report");
  if (std::FILE* file = path.empty() ? nullptr : std::fopen(path.c_str(), "w")) {
    std::fputs(test_driver_report(), file);
    std::fclose(file);
  }
}

}  // namespace

std::string setting(const std::string& key, const std::string& otherwise) {
  const std::lock_guard lock(state().mutex);
  if (const auto found = state().settings.find(key); found != state().settings.end()) return found->second;
  std::string variable = "TEST_DRIVER_";
  for (unsigned char letter : key) variable += static_cast<char>(std::toupper(letter));
  const char* value = std::getenv(variable.c_str());
  return value ? value : otherwise;
}

bool fails(const std::string& function) {
  const std::lock_guard lock(state().mutex);
  ++state().calls[""];
  ++state().calls[function];
  record("call", function);
  crash_if_chosen(function);
  if (!is_chosen(setting("fail"), function)) return false;
  record("failed", function);
  return true;
}

void note(const std::string& event) {
  record("note", event);
  crash_if_chosen(event);
}

void complain(const std::string& message) { record("complaint", message); }

Live::Live(const char* kind) {
  const std::lock_guard lock(state().mutex);
  state().live[this] = kind;
}

Live::~Live() {
  const std::lock_guard lock(state().mutex);
  crash_if_chosen("free " + state().live[this]);
  state().live.erase(this);
}

bool is_live(const void* object, const std::string& kind) {
  const std::lock_guard lock(state().mutex);
  const auto found = state().live.find(object);
  return found != state().live.end() && found->second == kind;
}

}  // namespace control

void test_driver_reset() {
  control::State& state = control::state();
  const std::lock_guard lock(state.mutex);
  state.settings.clear();
  state.calls.clear();
  state.log.clear();
  state.crash_matches = 0;
}

void test_driver_set(const char* key, const char* value) {
  control::State& state = control::state();
  const std::lock_guard lock(state.mutex);
  state.settings[key] = value;
  if (std::string(key) == "fail") state.calls.clear();
}

const char* test_driver_report() {
  control::State& state = control::state();
  const std::lock_guard lock(state.mutex);
  state.report = state.log;
  for (const auto& [object, kind] : state.live) state.report.append("live\t").append(kind).append("\n");
  return state.report.c_str();
}

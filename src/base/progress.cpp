#include "base/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include <fmt/core.h>

#include "base/log.h"

namespace offramp {
namespace {

constexpr std::chrono::seconds kPatience{1};
constexpr std::chrono::milliseconds kRedrawEvery{200};

bool shows_progress() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) && log_enabled(LogLevel::warning) && !(terminal && std::string_view(terminal) == "dumb");
}

/// A job in the background would write over the shell's prompt.
bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// In plain ASCII, each byte is one column wide.
[[gnu::cold]] std::string to_ascii(std::string_view text) {
  std::string plain;
  for (const unsigned char byte : text) {
    byte >= ' ' && byte <= '~' ? plain += static_cast<char>(byte) : plain += fmt::format("\\x{:02x}", byte);
  }
  return plain;
}

void write_to_stderr(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
  std::fflush(stderr);
}

/// The tasks of one process, and their line. A thread draws it for as long as there are any.
/// Its functions are `cold` so that they are compiled for size.
class StatusLine {
 public:
  static StatusLine& get() {
    static std::atomic<StatusLine*> latest{nullptr};  // never freed, for a static Session may outlive it
    StatusLine* line = latest.load();
    if (line && line->process_ == getpid()) return *line;
    // A fork leaves the thread behind, and the lock in any state.
    auto fresh = std::make_unique<StatusLine>();
    return latest.compare_exchange_strong(line, fresh.get()) ? *fresh.release() : *line;
  }

  [[gnu::cold]] void add(const Progress* owner, std::string text) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back({owner, std::move(text)});
    try {
      if (!painter_.joinable()) painter_ = std::thread([this] { paint(); });
    } catch (const std::system_error&) {
      tasks_.clear();  // the work matters more than its line
    }
  }

  [[gnu::cold]] void count(const Progress* owner, std::string count) {
    const std::lock_guard lock(mutex_);
    for (Task& task : tasks_) {
      if (task.owner == owner) task.count.swap(count);
    }
  }

  [[gnu::cold]] void remove(const Progress* owner) {
    std::unique_lock lock(mutex_);
    tasks_.remove_if([&](const Task& task) { return task.owner == owner; });
    if (!tasks_.empty() || !painter_.joinable()) return;
    erase();
    std::thread painter = std::move(painter_);
    lock.unlock();
    dismissed_.notify_all();
    painter.join();
  }

  [[gnu::cold]] void write_above(std::string_view text) {
    const std::lock_guard lock(mutex_);
    erase();
    write_to_stderr(text);
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Task {
    const Progress* owner;
    std::string text;
    std::string count{};
    Clock::time_point start = Clock::now();
  };

  [[gnu::cold]] void paint() {
    std::unique_lock lock(mutex_);
    while (painter_.get_id() == std::this_thread::get_id()) {
      const Clock::duration age = Clock::now() - tasks_.front().start;
      age < kPatience || is_in_background() ? erase() : draw(age / std::chrono::seconds(1));
      dismissed_.wait_for(lock, kRedrawEvery);
    }
  }

  [[gnu::cold]] void draw(int64_t seconds) {
    std::string line = "offramp";
    for (const Task& task : tasks_) line += ": " + task.text + (&task == &tasks_.back() ? "" : task.count);
    const std::string figures = fmt::format("{} ({} s)", tasks_.back().count, seconds);
    // Some terminals wrap as soon as the last column is written.
    const size_t room = terminal_width() - 1;
    if (line.size() + figures.size() > room) line = line.substr(0, room - std::min(room, figures.size() + 3)) + "...";
    write_to_stderr(fmt::format("\r{}\x1b[K", (line + figures).substr(0, room)));
    drawn_ = true;
  }

  void erase() {
    if (drawn_) write_to_stderr("\r\x1b[K");
    drawn_ = false;
  }

  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable dismissed_;
  /// The oldest first.
  std::list<Task> tasks_;
  std::thread painter_;
  bool drawn_ = false;
};

}  // namespace

Progress::Progress(std::string_view task) : shown_(shows_progress()) {
  if (shown_) StatusLine::get().add(this, to_ascii(task));
}

Progress::~Progress() {
  if (shown_) StatusLine::get().remove(this);
}

void Progress::advance(size_t done, size_t total) {
  if (shown_) StatusLine::get().count(this, fmt::format(" {}/{}", done, total));
}

void write_above_progress(std::string_view lines) { StatusLine::get().write_above(lines); }

}  // namespace offramp

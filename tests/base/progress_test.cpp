#include "base/progress.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <regex>
#include <thread>

#include "base/log.h"

namespace offramp {
namespace {

auto threads_alive() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

/// Standard error is a terminal of 70 columns.
class ProgressOnATerminal : public testing::Test {
 protected:
  void SetUp() override {
    if (!log_enabled(LogLevel::warning)) GTEST_SKIP() << "OFFRAMP_LOG turns progress off";
    ASSERT_TRUE(master_ >= 0 && grantpt(master_) == 0 && unlockpt(master_) == 0);
    const int slave = open(ptsname(master_), O_WRONLY | O_NOCTTY);
    ASSERT_EQ(dup2(slave, STDERR_FILENO), STDERR_FILENO);
    close(slave);
    resize(70);
    setenv("TERM", "xterm", 1);
  }

  void TearDown() override {
    dup2(saved_, STDERR_FILENO);
    close(saved_);
    close(master_);
  }

  void resize(unsigned short columns) const {
    const winsize size{.ws_col = columns};
    ioctl(master_, TIOCSWINSZ, &size);
  }

  /// Reads until the terminal shows just `pattern`, and says whether it came to.
  testing::AssertionResult comes_to_show(const std::string& pattern) {
    const std::regex expected(pattern);
    pollfd readable{master_, POLLIN, 0};
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    for (char byte = 0; !std::regex_match(screen_, expected);) {
      if (std::chrono::steady_clock::now() > deadline) return testing::AssertionFailure() << "it shows " << screen_;
      if (poll(&readable, 1, 100) > 0 && read(master_, &byte, 1) == 1) show(byte);
    }
    return testing::AssertionSuccess();
  }

 private:
  void show(char byte) {
    received_ += byte;
    if (received_.ends_with("\x1b[K")) {
      screen_.resize(cursor_);
    } else if (byte == '\r') {
      cursor_ = screen_.rfind('\n') + 1;
    } else if (byte != '\x1b' && !received_.ends_with("\x1b[")) {
      if (byte == '\n') cursor_ = screen_.size();
      screen_.replace(cursor_++, 1, 1, byte);
    }
  }

  const int master_ = posix_openpt(O_RDWR | O_NOCTTY);
  const int saved_ = dup(STDERR_FILENO);
  std::string received_;
  std::string screen_;
  size_t cursor_ = 0;
};

TEST_F(ProgressOnATerminal, ShowsNestedTasksBelowTheLogAndLeavesNoTrace) {
  {
    Progress outer("measuring");
    ASSERT_TRUE(comes_to_show(R"(offramp: measuring \([1-9]\d* s\))"));
    outer.advance(2, 7);
    {
      Progress inner("compiling \x1b[2J\n\xff");
      inner.advance(1, 3);
      ASSERT_TRUE(comes_to_show(R"(offramp: measuring 2/7: compiling \\x1b\[2J\\x0a\\xff 1/3 \(\d+ s\))"));
    }
    log_message(LogLevel::warning, "no");
    ASSERT_TRUE(comes_to_show(R"(offramp: warning: no\nofframp: measuring 2/7 \(\d+ s\))"));
  }
  EXPECT_TRUE(comes_to_show("offramp: warning: no\n"));
}

TEST_F(ProgressOnATerminal, FitsTheWidth) {
  Progress progress(std::string(100, 'x'));
  progress.advance(1, 2);
  ASSERT_TRUE(comes_to_show(R"((?=.{69}$)offramp: x+\.\.\. 1/2 \(\d+ s\))"));
  resize(6);
  EXPECT_TRUE(comes_to_show(R"(\.\.\. 1)"));
}

TEST_F(ProgressOnATerminal, ServesSeveralThreads) {
  const auto work = [] {
    for (int i = 0; i < 50; ++i) Progress("brief").advance(i, 50);
  };
  std::array<std::thread, 3> threads;
  for (std::thread& thread : threads) thread = std::thread(work);
  const Progress progress("long");
  for (std::thread& thread : threads) thread.join();
  EXPECT_TRUE(comes_to_show(R"(offramp: long \(\d+ s\))"));
}

TEST_F(ProgressOnATerminal, StartsAfreshInAForkedChild) {
#if defined(OFFRAMP_NO_THREADS_AFTER_FORK)
  GTEST_SKIP() << "ThreadSanitizer and qemu cannot start threads in the child of a threaded process";
#endif
  auto inherited = std::make_unique<Progress>("parent");
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    inherited.reset();
    auto own = std::make_unique<Progress>("child");
    const bool shown = comes_to_show(R"(offramp: child \(\d+ s\))");
    own.reset();
    _exit(shown ? 0 : 1);
  }
  inherited.reset();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(ProgressOnATerminal, HasNoThreadOnADumbTerminalOrInAFile) {
  const auto before = threads_alive();
  setenv("TERM", "dumb", 1);
  const Progress dumb("unseen");
  EXPECT_LE(threads_alive(), before);

  setenv("TERM", "xterm", 1);
  const int file = open("/dev/null", O_WRONLY);
  dup2(file, STDERR_FILENO);
  close(file);
  const Progress redirected("unseen");
  EXPECT_LE(threads_alive(), before);
}

}  // namespace
}  // namespace offramp

#include "base/log.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <fmt/core.h>

#include "base/progress.h"

#ifdef __ANDROID__
#include <android/log.h>
#endif

namespace offramp {
namespace {

constexpr std::array<std::string_view, 4> kLevelNames{"error", "warning", "info", "debug"};

void write_line(LogLevel level, std::string_view message) {
#ifdef __ANDROID__
  // An app's stderr goes nowhere. A command's, under adb, is still written below.
  constexpr std::array priorities{ANDROID_LOG_ERROR, ANDROID_LOG_WARN, ANDROID_LOG_INFO, ANDROID_LOG_DEBUG};
  __android_log_write(priorities[static_cast<size_t>(level)], "offramp", std::string(message).c_str());
#endif
  write_above_progress(fmt::format("offramp: {}: {}\n", kLevelNames[static_cast<size_t>(level)], message));
}

LogLevel level_from_environment() {
  const char* name = std::getenv("OFFRAMP_LOG");
  if (!name || !*name) return LogLevel::warning;
  const auto* found = std::ranges::find(kLevelNames, name);
  if (found != kLevelNames.end()) return static_cast<LogLevel>(found - kLevelNames.begin());
  write_line(LogLevel::warning, fmt::format("OFFRAMP_LOG is '{}'; expected error, warning, info or debug", name));
  return LogLevel::warning;
}

}  // namespace

bool log_enabled(LogLevel level) {
  static const LogLevel threshold = level_from_environment();
  return level <= threshold;
}

void log_message(LogLevel level, std::string_view message) {
  if (log_enabled(level)) write_line(level, message);
}

}  // namespace offramp

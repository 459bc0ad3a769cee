#include "offload/isolation/crash_log.h"

#include <sstream>

#include "base/error.h"
#include "base/log.h"

namespace offramp::offload::isolation {

CrashLog::CrashLog(const Cache* cache, std::string key) : cache_(cache), key_(std::move(key)), entries_(read()) {}

CrashLog::Entry* CrashLog::find(const std::string& call) {
  const auto found = entries_.find(call);
  return found == entries_.end() ? nullptr : &found->second;
}

const Crash& CrashLog::add(const std::string& call, Crash crash) {
  crash.is_certain |= entries_.erase(call) > 0;
  const Entry& entry = entries_.emplace(call, Entry{std::move(crash)}).first->second;
  write(call);
  return entry.crash;
}

void CrashLog::forget(const std::string& call) {
  if (entries_.erase(call) > 0) write(call);
}

std::map<std::string, CrashLog::Entry> CrashLog::read() const {
  std::map<std::string, Entry> entries;
  const std::optional<SharedBytes> saved = cache_ ? cache_->read(key_) : std::nullopt;
  std::istringstream lines{saved ? std::string(saved->view) : ""};
  lines.imbue(std::locale::classic());
  std::string call, text;
  bool is_certain = false;
  for (double hung = 0; std::getline(lines >> call >> is_certain >> hung >> std::ws, text);) {
    entries.emplace(call, Entry{Crash(text, is_certain, hung), true});
  }
  return entries;
}

void CrashLog::write(const std::string& call) const {
  if (!cache_) return;
  std::map<std::string, Entry> entries = read();
  entries.erase(call);
  if (const auto ours = entries_.find(call); ours != entries_.end()) entries.emplace(*ours);
  std::string lines;
  for (const auto& [name, entry] : entries) {
    lines += fmt::format("{} {:d} {} {}\n", name, entry.crash.is_certain, entry.crash.hung_seconds, entry.crash.what());
  }
  try {
    cache_->write(key_, lines);
  } catch (const Error& error) {
    log_message(LogLevel::warning, fmt::format("a driver's crash will not be remembered: {}", error.what()));
  }
}

}  // namespace offramp::offload::isolation

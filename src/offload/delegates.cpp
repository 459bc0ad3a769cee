#include "offload/delegates.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "offload/isolation/guard.h"

namespace offramp::offload {
namespace {

Delegate open_delegate(const std::string& text, const SessionOptions& options, const Delegates& owner) {
  const Spec spec = parse_spec(text);
  if (spec.name == kAuto) fail(ErrorCode::invalid_input, "auto has no options; name a delegate before it to give some");
  Delegate delegate;
  DelegateCall opening;
  try {
    const auto warn = [&](const std::string& message) { owner.warn(message); };
    delegate.device =
        std::make_shared<Device>(options.isolate ? isolation::guard(spec, options.driver_timeout, owner.cache(), warn)
                                                 : std::make_unique<LocalDriver>(spec),
                                 spec, opening);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::device) throw;
    delegate.problem = error.what();
  }
  delegate.name = delegate.device ? delegate.device->name() : opening.name.empty() ? spec.name : opening.name;
  return delegate;
}

}  // namespace

Delegates::Delegates(const SessionOptions& options) : may_fall_back_(options.fallback), tracer_(options.tracer) {
  if (!options.cache_dir.empty()) cache_.emplace(options.cache_dir);
  for (const std::string& text : options.delegates) {
    text == kAuto ? add_present(options) : delegates_.push_back(open_delegate(text, options, *this));
  }
  if (delegates_.empty()) delegates_.push_back({std::string(kAuto), nullptr, "no device is present"});
}

void Delegates::fall_back_for_absent() const {
  for (const Delegate& delegate : delegates_) {
    if (delegate.device) continue;
    if (delegate.name != kAuto) {
      fall_back(fmt::format("{} cannot be used: {}", delegate.name, delegate.problem));
    } else if (!may_fall_back_) {
      // No warning otherwise: most machines have no accelerator, and "auto" is meant for all.
      fall_back("auto finds no device");
    }
  }
}

void Delegates::add_present(const SessionOptions& options) {
  for (const offramp_delegate* table : built_in_delegates()) {
    const auto names_it = [&](const std::string& text) { return parse_spec(text).name == table->name; };
    const bool is_open = std::ranges::count(delegates_, table->name, &Delegate::name) > 0;
    if (is_open || std::ranges::any_of(options.delegates, names_it)) continue;
    Delegate delegate = open_delegate(table->name, options, *this);
    if (delegate.device) {
      delegates_.push_back(std::move(delegate));
    } else {
      log_message(LogLevel::info, fmt::format("auto leaves out {}: {}", delegate.name, delegate.problem));
    }
  }
}

std::string Delegates::absence() const {
  std::vector<std::string> problems;
  for (const Delegate& delegate : delegates_) {
    if (delegate.device) return "";
    problems.push_back(delegate.name + ": " + delegate.problem);
  }
  return join(problems, "; ");
}

void Delegates::add_finding(const std::string& key, SharedBytes finding) const {
  const std::lock_guard lock(mutex_);
  findings_[key] = std::move(finding);
}

SavedBundles Delegates::findings() const {
  const std::lock_guard lock(mutex_);
  return findings_;
}

void Delegates::warn(const std::string& message) const {
  const std::lock_guard lock(mutex_);
  if (said_.insert(message).second) log_message(LogLevel::warning, message);
}

void Delegates::fall_back(const std::string& failure) const {
  if (!may_fall_back_) fail(ErrorCode::device, "{} (fallback is off)", failure);
  warn("falling back, because " + failure);
}

std::string abridge(std::vector<std::string> items, std::string_view separator) {
  constexpr size_t kShown = 8;
  if (items.size() > kShown + 1) {
    items[kShown] = fmt::format("and {} more", items.size() - kShown);
    items.resize(kShown + 1);
  }
  return join(items, separator);
}

}  // namespace offramp::offload

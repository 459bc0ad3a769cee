#include "offload/call.h"

#include "base/error.h"
#include "base/log.h"

namespace offramp::offload {
namespace {

static_assert(OFFRAMP_LOG_ERROR == static_cast<int>(LogLevel::error) &&
              OFFRAMP_LOG_DEBUG == static_cast<int>(LogLevel::debug));

DelegateCall& call_of(const offramp_host* host) { return *static_cast<DelegateCall*>(const_cast<offramp_host*>(host)); }

std::string text_or_empty(const char* text) { return text ? text : ""; }

delegate::Traits read_traits(const offramp_traits& plain) {
  delegate::Traits traits{text_or_empty(plain.identity), {}, (plain.flags & OFFRAMP_CHANNELS_FIRST) != 0};
  for (int dtype = 0; dtype <= OFFRAMP_BOOL; ++dtype) {
    if (plain.dtypes >> dtype & 1) traits.dtypes.push_back(static_cast<DType>(dtype));
  }
  const bool has_only_halves = traits.takes(DType::float16) && !traits.takes(DType::float32);
  traits.half_precision = (plain.flags & OFFRAMP_HALF_PRECISION) != 0 || has_only_halves;
  traits.identity_has_options = (plain.flags & OFFRAMP_IDENTITY_HAS_OPTIONS) != 0;
  return traits;
}

}  // namespace

DelegateCall::DelegateCall(std::vector<Event>* events) : offramp_host{}, events(events) {
  while (log_level < OFFRAMP_LOG_DEBUG && log_enabled(static_cast<LogLevel>(log_level + 1))) ++log_level;
  log = [](int32_t level, const char* message) {
    log_message(static_cast<LogLevel>(std::clamp<int32_t>(level, 0, OFFRAMP_LOG_DEBUG)), text_or_empty(message));
  };
  explain = [](const offramp_host* host, const char* text) { call_of(host).reason = text_or_empty(text); };
  add_device = [](const offramp_host* host, const char* name, const char* problem) {
    call_of(host).devices.push_back({text_or_empty(name), text_or_empty(problem)});
  };
  set_traits = [](const offramp_host* host, const offramp_traits* plain) {
    call_of(host).traits = read_traits(*plain);
  };
  cache_folder = [](const offramp_host* host) {
    DelegateCall& call = call_of(host);
    call.asked_for_folder = true;
    if (call.make_folder && call.folder.empty()) call.folder = call.make_folder();
    return call.folder.empty() ? nullptr : call.folder.c_str();
  };
  write = [](const offramp_host* host, const void* bytes, size_t size) {
    call_of(host).written.append(static_cast<const char*>(bytes), size);
  };
  if (!events) return;
  add_event = [](const offramp_host* host, const offramp_event* event) {
    call_of(host).events->push_back(
        {text_or_empty(event->name), event->node, event->value, text_or_empty(event->unit)});
  };
}

void DelegateCall::check(int32_t status) const {
  if (status == OFFRAMP_DELEGATE_OK) return;
  fail(status == OFFRAMP_DELEGATE_BAD_OPTION ? ErrorCode::invalid_input : ErrorCode::device, "{}",
       reason.empty() ? "the delegate gave no reason" : reason);
}

std::vector<offramp_option> flat_options(const Spec& spec) {
  std::vector<offramp_option> options;
  options.reserve(spec.options.size());
  for (const auto& [key, value] : spec.options) options.push_back({key.c_str(), value.c_str()});
  return options;
}

}  // namespace offramp::offload

#include "offload/call.h"

#include "base/error.h"
#include "base/log.h"
#include "base/shortage.h"

namespace offramp::offload {
namespace {

static_assert(OFFRAMP_LOG_ERROR == static_cast<int>(LogLevel::error) &&
              OFFRAMP_LOG_DEBUG == static_cast<int>(LogLevel::debug));

template <class Action>
void serve(const offramp_host* host, const Action& action) {
  DelegateCall& call = *static_cast<DelegateCall*>(const_cast<offramp_host*>(host));
  try {
    action(call);
  } catch (const std::bad_alloc&) {
    call.ran_out_of_memory = true;
  }
}

std::string text_or_empty(const char* text) { return text ? text : ""; }

}  // namespace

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

DelegateCall::DelegateCall(std::vector<Event>* events) : offramp_host{}, events(events) {
  while (log_level < OFFRAMP_LOG_DEBUG && log_enabled(static_cast<LogLevel>(log_level + 1))) ++log_level;
  log = [](int32_t level, const char* message) {
    try {
      log_message(static_cast<LogLevel>(std::clamp<int32_t>(level, 0, OFFRAMP_LOG_DEBUG)), text_or_empty(message));
    } catch (const std::bad_alloc&) {
      std::fputs("offramp: a line of a delegate's log is lost, for lack of memory\n", stderr);
    }
  };
  explain = [](const offramp_host* host, const char* text) {
    serve(host, [&](DelegateCall& call) { call.reason = text_or_empty(text); });
  };
  add_device = [](const offramp_host* host, const char* name, const char* problem) {
    serve(host, [&](DelegateCall& call) { call.devices.push_back({text_or_empty(name), text_or_empty(problem)}); });
  };
  set_traits = [](const offramp_host* host, const offramp_traits* plain) {
    serve(host, [&](DelegateCall& call) { call.traits = read_traits(*plain); });
  };
  cache_folder = [](const offramp_host* host) {
    const char* path = nullptr;
    serve(host, [&](DelegateCall& call) { path = call.give_folder().empty() ? nullptr : call.folder.c_str(); });
    return path;
  };
  write = [](const offramp_host* host, const void* bytes, size_t size) {
    serve(host, [&](DelegateCall& call) { call.written.append(static_cast<const char*>(bytes), size); });
  };
  if (!events) return;
  add_event = [](const offramp_host* host, const offramp_event* event) {
    serve(host, [&](DelegateCall& call) {
      call.events->push_back({text_or_empty(event->name), event->node, event->value, text_or_empty(event->unit)});
    });
  };
}

const std::string& DelegateCall::give_folder() {
  asked_for_folder = true;
  if (make_folder && folder.empty()) folder = make_folder();
  return folder;
}

void DelegateCall::check(int32_t status) const {
  if (ran_out_of_memory || status == OFFRAMP_DELEGATE_OUT_OF_MEMORY) {
    ++shortages;
    fail(ErrorCode::limit, "out of memory in a call to a delegate");
  }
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

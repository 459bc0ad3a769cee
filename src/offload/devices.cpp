#include "offramp/devices.h"

#include <algorithm>

#include "base/error.h"
#include "offload/call.h"

namespace offramp {
namespace {

void add_devices(const offload::Spec& spec, std::vector<DeviceInfo>& infos) {
  offload::DelegateCall call;
  DeviceInfo info{spec.name};
  const offramp_delegate* table = nullptr;
  try {
    table = &offload::find_delegate(spec);
    info.delegate = table->name;
    if (table->note) info.note = table->note;
    const std::vector<offramp_option> options = offload::flat_options(spec);
    call.check(table->list_devices(&call, options.data(), options.size()));
    if (call.devices.empty()) call.devices.push_back({"", "it finds no device"});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::device) fail(error.code(), "{}{}", table ? info.delegate + ": " : "", error.what());
    call.devices = {{"", error.what()}};
  }
  for (const delegate::Listing& device : call.devices) {
    info.name = device.name;
    info.available = device.problem.empty();
    info.reason = info.available ? std::nullopt : std::optional(device.problem);
    infos.push_back(info);
  }
}

}  // namespace

std::vector<DeviceInfo> devices(const std::vector<std::string>& delegates) {
  std::vector<DeviceInfo> infos;
  for (const std::string& text : delegates) {
    if (text != offload::kAuto) add_devices(offload::parse_spec(text), infos);
  }
  if (!delegates.empty() && std::ranges::count(delegates, offload::kAuto) == 0) return infos;
  for (const offramp_delegate* table : offload::built_in_delegates()) {
    if (std::ranges::count(infos, table->name, &DeviceInfo::delegate) == 0) add_devices({table->name}, infos);
  }
  return infos;
}

}  // namespace offramp

#include "nnapi/target.h"

#include <algorithm>

#include <fmt/core.h>

#include "common/options.h"
#include "offramp/delegate/graph.h"

namespace offramp::delegate::nnapi {
namespace {

constexpr std::string_view kReferenceDevice = "nnapi-reference";

const char* type_name(abi::DeviceType type) {
  switch (type) {
    case abi::DeviceType::cpu: return "CPU";
    case abi::DeviceType::gpu: return "GPU";
    case abi::DeviceType::accelerator: return "accelerator";
    default: return "other";
  }
}

std::string described(const std::vector<DeviceInfo>& devices) {
  std::string text;
  for (const DeviceInfo& device : devices) {
    text += fmt::format("{}{} ({})", text.empty() ? "the devices are " : ", ", device.name, type_name(device.type));
  }
  return text.empty() ? "there are no devices" : text;
}

}  // namespace

Settings::Settings(const Options& options)
    : library(read_library(options).value_or("libneuralnetworks.so")),
      relax_fp16(options.flag("relax_fp16").value_or(true)),
      only_accelerators(options.flag("only_accelerators").value_or(false)),
      no_cpu_device(options.flag("no_cpu_device").value_or(false)),
      devices(options.list("devices")),
      preference(
          options
              .choice<abi::Preference>("preference", {{"low_power", abi::Preference::low_power},
                                                      {"fast_single_answer", abi::Preference::fast_single_answer},
                                                      {"sustained_speed", abi::Preference::sustained_speed}})
              .value_or(abi::Preference::fast_single_answer)) {
  if (devices.size() > 1 && std::ranges::count(devices, "any") > 0) {
    throw BadOption("devices", *options.text("devices"), "either names or 'any'");
  }
}

std::vector<DeviceInfo> find_devices(const Api& api) {
  uint32_t count = 0;
  if (api.level >= 29) api.count_devices(&count);
  std::vector<DeviceInfo> devices(count);
  for (uint32_t i = 0; i < count; ++i) {
    abi::Device* handle = nullptr;
    const char* name = nullptr;
    const char* version = nullptr;
    api.get_device(i, &handle);
    api.device_name(handle, &name);
    api.device_version(handle, &version);
    devices[i] = {handle, name ? name : "", version ? version : ""};
    api.device_type(handle, &devices[i].type);
    api.device_level(handle, &devices[i].level);
  }
  return devices;
}

std::string exclusion(const DeviceInfo& device, const Settings& settings) {
  if (settings.any_device()) return "";
  if (!settings.devices.empty()) return std::ranges::count(settings.devices, device.name) ? "" : "it is not in devices";
  if (device.name == kReferenceDevice) return "it is slower than Offramp's CPU, so it is used only if named in devices";
  if (settings.only_accelerators && device.type != abi::DeviceType::accelerator) return "only_accelerators is set";
  if (settings.no_cpu_device && device.type == abi::DeviceType::cpu) return "no_cpu_device is set";
  return "";
}

std::string missing_device(const std::vector<DeviceInfo>& present, const Settings& settings) {
  if (settings.any_device()) return "";
  for (const std::string& name : settings.devices) {
    if (std::ranges::count(present, name, &DeviceInfo::name) == 0) {
      return fmt::format("there is no device named '{}'; {}", name, described(present));
    }
  }
  return "";
}

Target::Target(Settings chosen)
    : settings(std::move(chosen)), api(settings.library), identity(fmt::format("NNAPI level {}", api.level)) {
  if (api.level < 29) {
    require(settings.any_device(),
            fmt::format("devices cannot be chosen at NNAPI level {}, so the slow reference device might take the "
                        "model; devices=any accepts that",
                        api.level));
    level = api.level;
    return;
  }

  const std::vector<DeviceInfo> present = find_devices(api);
  const std::string problem = missing_device(present, settings);
  require(problem.empty(), problem);
  for (const DeviceInfo& device : present) {
    if (!exclusion(device, settings).empty()) continue;
    devices.push_back(device.handle);
    level = std::max(level, std::min(device.level, api.level));
    identity += fmt::format("; {} {} at level {}", device.name, device.version, device.level);
    names += (names.empty() ? "" : " or ") + device.name;
  }
  require(!devices.empty(), fmt::format("no device matches the options, and {} is used only if named in devices; {}",
                                        kReferenceDevice, described(present)));
}

}  // namespace offramp::delegate::nnapi

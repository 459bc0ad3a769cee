#include "opencl/hardware.h"

#include <fmt/core.h>

#include <cctype>

#include "offramp/delegate/graph.h"

namespace offramp::delegate::opencl {
namespace {

/// A failure means that there are none: a loader without drivers, or a platform without devices.
template <class Function, class... Arguments>
std::vector<Object> list_objects(Function function, Arguments... arguments) {
  uint32_t count = 0;
  if (function(arguments..., 0, nullptr, &count) != 0 || count == 0) return {};
  std::vector<Object> objects(count);
  return function(arguments..., count, objects.data(), nullptr) == 0 ? objects : std::vector<Object>();
}

std::string find_problem(const Api& api, const Hardware& hardware) {
  const auto has = [&](uint32_t key) { return query<uint32_t>(api.GetDeviceInfo, hardware.device, key) != 0; };
  if (!has(info::kAvailable)) return "it is not available";
  if (!has(info::kHasCompiler)) return "its driver has no compiler";
  if (!has(info::kLittleEndian)) return "it is big-endian";
  if (hardware.versions.starts_with("OpenCL 1.0") || hardware.versions.starts_with("OpenCL 1.1")) {
    return "it does not have OpenCL 1.2";
  }
  const auto floats = query<uint64_t>(api.GetDeviceInfo, hardware.device, info::kFloatAbilities);
  return floats & kHasInfinityAndNan ? "" : "its floats have no infinity or NaN";
}

Hardware describe_hardware(const Api& api, Object platform, Object device) {
  const auto text = [&](uint32_t key) { return query_text(api.GetDeviceInfo, device, key); };
  const auto number = [&](uint32_t key) { return query<uint64_t>(api.GetDeviceInfo, device, key); };
  Hardware hardware{.platform = platform,
                    .device = device,
                    .name = text(info::kDeviceName),
                    .versions = text(info::kDeviceVersion) + ", driver " + text(info::kDriverVersion),
                    .is_gpu = (number(info::kDeviceType) & kGpuType) != 0,
                    .is_unified = query<uint32_t>(api.GetDeviceInfo, device, info::kUnifiedMemory) != 0,
                    .can_divide_exactly = (number(info::kFloatAbilities) & kExactDivision) != 0,
                    .most_group_items = query<size_t>(api.GetDeviceInfo, device, info::kMostGroupItems),
                    .local_bytes = number(info::kLocalMemory),
                    .largest_buffer = number(info::kLargestBuffer),
                    .global_bytes = number(info::kGlobalMemory)};
  hardware.is_cpu = !hardware.is_gpu && (number(info::kDeviceType) & kCpuType) != 0;
  query_bytes(api.GetDeviceInfo, device, info::kMostItemsByDimension)
      .copy(reinterpret_cast<char*>(hardware.most_items.data()), sizeof(hardware.most_items));
  hardware.problem = hardware.most_items[2] == 0 ? "it has fewer than three dimensions" : find_problem(api, hardware);
  return hardware;
}

std::string in_lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

}  // namespace

std::vector<Hardware> find_hardware(const Api& api) {
  std::vector<Hardware> all;
  for (Object platform : list_objects(api.GetPlatformIDs)) {
    for (Object device : list_objects(api.GetDeviceIDs, platform, kAllTypes)) {
      try {
        all.push_back(describe_hardware(api, platform, device));
      } catch (const std::runtime_error& error) {
        all.push_back({.name = "a device that does not answer", .problem = error.what()});
      }
    }
  }
  return all;
}

Hardware choose_hardware(const std::vector<Hardware>& all, const std::optional<std::string>& wanted) {
  require(!all.empty(), "no OpenCL driver has a device");
  // A name such as "Adreno 750" has a number too, which no index reaches.
  const bool is_index = wanted && wanted->size() <= 2 && wanted->find_first_not_of("0123456789") == wanted->npos;
  std::string listing;
  for (size_t i = 0; i < all.size(); ++i) {
    const bool matches = !wanted    ? all[i].is_gpu && all[i].problem.empty()
                         : is_index ? *wanted == std::to_string(i)
                                    : in_lower_case(all[i].name).find(in_lower_case(*wanted)) != std::string::npos;
    if (matches) {
      require(all[i].problem.empty(), all[i].name + " cannot be used: " + all[i].problem);
      return all[i];
    }
    listing += fmt::format("{}{} ({})", i > 0 ? ", " : "", i, all[i].name);
  }
  throw std::runtime_error(wanted ? fmt::format("no device is '{}'; there are {}", *wanted, listing)
                                  : "there is no GPU to use; device=INDEX chooses among " + listing);
}

}  // namespace offramp::delegate::opencl

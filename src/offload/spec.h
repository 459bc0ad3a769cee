#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "offramp/delegate.h"

namespace offramp::offload {

/// Stands for each built-in delegate that finds a device.
constexpr std::string_view kAuto = "auto";

/// A delegate as the user names it.
struct Spec {
  /// A built-in one's, or the path of a plug-in.
  std::string name;
  std::map<std::string, std::string> options{};
};

/// Reads "name:key=value,key=value". Throws `invalid_input`, or `limit` for a text of more than 16 KiB.
Spec parse_spec(std::string_view text);

std::vector<const offramp_delegate*> built_in_delegates();

/// Throws `invalid_input` for an unknown name or key, and `device` for a plug-in that cannot be used.
const offramp_delegate& find_delegate(const Spec& spec);

}  // namespace offramp::offload

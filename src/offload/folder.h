#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>
#include <vector>

namespace offramp::offload {

// std::filesystem's iterators end the program when an allocation fails. Another process may change a folder meanwhile,
// which only cuts these short.

/// None where it cannot be read.
std::vector<std::string> names_in(const std::string& folder);

/// Visits all that lies under `path`, and then `path` itself. It follows no symbolic link.
void walk(const std::string& path, const std::function<void(const std::string& path, const struct stat&)>& visit);

}  // namespace offramp::offload

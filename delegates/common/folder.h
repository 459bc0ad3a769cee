#pragma once

#include <dirent.h>

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

namespace offramp::delegate {

/// None where it cannot be read. std::filesystem's iterators would end the program when an allocation fails.
inline std::vector<std::filesystem::path> paths_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (const std::string_view name = entry->d_name; name != "." && name != "..") paths.push_back(folder / name);
  }
  return paths;
}

}  // namespace offramp::delegate

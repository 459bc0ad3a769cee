#include "offload/folder.h"

#include <dirent.h>

#include <memory>
#include <string_view>

namespace offramp::offload {

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (const std::string_view name = entry->d_name; name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

void walk(const std::string& path, const std::function<void(const std::string&, const struct stat&)>& visit) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return;
  if (S_ISDIR(status.st_mode)) {
    for (const std::string& name : names_in(path)) walk(std::string(path).append("/").append(name), visit);
  }
  visit(path, status);
}

}  // namespace offramp::offload

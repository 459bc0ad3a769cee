#include "offload/cache.h"

#include <algorithm>
#include <map>

#include "base/digest.h"
#include "base/error.h"
#include "base/write_file.h"

namespace offramp::offload {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigits = 32;
constexpr std::string_view kEntry = ".offramp";
constexpr std::string_view kDriver = ".driver";
constexpr std::string_view kPartial = ".partial";

std::string seal(const std::string& key, std::string_view bytes) { return Digest().add(key).add(bytes).hex(); }

/// Another process may change the folder meanwhile, which only cuts the list short.
template <class Iterator>
std::vector<fs::path> contents(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (Iterator item(folder, error); !error && item != Iterator(); item.increment(error)) paths.push_back(item->path());
  return paths;
}

uintmax_t size_on_disk(const fs::path& path) {
  std::vector<fs::path> files = contents<fs::recursive_directory_iterator>(path);
  files.push_back(path);
  uintmax_t total = 0;
  for (const fs::path& file : files) {
    constexpr uintmax_t kBlock = 4096;
    std::error_code error;
    const uintmax_t size = fs::file_size(file, error);
    total += error ? 0 : std::max(size, kBlock);
  }
  return total;
}

}  // namespace

Cache::Cache(const fs::path& folder, uintmax_t limit) : limit_(limit) {
  // The working directory may have changed by the time that new shapes are compiled.
  std::error_code ignored;
  folder_ = fs::absolute(folder, ignored);
}

fs::path Cache::place(const std::string& key, std::string_view extension) const {
  return folder_ / (key + std::string(extension));
}

std::optional<SharedBytes> Cache::read(const std::string& key) const {
  SharedBytes file;
  try {
    file = map_file(place(key, kEntry));
  } catch (const Error&) {
    return std::nullopt;
  }
  if (file.view.size() < kDigits || !file.view.starts_with(seal(key, file.view.substr(kDigits)))) {
    remove(key);
    return std::nullopt;
  }
  std::error_code ignored;
  fs::last_write_time(place(key, kEntry), fs::file_time_type::clock::now(), ignored);
  file.view.remove_prefix(kDigits);
  return file;
}

void Cache::write(const std::string& key, std::string_view bytes) const {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) fail(ErrorCode::io, "cannot write to {}: {}", folder_.string(), error.message());
  write_file(place(key, kEntry), {seal(key, bytes), bytes});
  trim(key);
}

void Cache::remove(const std::string& key) const {
  std::error_code ignored;
  fs::remove(place(key, kEntry), ignored);
  fs::remove_all(place(key, kDriver), ignored);
}

std::string Cache::driver_folder(const std::string& key) const {
  std::error_code error;
  fs::create_directories(place(key, kDriver), error);
  return error ? "" : place(key, kDriver).string();
}

void Cache::trim(const std::string& kept) const {
  struct Use {
    fs::file_time_type time = fs::file_time_type::min();
    uintmax_t bytes = 0;
  };
  std::map<std::string, Use> uses;
  uintmax_t total = 0;
  for (const fs::path& path : contents<fs::directory_iterator>(folder_)) {
    const std::string name = path.filename().string();
    std::error_code error;
    const fs::file_time_type time = fs::last_write_time(path, error);
    if (error || name.find_first_not_of("0123456789abcdef") != kDigits) continue;
    // One this old was left by a process that was killed while writing.
    if (name.ends_with(kPartial) && fs::file_time_type::clock::now() - time > std::chrono::hours(1)) {
      fs::remove(path, error);
    }
    if (name.substr(kDigits) != kEntry && name.substr(kDigits) != kDriver) continue;
    Use& use = uses[name.substr(0, kDigits)];
    const uintmax_t bytes = size_on_disk(path);
    use = {std::max(use.time, time), use.bytes + bytes};
    total += bytes;
  }
  uses.erase(kept);
  while (total > limit_ && !uses.empty()) {
    const auto oldest = std::ranges::min_element(uses, {}, [](const auto& entry) { return entry.second.time; });
    remove(oldest->first);
    total -= oldest->second.bytes;
    uses.erase(oldest);
  }
}

}  // namespace offramp::offload

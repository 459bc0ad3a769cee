#include "offload/cache.h"

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <map>

#include "base/digest.h"
#include "base/error.h"
#include "base/write_file.h"
#include "offload/folder.h"

namespace offramp::offload {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigits = 32;
constexpr std::string_view kEntry = ".offramp";
constexpr std::string_view kDriver = ".driver";
constexpr std::string_view kPartial = ".partial";

std::string seal(const std::string& key, std::string_view bytes) { return Digest().add(key).add(bytes).hex(); }

}  // namespace

Cache::Cache(const fs::path& folder, uintmax_t limit) : limit_(limit) {
  // The working directory may have changed by the time that new shapes are compiled.
  std::error_code ignored;
  folder_ = fs::absolute(folder, ignored);
}

bool Cache::is_key(std::string_view text) {
  return text.size() == kDigits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

std::string_view Cache::extension_of(std::string_view name) {
  return is_key(name.substr(0, kDigits)) ? name.substr(kDigits) : "";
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
  try {
    write_file(place(key, kEntry), {seal(key, bytes), bytes});
  } catch (const Error&) {
    // What fills the disk may be the cache's own.
    trim(key);
    throw;
  }
  trim(key);
}

void Cache::remove(const std::string& key) const {
  for (const std::string_view extension : {kEntry, kDriver}) {
    walk(place(key, extension), [](const std::string& path, const struct stat&) { std::remove(path.c_str()); });
  }
}

std::string Cache::driver_folder(const std::string& key) const {
  std::error_code error;
  fs::create_directories(place(key, kDriver), error);
  return error ? "" : place(key, kDriver).string();
}

void Cache::trim(const std::string& kept) const {
  constexpr uintmax_t kBlock = 4096;
  constexpr double kSecondsToWrite = 3600;
  struct Use {
    double time = 0;
    uintmax_t bytes = 0;
  };
  std::map<std::string, Use> uses;
  uintmax_t total = 0;
  for (const std::string& name : names_in(folder_)) {
    const std::string_view extension = extension_of(name);
    const bool is_partial = extension.ends_with(kPartial);
    if (extension != kEntry && extension != kDriver && !is_partial) continue;
    walk(folder_ / name, [&](const std::string& path, const struct stat& status) {
      const double time =
          static_cast<double>(status.st_mtim.tv_sec) + 1e-9 * static_cast<double>(status.st_mtim.tv_nsec);
      if (is_partial) {
        // One this old was left by a process that was killed while writing.
        if (static_cast<double>(std::time(nullptr)) - time > kSecondsToWrite) std::remove(path.c_str());
        return;
      }
      const uintmax_t bytes = S_ISREG(status.st_mode) ? std::max<uintmax_t>(status.st_size, kBlock) : 0;
      Use& use = uses[name.substr(0, kDigits)];
      use = {std::max(use.time, time), use.bytes + bytes};
      total += bytes;
    });
  }
  uses.erase(kept);
  std::multimap<double, std::string> by_time;
  for (const auto& [key, use] : uses) by_time.emplace(use.time, key);
  for (const auto& [time, key] : by_time) {
    if (total <= limit_) break;
    remove(key);
    total -= uses[key].bytes;
  }
}

}  // namespace offramp::offload

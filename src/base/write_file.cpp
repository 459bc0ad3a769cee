#include "base/write_file.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>

#include "base/error.h"

namespace offramp {
namespace {

/// Returns the system's number for what went wrong, or zero.
int write_new(const std::filesystem::path& path, const std::vector<std::string_view>& parts) {
  // Writes of this size let Linux cache the file in huge pages, which are quicker to map and to read.
  std::vector<char> buffer(size_t{2} << 20);
  std::FILE* file = std::fopen(path.c_str(), "wbxe");
  if (!file) return errno;
  std::setvbuf(file, buffer.data(), _IOFBF, buffer.size());
  const auto put = [&](std::string_view part) {
    return part.empty() || std::fwrite(part.data(), part.size(), 1, file);
  };
  const bool written = std::ranges::all_of(parts, put) && std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  const int failure = written ? 0 : errno;
  return std::fclose(file) == 0 || !written ? failure : errno;
}

}  // namespace

void write_file(const std::filesystem::path& path, const std::vector<std::string_view>& parts) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    fail(ErrorCode::io, "cannot write {}: it is {}; expected a file", path.string(),
         fs::is_directory(status) ? "a folder" : "a pipe or a device");
  }
  // A symbolic link to a file stays one.
  const fs::path target = fs::weakly_canonical(path, error);
  const fs::path partial =
      target.parent_path() / fmt::format("{:.48}.{:08x}.partial", target.filename().string(), std::random_device()());
  if (!error) error.assign(write_new(partial, parts), std::generic_category());
  if (!error && fs::exists(status)) fs::permissions(partial, status.permissions(), error);
  if (!error) fs::rename(partial, target, error);
  if (!error) return;
  std::error_code ignored;
  fs::remove(partial, ignored);
  fail(ErrorCode::io, "cannot write {}: {}", path.string(), error.message());
}

}  // namespace offramp

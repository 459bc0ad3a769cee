#include "files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

#include "fail.h"

namespace offramp::cli {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::error_code last_error() { return {errno, std::generic_category()}; }

[[noreturn]] void cannot(std::string_view verb, const std::filesystem::path& path, std::error_code error) {
  fail(ErrorCode::io, "cannot {} {}: {}", verb, path.string(), error.message());
}

std::error_code write_all(const std::filesystem::path& path, const char* mode, std::string_view bytes) {
  File file(std::fopen(path.c_str(), mode));
  const bool written = file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
                       std::fflush(file.get()) == 0 &&
                       (fsync(fileno(file.get())) == 0 || errno == EINVAL);  // a pipe has nothing to sync
  return written && std::fclose(file.release()) == 0 ? std::error_code() : last_error();
}

/// A symbolic link to a file stays one, and the file keeps its permissions.
std::error_code replace_file(const std::filesystem::path& path, std::filesystem::file_status old,
                             std::string_view bytes) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error) return error;
  const fs::path target = fs::exists(old) ? fs::canonical(path, error) : path;
  const fs::path partial = target.parent_path() / fmt::format("offramp-{:08x}.partial", std::random_device()());
  if (!error) error = write_all(partial, "wbx", bytes);
  if (!error && fs::exists(old)) fs::permissions(partial, old.permissions(), error);
  if (!error) fs::rename(partial, target, error);
  if (error) std::remove(partial.c_str());
  return error;
}

}  // namespace

std::string read_file(const std::filesystem::path& path, size_t most_mebibytes) {
  const auto check_size = [&](uintmax_t size) {
    if (size <= uintmax_t{most_mebibytes} << 20) return;
    fail(ErrorCode::limit, "{} is larger than the limit of {} MiB", path.string(), most_mebibytes);
  };
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) cannot("read", path, last_error());

  std::string bytes;
  std::error_code has_no_size;
  if (const uintmax_t size = std::filesystem::file_size(path, has_no_size); !has_no_size) {
    check_size(size);
    bytes.reserve(size);
  }
  std::array<char, 1 << 16> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    check_size(bytes.size() + count);
    bytes.append(block.data(), count);
  }
  if (std::ferror(file.get())) cannot("read", path, last_error());
  return bytes;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::error_code error;
  const std::filesystem::file_status old = std::filesystem::status(path, error);
  const bool is_file = std::filesystem::exists(old) ? std::filesystem::is_regular_file(old) : path.has_filename();
  error = is_file ? replace_file(path, old, bytes) : write_all(path, "wb", bytes);
  if (error) cannot("write", path, error);
}

}  // namespace offramp::cli

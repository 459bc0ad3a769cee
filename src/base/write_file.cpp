#include "base/write_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <optional>
#include <random>

#include "base/error.h"
#include "base/watch.h"

namespace offramp {
namespace {

namespace fs = std::filesystem;

/// One attempt to replace a file. Its functions say whether they have succeeded, and otherwise leave `errno`.
class Replacement {
 public:
  Replacement(const fs::path& target, std::optional<fs::perms> permissions)
      : target_(target),
        partial_(target.parent_path() /
                 fmt::format("{:.48}.{:08x}.partial", target.filename().string(), std::random_device()())),
        permissions_(permissions) {}
  Replacement(const Replacement&) = delete;
  ~Replacement() {
    if (is_named_) unlink(partial_.c_str());
  }

  bool write(const std::vector<std::string_view>& parts) {
    if (!open_unnamed()) return open_named() && fill(parts) && rename();
    if (!fill(parts)) return false;
    if (link_to(target_)) return true;
    // A link replaces nothing, and without /proc there can be none at all.
    is_named_ = link_to(partial_);
    return (is_named_ || (open_named() && fill(parts))) && rename();
  }

 private:
  /// The system removes such a file if the process is killed. Not every file system has them.
  bool open_unnamed() {
#ifdef __ANDROID__
    return false;  // an app may make no link
#else
    return adopt(open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
#endif
  }

  bool open_named() {
    const int descriptor = open(partial_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    is_named_ = descriptor >= 0;
    return adopt(descriptor);
  }

  bool adopt(int descriptor) {
    if (descriptor < 0) return false;
    file_.reset(fdopen(descriptor, "wb"));
    if (!file_) close(descriptor);
    return file_ != nullptr;
  }

  bool fill(const std::vector<std::string_view>& parts) {
    std::setvbuf(file_.get(), buffer_.data(), _IOFBF, buffer_.size());
    for (const std::string_view part : parts) {
      stop_if_asked();
      if (!part.empty() && std::fwrite(part.data(), part.size(), 1, file_.get()) == 0) return false;
    }
    if (permissions_ && fchmod(fileno(file_.get()), static_cast<mode_t>(*permissions_)) != 0) return false;
    return std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0;
  }

  bool link_to(const fs::path& name) const {
    const std::string self = fmt::format("/proc/self/fd/{}", fileno(file_.get()));
    return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  bool rename() {
    is_named_ = std::rename(partial_.c_str(), target_.c_str()) != 0;
    return !is_named_;
  }

  const fs::path target_;
  const fs::path partial_;
  const std::optional<fs::perms> permissions_;
  /// Writes of this size let Linux cache the file in huge pages, which are quicker to map and to read.
  std::vector<char> buffer_ = std::vector<char>(size_t{2} << 20);
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  /// Whether `partial_` exists.
  bool is_named_ = false;
};

}  // namespace

void write_file(const fs::path& path, const std::vector<std::string_view>& parts) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    fail(ErrorCode::io, "cannot write {}: it is {}; expected a file", path.string(),
         fs::is_directory(status) ? "a folder" : "a pipe or a device");
  }
  // A symbolic link to a file stays one.
  const fs::path target = fs::weakly_canonical(path.is_absolute() ? path : "." / path, error);
  if (!error) {
    Replacement replacement(target, fs::exists(status) ? std::optional(status.permissions()) : std::nullopt);
    if (replacement.write(parts)) return;
    error.assign(errno, std::generic_category());
  }
  fail(ErrorCode::io, "cannot write {}: {}", path.string(), error.message());
}

}  // namespace offramp

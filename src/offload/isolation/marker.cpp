#include "offload/isolation/marker.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <random>
#include <sstream>

#include "base/digest.h"
#include "base/error.h"
#include "offload/folder.h"
#include "offload/isolation/crash_log.h"

namespace offramp::offload::isolation {
namespace {

/// During a call the file holds a space, the log's key, the call and the crash's text, up to a zero byte. Between calls
/// it starts with one.
constexpr size_t kMarkerSize = 256;
constexpr const char* kMarkerExtension = ".marker";

}  // namespace

Marker::Mark::Mark(Marker* marker, const std::string& log_key, const std::string& call, std::string_view crash_text)
    : line_(marker ? marker->line_ : nullptr) {
  if (!line_) return;
  line_[1 + fmt::format("{} {} {}", log_key, call, crash_text).copy(line_ + 1, kMarkerSize - 2)] = '\0';
  // Last, so that a process which is killed here leaves no half of a line.
  std::atomic_signal_fence(std::memory_order_release);
  line_[0] = ' ';
}

Marker::Mark::~Mark() {
  if (line_) line_[0] = '\0';
}

Marker::Marker(const Cache& cache) {
  std::error_code ignored;
  std::filesystem::create_directories(cache.folder(), ignored);
  std::random_device random;
  const std::string stem = cache.folder() / Digest().add(random()).add(random()).hex();
  path_ = stem + kMarkerExtension;
  // It gets its name only once it is locked, or another process could collect it.
  const std::string partial = stem + ".partial";
  const Descriptor file = lift(open(partial.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  // Written and not just sized, for on a full disk a store to a hole would raise SIGBUS.
  const char zeros[kMarkerSize] = {};
  void* mapped = MAP_FAILED;
  if (flock(file.get(), LOCK_EX) == 0 && write(file.get(), zeros, kMarkerSize) == kMarkerSize &&
      rename(partial.c_str(), path_.c_str()) == 0) {
    // The mapping keeps the file open, and so the lock.
    mapped = mmap(nullptr, kMarkerSize, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  }
  if (mapped == MAP_FAILED) {
    const int error = errno;
    unlink(partial.c_str());
    fail(ErrorCode::io, "{}", std::strerror(error));
  }
  line_ = static_cast<char*>(mapped);
  // A fork must not hold the lock after this process has died.
  madvise(line_, kMarkerSize, MADV_DONTFORK);
}

Marker::~Marker() {
  if (!is_ours()) return;
  unlink(path_.c_str());
  munmap(line_, kMarkerSize);
}

void Marker::collect(const Cache& cache) {
  for (const std::string& name : names_in(cache.folder())) {
    if (Cache::extension_of(name) != kMarkerExtension) continue;
    const std::filesystem::path path = cache.folder() / name;
    const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    char line[kMarkerSize + 1] = {};
    // Shared, so that a second collector does not take the first for the owner.
    if (flock(file.get(), LOCK_SH | LOCK_NB) != 0 || read(file.get(), line, kMarkerSize) < 0) continue;
    std::istringstream words(line);
    if (std::string key, call, text; std::getline(words >> key >> call >> std::ws, text) && Cache::is_key(key)) {
      CrashLog(&cache, key).add(call, Crash(text));
    }
    unlink(path.c_str());
  }
}

}  // namespace offramp::offload::isolation

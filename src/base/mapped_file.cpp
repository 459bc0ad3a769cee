#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>
#include <system_error>

#include "base/error.h"
#include "base/memory.h"

namespace offramp {
namespace {

/// The live mappings, from start to end address. Dropping pages of any other memory would zero them.
struct Mappings {
  std::mutex mutex;
  std::map<uintptr_t, uintptr_t> ranges;
};

Mappings& mappings() {
  static auto* const instance = new Mappings;  // never destroyed: a static Session may outlive it otherwise
  return *instance;
}

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

[[noreturn]] void cannot_read(const std::string& name, std::string_view reason) {
  fail(ErrorCode::io, "cannot read {}: {}", name, reason);
}

}  // namespace

SharedBytes copy_bytes(std::string_view bytes) {
  const std::shared_ptr<std::byte> copy = allocate(bytes.size());
  std::ranges::copy(bytes, reinterpret_cast<char*>(copy.get()));
  return {{reinterpret_cast<const char*>(copy.get()), bytes.size()}, copy};
}

SharedBytes map_file(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (file.number < 0) cannot_read(path.string(), std::generic_category().message(errno));
  return map_range(file.number, 0, 0, path.string());
}

SharedBytes map_range(int descriptor, uint64_t offset, uint64_t size, const std::string& name) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) cannot_read(name, std::generic_category().message(errno));
  if (S_ISDIR(status.st_mode)) cannot_read(name, "it is a folder; expected a file");
  if (!S_ISREG(status.st_mode)) cannot_read(name, "it is a pipe or a device; expected a regular file");
  const auto whole = static_cast<uint64_t>(status.st_size);
  if (offset > whole || size > whole - offset) {
    cannot_read(name, fmt::format("it has {} bytes, too few for {} from byte {} on", whole, size, offset));
  }
  if (size == 0) size = whole - offset;
  if (size == 0) return {};

  const size_t lead = offset % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t length = lead + size;
  void* address = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - lead));
  if (address == MAP_FAILED) cannot_read(name, std::generic_category().message(errno));  // NOLINT: the macro's cast
  const auto start = reinterpret_cast<uintptr_t>(address);
  std::shared_ptr<const void> owner(address, [start, length](void* mapping) {
    const std::lock_guard lock(mappings().mutex);
    mappings().ranges.erase(start);
    munmap(mapping, length);
  });
  const std::lock_guard lock(mappings().mutex);
  mappings().ranges[start] = start + length;
  return {{static_cast<const char*>(address) + lead, size}, std::move(owner)};
}

void release_mapped_pages(const void* data, size_t bytes) {
  const auto start = reinterpret_cast<uintptr_t>(data);
  const std::lock_guard lock(mappings().mutex);
  const auto next = mappings().ranges.upper_bound(start);
  if (next == mappings().ranges.begin() || start + bytes > std::prev(next)->second) return;
  const size_t lead = start % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  madvise(const_cast<char*>(static_cast<const char*>(data)) - lead, bytes + lead, MADV_DONTNEED);
}

}  // namespace offramp

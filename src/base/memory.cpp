#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#endif

#include "base/error.h"

namespace offramp {

void check_fits_in_memory(size_t bytes) {
  static const size_t memory = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  if (bytes > memory) fail(ErrorCode::limit, "{} MiB are needed, and this machine has {}", bytes >> 20, memory >> 20);
}

std::shared_ptr<std::byte> allocate(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  constexpr size_t kLeastReturned = size_t{12} << 20;
  check_fits_in_memory(bytes);
  const bool huge = bytes >= kHugePage;
  // posix_memalign would not reuse a freed block of the same size, and temporaries would then grow the heap.
  const size_t alignment = huge ? kHugePage : kAlignment;
  size_t room = bytes + alignment - 1;
  void* memory = std::malloc(room);
  if (!memory) fail(ErrorCode::limit, "out of memory while allocating {} bytes", bytes);
  void* const block = memory;
  std::align(alignment, bytes, memory, room);
  const std::shared_ptr<void> owner(block, [memory, bytes](void* freed) {
    // glibc would keep the pages of a block of up to 32 MiB.
    if (bytes >= kLeastReturned) madvise(memory, bytes / kHugePage * kHugePage, MADV_DONTNEED);
    std::free(freed);
  });
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
#if __has_include(<sanitizer/asan_interface.h>)
  ASAN_POISON_MEMORY_REGION(static_cast<std::byte*>(memory) + bytes, room - bytes);
#endif
  return {owner, static_cast<std::byte*>(memory)};
}

}  // namespace offramp

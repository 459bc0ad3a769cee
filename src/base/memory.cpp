#include "base/memory.h"

#include <sys/mman.h>

#include <new>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#endif

#include "base/error.h"
#include "base/shortage.h"

namespace offramp {

std::shared_ptr<std::byte> allocate(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  constexpr size_t kLeastReturned = size_t{12} << 20;
  Claim claim(bytes);
  const bool huge = bytes >= kHugePage;
  // posix_memalign would not reuse a freed block of the same size, and temporaries would then grow the heap.
  const size_t alignment = huge ? kHugePage : kAlignment;
  size_t room = bytes + alignment - 1;
  void* memory = ::operator new(room, std::nothrow);
  if (!memory) {
    ++shortages;
    fail(ErrorCode::limit, "out of memory while allocating {} bytes", bytes);
  }
  void* const block = memory;
  std::align(alignment, bytes, memory, room);
  const std::shared_ptr<void> owner(block, [memory, bytes, claim = std::move(claim)](void* freed) {
    // glibc would keep the pages of a block of up to 32 MiB.
    if (bytes >= kLeastReturned) madvise(memory, bytes / kHugePage * kHugePage, MADV_DONTNEED);
    ::operator delete(freed);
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

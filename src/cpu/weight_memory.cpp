#include "cpu/weight_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/sizes.h"

namespace offramp::cpu {

std::shared_ptr<std::byte> allocate_weights(size_t bytes) {
  constexpr size_t kLeastBytes = size_t{64} << 10;
  constexpr size_t kBlockBytes = size_t{32} << 20;
  if (bytes < kLeastBytes || bytes > kBlockBytes / 4) return allocate(bytes);

  // Each thread fills a block of its own, which lives as long as anything in it does.
  thread_local std::weak_ptr<std::byte> current;
  thread_local size_t used = 0;
  bytes = round_up(static_cast<int64_t>(bytes), sysconf(_SC_PAGESIZE));
  Claim claim(bytes);
  std::shared_ptr<std::byte> block = current.lock();
  if (!block || used + bytes > kBlockBytes) {
    const Budget::Scope uncharged(nullptr);  // its pages cost nothing until they are handed out
    current = block = allocate(kBlockBytes);
    used = 0;
  }
  std::byte* const start = block.get() + used;
  used += bytes;
  return {start, [block, bytes, claim = std::move(claim)](std::byte* pages) { madvise(pages, bytes, MADV_DONTNEED); }};
}

}  // namespace offramp::cpu

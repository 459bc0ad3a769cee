#include "runtime/arena.h"

#include <algorithm>
#include <optional>

#include "base/memory.h"
#include "base/sizes.h"

namespace offramp {

size_t ArenaLayout::allocate(size_t bytes, int uses) {
  bytes = round_up(static_cast<int64_t>(bytes), kAlignment);
  std::optional<size_t> best;
  size_t best_gap = 0;
  size_t end = 0;
  for (const auto& [start, block] : blocks_) {
    if (const size_t gap = start - end; gap >= bytes && (!best || gap < best_gap)) {
      best = end;
      best_gap = gap;
    }
    end = start + block.bytes;
  }
  const size_t offset = best.value_or(end);
  check_fits_in_memory(offset + bytes);
  blocks_[offset] = {bytes, uses};
  size_ = std::max(size_, offset + bytes);
  live_bytes_ += bytes;
  return offset;
}

void ArenaLayout::add_uses(size_t offset, int change) {
  const auto block = std::prev(blocks_.upper_bound(offset));
  block->second.uses += change;
  if (block->second.uses != 0) return;
  live_bytes_ -= block->second.bytes;
  blocks_.erase(block);
}

bool ArenaLayout::is_last_use(size_t offset) const {
  const auto block = blocks_.find(offset);
  return block != blocks_.end() && block->second.uses == 1;
}

}  // namespace offramp

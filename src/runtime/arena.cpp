#include "runtime/arena.h"

#include <algorithm>

#include "base/memory.h"
#include "base/sizes.h"

namespace offramp {

size_t ArenaLayout::start_of_gap_before(Blocks::const_iterator block) const {
  return block == blocks_.begin() ? 0 : std::prev(block)->first + std::prev(block)->second.bytes;
}

void ArenaLayout::add_gap(size_t start, size_t end) {
  if (start < end) gaps_.emplace(end - start, start);
}

size_t ArenaLayout::allocate(size_t bytes, int uses) {
  bytes = round_up(static_cast<int64_t>(bytes), kAlignment);
  size_t offset = start_of_gap_before(blocks_.end());
  if (const auto gap = gaps_.lower_bound({bytes, 0}); gap != gaps_.end()) {
    offset = gap->second;
    add_gap(offset + bytes, offset + gap->first);
    gaps_.erase(gap);
  }
  check_could_fit_in_memory(offset + bytes);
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
  const size_t start = start_of_gap_before(block);
  const size_t end = block->first + block->second.bytes;
  gaps_.erase({block->first - start, start});
  const auto next = blocks_.erase(block);
  if (next == blocks_.end()) return;
  gaps_.erase({next->first - end, end});
  add_gap(start, next->first);
}

bool ArenaLayout::is_last_use(size_t offset) const {
  const auto block = blocks_.find(offset);
  return block != blocks_.end() && block->second.uses == 1;
}

}  // namespace offramp

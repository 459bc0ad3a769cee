#pragma once

#include <cstddef>
#include <map>
#include <set>

namespace offramp {

/// Hands out offsets in one block of memory, in the order in which a run will need them. Each block counts the uses
/// that are still to come, and is free again after the last.
class ArenaLayout {
 public:
  /// The start of the tightest gap that fits. `bytes` is not zero.
  size_t allocate(size_t bytes, int uses);
  /// Changes the count of the block that holds `offset`.
  void add_uses(size_t offset, int change);
  /// Whether a block starts at `offset`, and has just one use to come.
  bool is_last_use(size_t offset) const;

  /// The most that has been needed at once.
  size_t size() const { return size_; }
  /// The bytes of the blocks that have uses to come.
  size_t live_bytes() const { return live_bytes_; }

 private:
  struct Block {
    size_t bytes;
    int uses;
  };
  using Blocks = std::map<size_t, Block>;

  size_t start_of_gap_before(Blocks::const_iterator block) const;
  void add_gap(size_t start, size_t end);

  Blocks blocks_;
  /// The size and the start of each gap that has a block after it.
  std::set<std::pair<size_t, size_t>> gaps_;
  size_t size_ = 0;
  size_t live_bytes_ = 0;
};

}  // namespace offramp

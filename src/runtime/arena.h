#pragma once

#include <cstddef>
#include <map>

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
  std::map<size_t, Block> blocks_;
  size_t size_ = 0;
  size_t live_bytes_ = 0;
};

}  // namespace offramp

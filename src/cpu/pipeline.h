#pragma once

#include <deque>

#include "cpu/lines.h"

namespace offramp::cpu {

/// Consecutive steps that take turns on a band of lines, so that what passes between them never leaves the cache.
///
/// Only the last one's result is a tensor. Each of the others has a buffer, which keeps the lines that the next band's
/// windows will need. A thread takes a strip of an image from top to bottom, and waits for no other. Nothing is
/// computed twice but the lines where strips meet, and each step gives the bits that it would give alone.
class Pipeline {
 public:
  static constexpr int kOutside = -1;

  struct Stage {
    const LoweredStep* step;
    Signature signature;
    int64_t flops;
    /// For each input, the stage that makes it, or `kOutside`.
    std::vector<int> sources;
    /// Whether nothing after this stage reads the results of those before it.
    bool can_end;

    LineRule rule{};
    /// For the whole step.
    Kernel kernel{};
  };

  explicit Pipeline(int64_t cache_bytes) : cache_bytes_(cache_bytes) {}

  /// Whether a result of this size is better kept in bands.
  static bool is_large(const Slot& slot, int64_t cache_bytes);

  /// Takes the next step, if it can. Returns whether to offer another.
  bool offer(Stage stage);
  /// Drops the stages after the best place to end, which may be all of them.
  void trim();

  std::deque<Stage>& stages() { return stages_; }

  /// Its inputs are those of every stage, one after another.
  Kernel kernel() const;

 private:
  static constexpr size_t kMostStageInputs = 8;

  class Schedule;

  int64_t lines_of(size_t stage) const { return stages_[stage].signature.outputs[0].shape[1]; }
  int64_t line_bytes(size_t stage) const;
  int64_t strips() const;
  /// What the stages take of the cache for a band of any height.
  int64_t fixed_bytes() const;
  /// What each stage must compute for some lines of the last.
  std::vector<LineRange> needs(LineRange lines) const;
  /// What they then take of the cache.
  int64_t band_bytes(int64_t height) const;
  int64_t band_height() const;
  double repeated_share() const;

  int64_t cache_bytes_;
  std::deque<Stage> stages_;
  size_t best_count_ = 0;
};

}  // namespace offramp::cpu

#include "cpu/pipeline.h"

#include <numeric>

namespace offramp::cpu {
namespace {

constexpr size_t kMostStages = 32;
/// Within these two, the sizes of bands cannot overflow.
constexpr int64_t kMostExtent = int64_t{1} << 16;
constexpr int64_t kMostLines = int64_t{1} << 30;
constexpr int64_t kLeastPixels = 96;
/// Of all the work, what may be done twice where strips meet.
constexpr double kMostRepeated = 0.08;

}  // namespace

bool Pipeline::is_large(const Slot& slot, int64_t cache_bytes) {
  return static_cast<int64_t>(byte_size(slot.dtype, slot.size())) > cache_bytes / 2;
}

int64_t Pipeline::line_bytes(size_t stage) const {
  const Slot& output = stages_[stage].signature.outputs[0];
  return static_cast<int64_t>(byte_size(output.dtype, element_count(output.shape, 2, output.shape.size())));
}

int64_t Pipeline::strips() const {
  const Signature& signature = stages_.back().signature;
  const int64_t images = signature.outputs[0].shape[0];
  return images >= 4 * signature.threads ? 1 : signature.threads / std::gcd<int64_t>(images, signature.threads);
}

int64_t Pipeline::fixed_bytes() const {
  int64_t bytes = 0;
  for (const Stage& stage : stages_) bytes += stage.kernel.cached_bytes;
  return bytes;
}

std::vector<LineRange> Pipeline::needs(LineRange lines) const {
  std::vector<LineRange> ranges(stages_.size(), {std::numeric_limits<int64_t>::max(), 0});
  ranges.back() = lines;
  for (size_t i = stages_.size(); i-- > 0;) {
    const Stage& stage = stages_[i];
    const int64_t multiple = stage.kernel.line_multiple;
    ranges[i] = {ranges[i].begin / multiple * multiple, std::min(round_up(ranges[i].end, multiple), lines_of(i))};
    for (size_t input = 0; input < stage.sources.size(); ++input) {
      if (stage.sources[input] == kOutside) continue;
      const LineRange reach = stage.rule.reach(input, ranges[i]);
      LineRange& source = ranges[stage.sources[input]];
      source = {std::min(source.begin, reach.begin), std::max(source.end, reach.end)};
    }
  }
  return ranges;
}

int64_t Pipeline::band_bytes(int64_t height) const {
  const std::vector<LineRange> ranges = needs({0, height});
  int64_t bytes = stages_[0].rule.reach(0, ranges[0]).size() * stages_[0].rule.inputs[0].line;
  for (size_t i = 0; i < stages_.size(); ++i) {
    // A stage that is ahead of the last stays as far ahead, and holds only its own band and what is still to be read.
    const int64_t own =
        round_up(ceil_div(height * lines_of(i), lines_of(stages_.size() - 1)), stages_[i].kernel.line_multiple);
    const Stage& stage = stages_[i];
    bytes += std::min(own, ranges[i].size()) * line_bytes(i) + (stage.rule.extent - 1) * stage.rule.inputs[0].line;
  }
  return bytes;
}

int64_t Pipeline::band_height() const {
  // Depthwise convolutions take four rows at a time.
  int64_t unit = 4;
  for (const Stage& stage : stages_) unit = std::min(std::lcm(unit, stage.kernel.line_multiple), lines_of(0));
  const int64_t room = cache_bytes_ / 2 - fixed_bytes() / 2;
  int64_t height = lines_of(stages_.size() - 1);
  while (height > 1 && band_bytes(height) > room) height = height * 3 / 4;
  return round_up(height >= unit ? height / unit * unit : height, stages_.back().kernel.line_multiple);
}

double Pipeline::repeated_share() const {
  const int64_t lines = lines_of(stages_.size() - 1);
  const int64_t middle = round_up(lines / 2, stages_.back().kernel.line_multiple);
  if (middle >= lines) return 1;
  const std::vector<LineRange> above = needs({0, middle});
  const std::vector<LineRange> below = needs({middle, lines});
  double total = 0;
  double repeated = 0;
  for (size_t i = 0; i < stages_.size(); ++i) {
    const auto cost = static_cast<double>(stages_[i].flops) + 16.0 * stages_[i].signature.outputs[0].size();
    total += cost;
    repeated += cost * static_cast<double>(std::max<int64_t>(above[i].end - below[i].begin, 0)) / lines_of(i);
  }
  return repeated / total * static_cast<double>(strips() - 1);
}

bool Pipeline::offer(Stage stage) {
  const std::optional<LineRule> rule = line_rule(*stage.step, stage.signature);
  if (!rule || stage.sources.size() > kMostStageInputs) return false;
  if (rule->extent > kMostExtent || stage.signature.outputs[0].shape[1] > kMostLines) return false;
  const int64_t images = stage.signature.outputs[0].shape[0];
  if (!stages_.empty() && images != stages_[0].signature.outputs[0].shape[0]) return false;
  // A band never spans images, and small ones are better taken together.
  const int64_t pixels = stage.signature.outputs[0].size() / images / stage.signature.outputs[0].shape.back();
  if (pixels < kLeastPixels) return false;
  for (size_t i = 0; i < stage.sources.size(); ++i) {
    const bool line_by_line =
        rule->inputs[i].line > 0 && stage.signature.inputs[i].rank() == stage.signature.outputs[0].rank();
    if (stage.sources[i] != kOutside && !line_by_line) return false;
  }
  stage.rule = *rule;
  Stage& added = stages_.emplace_back(std::move(stage));
  added.kernel = prepare_step(*added.step, added.signature);
  if (!added.kernel.run || fixed_bytes() > cache_bytes_ / 4) return false;

  const Slot& output = added.signature.outputs[0];
  if (added.can_end && stages_.size() > 1) {
    const int64_t lines = output.shape[1];
    const int64_t least = added.kernel.line_multiple;
    if (band_bytes(least) > cache_bytes_ * 3 / 4 || lines < strips() * least || repeated_share() > kMostRepeated) {
      return false;
    }
    // A result that has just grown is better left to the next pipeline.
    if (output.size() <= added.signature.inputs[0].size()) best_count_ = stages_.size();
  }
  return stages_.size() < kMostStages && !added.step->place && (is_large(output, cache_bytes_) || !added.can_end);
}

void Pipeline::trim() {
  while (stages_.size() > best_count_) stages_.pop_back();
}

}  // namespace offramp::cpu

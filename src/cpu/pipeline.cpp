#include "cpu/pipeline.h"

#include <chrono>
#include <cstring>
#include <numeric>

#include "cpu/fetches.h"
#include "cpu/scratch.h"

namespace offramp::cpu {
namespace {

constexpr size_t kMostStages = 32;
constexpr size_t kMostStageInputs = 8;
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
    const auto cost = static_cast<double>(stages_[i].flops + 16 * stages_[i].signature.outputs[0].size());
    total += cost;
    repeated += cost * static_cast<double>(std::max<int64_t>(above[i].end - below[i].begin, 0)) / lines_of(i);
  }
  return repeated / total * static_cast<double>(strips() - 1);
}

bool Pipeline::offer(Stage stage) {
  const std::optional<LineRule> rule = line_rule(*stage.step, stage.signature);
  if (!rule || stage.sources.size() > kMostStageInputs) return false;
  const int64_t images = stage.signature.outputs[0].shape[0];
  if (!stages_.empty() && images != stages_[0].signature.outputs[0].shape[0]) return false;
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

/// Every call of a kernel in every strip, worked out beforehand.
class Pipeline::Schedule {
 public:
  Schedule(const Pipeline& pipeline, Kernel& kernel) : pipeline_(&pipeline), capacities_(pipeline.stages_.size()) {
    const Signature& last = pipeline.stages_.back().signature;
    const int64_t multiple = pipeline.stages_.back().kernel.line_multiple;
    const int64_t lines = last.outputs[0].shape[1];
    const int64_t count = pipeline.strips();
    const auto start = [&](int64_t strip) {
      return std::min(ceil_div(lines, multiple) * strip / count * multiple, lines);
    };
    const int64_t height = pipeline.band_height();
    for (int64_t strip = 0; strip < count; ++strip) plan_strip({start(strip), start(strip + 1)}, height);

    images_ = last.outputs[0].shape[0];
    output_ = line_strides(last.outputs[0], last.outputs[0].rank());
    for (size_t stage = 0; stage + 1 < capacities_.size(); ++stage) {
      buffers_.emplace_back(kernel, last, capacities_[stage] * pipeline.line_bytes(stage));
    }
    size_t scratch_bytes = 0;
    for (const auto& [key, part] : kernels_) scratch_bytes = std::max(scratch_bytes, part->scratch_bytes);
    buffers_.emplace_back(kernel, last, static_cast<int64_t>(scratch_bytes));
    pipeline_ = nullptr;
  }

  void operator()(const Call& call) const {
    using Clock = std::chrono::steady_clock;
    const auto count = static_cast<int64_t>(strips_.size());
    call.pool.run(images_ * count, [&](int64_t task, int worker) {
      const bool timed = call.shares && worker == 0;
      const std::vector<Band>& bands = strips_[task % count];
      for (size_t i = 0; i < bands.size(); ++i) {
        Fetches fetches = i + 1 < bands.size() ? outside_lines(bands[i + 1], task / count, call) : Fetches();
        for (const Turn& turn : bands[i]) {
          const Clock::time_point start = timed ? Clock::now() : Clock::time_point();
          take_turn(turn, task / count, worker, call, fetches);
          if (timed) call.shares[turn.stage] += std::chrono::duration<double>(Clock::now() - start).count();
        }
      }
    });
  }

 private:
  /// In a stage's buffer, or in one of the whole kernel's inputs.
  struct Address {
    int stage;
    size_t input;
    int64_t offset;
    int64_t image_stride;
    int64_t bytes;
  };

  struct Turn {
    size_t stage;
    const Kernel* kernel;
    std::vector<Address> inputs;
    /// Before the kernel runs, the bytes that are still needed move to the start of the stage's buffer.
    int64_t dropped;
    int64_t kept;
    LineRange lines;
  };
  using Band = std::vector<Turn>;

  const Kernel* kernel_for(size_t index, LineRange lines) {
    const Stage& stage = pipeline_->stages_[index];
    const ops::Margins padding = stage.rule.padding(lines);
    auto& kernel = kernels_[{static_cast<int64_t>(index), lines.size(), stage.rule.reach(0, lines).size(),
                             padding.before, padding.after}];
    if (!kernel) kernel = std::make_shared<Kernel>(prepare_lines(*stage.step, stage.signature, stage.rule, lines));
    return kernel.get();
  }

  /// `held` has the lines in each stage's buffer.
  int64_t first_still_needed(size_t index, const std::vector<LineRange>& held) const {
    int64_t first = held[index].end;
    for (size_t later = index + 1; later < held.size(); ++later) {
      const Stage& reader = pipeline_->stages_[later];
      for (size_t i = 0; i < reader.sources.size(); ++i) {
        if (reader.sources[i] != static_cast<int>(index)) continue;
        first = std::min(first, reader.rule.reach(i, {held[later].end, held[later].end + 1}).begin);
      }
    }
    return first;
  }

  Turn plan_turn(size_t index, size_t first_input, int64_t end, std::vector<LineRange>& held) {
    const Stage& stage = pipeline_->stages_[index];
    const LineRange lines{held[index].end, end};
    const int64_t first = first_still_needed(index, held);
    const int64_t bytes = pipeline_->line_bytes(index);
    Turn turn{index, kernel_for(index, lines), {}, (first - held[index].begin) * bytes, (lines.begin - first) * bytes,
              lines};
    for (size_t i = 0; i < stage.sources.size(); ++i) {
      const int source = stage.sources[i];
      const int64_t line = stage.rule.reach(i, lines).begin - (source == kOutside ? 0 : held[source].begin);
      turn.inputs.push_back({source, first_input + i, line * stage.rule.inputs[i].line, stage.rule.inputs[i].image,
                             stage.rule.reach(i, lines).size() * stage.rule.inputs[i].line});
    }
    held[index] = {first, end};
    capacities_[index] = std::max(capacities_[index], held[index].size());
    return turn;
  }

  void plan_strip(LineRange strip, int64_t height) {
    std::vector<Band>& bands = strips_.emplace_back();
    std::vector<LineRange> held = pipeline_->needs(strip);
    for (LineRange& lines : held) lines.end = lines.begin;
    for (int64_t line = strip.begin; line < strip.end; line += height) {
      const std::vector<LineRange> needs = pipeline_->needs({line, std::min(line + height, strip.end)});
      Band& turns = bands.emplace_back();
      for (size_t i = 0, first_input = 0; i < held.size(); first_input += pipeline_->stages_[i++].sources.size()) {
        if (needs[i].end > held[i].end) turns.push_back(plan_turn(i, first_input, needs[i].end, held));
      }
    }
  }

  /// What a band reads and writes beyond the buffers.
  Fetches outside_lines(const Band& band, int64_t image, const Call& call) const {
    Fetches fetches;
    const void* previous = nullptr;
    for (const Turn& turn : band) {
      for (const Address& at : turn.inputs) {
        if (at.stage != kOutside || at.bytes == 0 || call.inputs[at.input] == previous) continue;
        fetches.add(previous = call.inputs[at.input], image * at.image_stride + at.offset, at.bytes);
      }
    }
    const LineRange lines = band.back().lines;
    fetches.add(call.outputs[0], image * output_.image + lines.begin * output_.line, lines.size() * output_.line);
    return fetches;
  }

  void take_turn(const Turn& turn, int64_t image, int worker, const Call& call, Fetches& fetches) const {
    std::array<const void*, kMostStageInputs> inputs{};
    for (size_t i = 0; i < turn.inputs.size(); ++i) {
      const Address& at = turn.inputs[i];
      inputs[i] = at.offset + (at.stage == kOutside ? call.input<std::byte>(at.input) + image * at.image_stride
                                                    : buffers_[at.stage].of(call, worker));
    }
    void* output = call.output<std::byte>() + image * output_.image;
    if (turn.stage + 1 == buffers_.size()) {
      output = static_cast<std::byte*>(output) + turn.lines.begin * output_.line;
    } else {
      std::byte* buffer = buffers_[turn.stage].of(call, worker);
      if (turn.dropped > 0) std::memmove(buffer, buffer + turn.dropped, turn.kept);
      output = buffer + turn.kept;
    }
    turn.kernel->run(
        {inputs.data(), &output, buffers_.back().of(call, worker), ThreadPool::alone(), nullptr, &fetches});
  }

  /// Only while it is being made.
  const Pipeline* pipeline_;
  Ints capacities_;
  std::map<std::array<int64_t, 5>, std::shared_ptr<Kernel>> kernels_;
  std::vector<std::vector<Band>> strips_;
  /// One for each stage but the last, and then the kernels' scratch.
  std::vector<WorkerArrays<std::byte>> buffers_;
  int64_t images_;
  LineStrides output_;
};

Kernel Pipeline::kernel() const {
  Kernel kernel;
  kernel.run = Schedule(*this, kernel);
  return kernel;
}

}  // namespace offramp::cpu

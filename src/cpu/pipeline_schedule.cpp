#include <chrono>
#include <cstring>

#include "base/watch.h"
#include "cpu/fetches.h"
#include "cpu/pipeline.h"
#include "cpu/scratch.h"

namespace offramp::cpu {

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
        stop_if_asked();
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
    if (kernel) return kernel.get();
    constexpr size_t kBytesOfAKernel = 1024;  // beside the tables that it claims itself
    tables_.grow(kBytesOfAKernel);
    kernel = std::make_shared<Kernel>(prepare_lines(*stage.step, stage.signature, stage.rule, lines));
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
    tables_.grow(sizeof(Band) + sizeof(Turn) + stage.sources.size() * sizeof(Address));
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
      stop_if_asked();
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
  Claim tables_;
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

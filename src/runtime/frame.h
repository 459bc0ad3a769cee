#pragma once

#include "runtime/executable.h"
#include "runtime/run_control.h"

namespace offramp {

/// What a step has cost in one run, however often that reached it. Control flow's time includes its bodies'.
struct StepCost {
  double microseconds = 0;
  int64_t flops = 0;
  int64_t runs = 0;
  /// Of a region.
  std::vector<DeviceEvent> events{};
  /// Their times count from the clock's epoch, and their bytes are those of the step's own frame.
  std::vector<Span> spans{};
};
using StepCosts = std::unordered_map<const Step*, StepCost>;

/// What all the frames of one run share.
struct RunContext {
  cpu::ThreadPool& pool;
  /// Null unless the run is profiled.
  StepCosts* costs = nullptr;
  offload::Watcher* watcher = nullptr;
};

/// Memory that only grows.
class Buffer {
 public:
  std::byte* data() const { return data_.get(); }
  /// Makes room for `bytes`, and keeps the first `kept`.
  void reserve(size_t bytes, size_t kept = 0);
  size_t capacity() const { return capacity_; }

 private:
  std::shared_ptr<std::byte> data_;
  size_t capacity_ = 0;
};

class ControlFlow;

/// The memory in which one caller runs one program. All its plans share it, so it grows to fit the largest.
class Frame {
 public:
  explicit Frame(const Executable& executable);
  ~Frame();

  /// `inputs` are aligned, and fit the program's types. The outputs last until the next run, if the inputs do.
  /// An output lies in its destination where a step could write it there.
  std::span<const View> run(std::span<const View> inputs, const RunContext& context, Destinations destinations = {});

 private:
  const std::byte* address(const Location& location) const;
  std::span<const View> views_of(const std::vector<PlacedTensor>& tensors);
  /// Shares a kernel's time out among the steps that it ran.
  void charge(size_t index, const PlannedStep& step, double microseconds, StepCosts& costs) const;
  void prepare_memory(Destinations destinations);
  void run_plan(const RunContext& context);
  void run_step(const PlannedStep& step, const RunContext& context, StepCost* cost);
  void run_control_flow(size_t index, const PlannedStep& step, const RunContext& context);

  const Executable& executable_;
  std::shared_ptr<const Plan> plan_;
  Buffer arena_;
  Buffer scratch_;
  /// By tensor, for those whose Location is `frame`.
  std::vector<const std::byte*> addresses_;
  /// By step.
  std::unordered_map<size_t, std::unique_ptr<ControlFlow>> control_flow_;
  /// Of the latest control flow.
  std::span<const View> results_;

  // Room to work in.
  std::string key_;
  std::vector<View> views_;
  std::vector<const void*> sources_;
  std::vector<void*> targets_;
  std::vector<double> shares_;
};

}  // namespace offramp

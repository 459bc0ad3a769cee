#include "runtime/frame.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "base/error.h"
#include "base/memory.h"
#include "cpu/timesheet.h"
#include "runtime/control_flow.h"

namespace offramp {
namespace {

/// Notes one run of a step: the caller's shift, and those of the threads that helped it.
void add_spans(StepCost& cost, const PlannedStep& step, const std::vector<cpu::Timesheet::Shift>& shifts,
               size_t event_count) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  if (cost.runs >= Span::kMostRuns) return;
  for (const auto& [worker, start, end] : shifts) {
    cost.spans.push_back({.node_count = step.stages,
                          .thread = worker,
                          .start = Microseconds(start.time_since_epoch()).count(),
                          .end = Microseconds(end.time_since_epoch()).count(),
                          .live_bytes = step.live_bytes,
                          .event_count = worker == 0 ? event_count : 0});
  }
}

}  // namespace

void Buffer::reserve(size_t bytes, size_t kept) {
  if (bytes <= capacity_) return;
  if (kept == 0) *this = {};  // so that the old and the new are not held at once
  std::shared_ptr<std::byte> larger = allocate(bytes);
  std::copy_n(data(), kept, larger.get());
  data_ = std::move(larger);
  capacity_ = bytes;
}

Frame::Frame(const Executable& executable) : executable_(executable), addresses_(executable.program.tensors().size()) {}

Frame::~Frame() = default;

const std::byte* Frame::address(const Location& location) const {
  const void* base = location.space == Location::Space::arena   ? arena_.data()
                     : location.space == Location::Space::frame ? addresses_[location.tensor]
                                                                : location.address;
  return static_cast<const std::byte*>(base) + location.offset;
}

std::span<const View> Frame::views_of(const std::vector<PlacedTensor>& tensors) {
  views_.clear();
  for (const PlacedTensor& tensor : tensors) views_.push_back({tensor.dtype, tensor.shape, address(tensor.location)});
  return views_;
}

void Frame::run_step(const PlannedStep& step, const RunContext& context, StepCost* cost) {
  sources_.clear();
  targets_.clear();
  for (const Location& input : step.inputs) sources_.push_back(address(input));
  for (const Location& output : step.outputs) targets_.push_back(const_cast<std::byte*>(address(output)));
  const cpu::Call call{sources_.data(), targets_.data(), scratch_.data(), context.pool, cost ? shares_.data() : nullptr,
                       nullptr,         step.next};
  if (!step.region) return step.kernel.run(call);
  std::vector<DeviceEvent>* events = cost ? &cost->events : nullptr;
  context.watcher ? context.watcher->run(*step.region, call, events) : step.region->run(call, events);
}

void Frame::charge(size_t index, const PlannedStep& step, double microseconds, StepCosts& costs) const {
  const double total = std::accumulate(shares_.begin(), shares_.end(), 0.0);
  for (size_t i = 0; i < step.stages; ++i) {
    const double share = total > 0 ? shares_[i] / total : 1.0 / static_cast<double>(step.stages);
    costs[&executable_.steps[index + 1 - step.stages + i]].microseconds += share * microseconds;
  }
}

void Frame::run_control_flow(size_t index, const PlannedStep& step, const RunContext& context) {
  std::unique_ptr<ControlFlow>& flow = control_flow_[index];
  if (!flow) flow = std::make_unique<ControlFlow>(executable_, index);
  results_ = flow->run(views_of(step.arguments), step.results, context);
  for (size_t i = 0; i < results_.size(); ++i) addresses_[executable_.steps[index].outputs[i]] = results_[i].data;
}

void Frame::prepare_memory(Destinations destinations) {
  arena_.reserve(plan_->arena.size(), plan_->previous ? plan_->previous->arena.size() : 0);
  scratch_.reserve(plan_->scratch_bytes);
  for (const Outlet& outlet : plan_->outlets) {
    const std::span<std::byte> given = destinations.empty() ? std::span<std::byte>() : destinations[outlet.output];
    const bool serves =
        given.size() >= outlet.bytes && reinterpret_cast<uintptr_t>(given.data()) % outlet.alignment == 0;
    addresses_[outlet.tensor] = serves ? given.data() : arena_.data() + outlet.offset;
  }
}

void Frame::run_plan(const RunContext& context) {
  using Clock = cpu::Timesheet::Clock;
  std::optional<cpu::Timesheet> timesheet;
  if (context.costs) timesheet.emplace();
  size_t index = plan_->first_step;
  for (const PlannedStep& step : plan_->steps) {
    stop_if_asked();
    StepCost* cost = context.costs ? &(*context.costs)[&executable_.steps[index]] : nullptr;
    if (cost) shares_.assign(step.stages, 0);
    const size_t earlier_events = cost ? cost->events.size() : 0;
    const Clock::time_point start = cost ? Clock::now() : Clock::time_point();
    const bool is_control = !step.results.empty();
    const bool has_work = step.kernel.run || step.region;
    try {
      if (has_work) run_step(step, context, cost);
      if (is_control) run_control_flow(index, step, context);
    } catch (const Error& error) {
      if (step.region) throw;
      blame_step(executable_.steps[index], error);
    }
    if (cost) {
      const Clock::time_point end = Clock::now();
      if (has_work || is_control) {
        charge(index, step, std::chrono::duration<double, std::micro>(end - start).count(), *context.costs);
        timesheet->shifts.push_back({0, start, end});
        add_spans(*cost, step, timesheet->shifts, cost->events.size() - earlier_events);
        timesheet->shifts.clear();
      }
      cost->flops += std::min(step.flops, INT64_MAX - cost->flops);
      ++cost->runs;
    }
    ++index;
  }
}

std::span<const View> Frame::run(std::span<const View> inputs, const RunContext& context, Destinations destinations) {
  // A loop's body may have no steps.
  stop_if_asked();
  for (size_t i = 0; i < inputs.size(); ++i) addresses_[executable_.program.inputs()[i]] = inputs[i].data;
  plan_ = executable_.plans.get(executable_, nullptr, inputs, key_);
  while (true) {
    prepare_memory(destinations);
    run_plan(context);
    const std::span<const View> found = plan_->end == Plan::End::shapes ? results_ : views_of(plan_->handed);
    if (plan_->end == Plan::End::outputs) return found;
    plan_ = executable_.plans.get(executable_, plan_, found, key_);
  }
}

}  // namespace offramp

#include "runtime/checks/measure.h"

#include "base/error.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/text.h"
#include "offload/partition.h"
#include "runtime/checks/pieces.h"
#include "runtime/checks/race.h"

namespace offramp::checks {
namespace {

/// What some units have taken, on each device that can run them.
struct Timing {
  Measurement measurement;
  int fastest = offload::kCpu;
  /// Over the CPU, in microseconds.
  double gain = 0;
  /// By delegate, for those that were tried.
  std::map<int, std::string> reasons{};
};

std::string describe_times(const Measurement& measurement) {
  std::vector<std::string> parts;
  parts.reserve(measurement.times.size());
  for (const auto& [device, time] : measurement.times)
    parts.push_back(fmt::format("{} {:.0f} µs", device, std::ceil(time)));
  return join(parts);
}

double flops_of(const offload::Region& region) {
  double flops = 0;
  for (const NodeInfo& node : region.nodes()) flops += static_cast<double>(*node.flops);
  return flops;
}

class Measurer {
 public:
  Measurer(const offload::Request& request, offload::Placer& placer, Machine& machine, Deadline deadline)
      : request_(request), placer_(placer), machine_(machine), delegates_(*machine.delegates), deadline_(deadline) {}

  /// Delegates cut a model into different regions, so each has a turn at choosing first.
  Measured measure() {
    std::vector<int> order;
    for (int i = 0; i < delegates_.all().size(); ++i) {
      if (delegates_.all()[i].device) order.push_back(i);
    }
    std::optional<Outcome> best;
    for (size_t turn = 0; turn < order.size() && has_time(); ++turn) {
      Outcome outcome;
      for (size_t i = 0; i < order.size() && has_time(); ++i) try_delegate(order[(turn + i) % order.size()], outcome);
      if (!best || outcome.gain > best->gain) best = std::move(outcome);
    }
    Measured measured = std::move(best->measured);
    if (!measured.allowed.empty() && delegates_.may_fall_back() && has_time()) confirm(measured);
    measured.failed = failed_;
    return measured;
  }

 private:
  struct Outcome {
    Measured measured;
    double gain = 0;
  };

  /// The first region is always timed, and so is each where the CPU may not take what is left.
  bool has_time() const {
    return timings_.empty() || !delegates_.may_fall_back() || std::chrono::steady_clock::now() < deadline_;
  }

  /// Compiling does not count against the time: on an NPU it may take all of it, and the result is kept for good.
  template <class Action>
  auto untimed(const Action& action) {
    const Deadline start = std::chrono::steady_clock::now();
    auto result = action();
    deadline_ += std::chrono::steady_clock::now() - start;
    return std::move(result.front());
  }

  offload::Placement place_untimed(const offload::Request& request) {
    return untimed([&] { return placer_.place({request}); });
  }

  /// Offers the delegate all that has no device yet.
  void try_delegate(int delegate, Outcome& outcome) {
    Measured& measured = outcome.measured;
    offload::Request trial = request_;
    trial.only = delegate;
    trial.keeps_units = true;
    for (const auto& [name, other] : measured.allowed)
      trial.faults[{name, delegate}] = "another delegate gains more from it";
    offload::Placement placement = place_untimed(trial);
    measured.reasons.merge(placement.refusals);

    std::multimap<double, const offload::Region*, std::greater<>> by_work;
    for (const auto& region : placement.regions) by_work.emplace(flops_of(*region), region.get());
    Progress progress("timing the regions of " + delegates_.all()[delegate].name);
    size_t done = 0;
    for (auto next = by_work.begin(); next != by_work.end() && has_time(); ++next) {
      progress.advance(done++, by_work.size());
      const offload::Region& region = *next->second;
      const auto [entry, is_new] = timings_.try_emplace(region.signature());
      if (is_new) entry->second = time_region(region);
      const Timing& timing = entry->second;
      for (const NodeInfo& node : region.nodes()) {
        for (const auto& [other, reason] : timing.reasons) measured.reasons[{node.name, other}] = reason;
        if (timing.fastest != offload::kCpu) measured.allowed.insert({node.name, timing.fastest});
      }
      outcome.gain += timing.gain;
      const auto is_listed =
          std::ranges::count(measured.measurements, timing.measurement.nodes, &Measurement::nodes) > 0;
      if (!is_listed && !timing.measurement.times.empty()) measured.measurements.push_back(timing.measurement);
    }
  }

  std::optional<offload::DeviceGraph> graph_on(int delegate, const offload::Region& region) {
    const offload::CompiledGraph& own = region.compiled();
    if (delegate == region.delegate() && !own.device->has_lost(own.bundle, own.index)) return region.graph();
    const auto is_barred = [&](const NodeInfo& node) { return request_.faults.contains({node.name, delegate}); };
    const std::shared_ptr<offload::Device>& device = delegates_.all()[delegate].device;
    if (!device || std::ranges::any_of(region.nodes(), is_barred)) return std::nullopt;
    return untimed([&] { return compile_pieces(device, *region.members().units, {region.members().places}); });
  }

  Timing time_region(const offload::Region& region) {
    Timing timing;
    try {
      race_region(region, timing);
    } catch (const Error& error) {
      // Made-up inputs need not be valid.
      if (error.code() != ErrorCode::invalid_input) throw;
      timing = {.fastest = delegates_.may_fall_back() ? offload::kCpu : region.delegate()};
      timing.reasons[region.delegate()] = fmt::format("it could not be timed: {}", error.what());
    }
    return timing;
  }

  void race_region(const offload::Region& region, Timing& timing) {
    const auto& [units, members] = region.members();
    CpuPiece on_cpu(*units, members, machine_);
    Tensors inputs;
    for (const TensorId id : on_cpu.inputs()) inputs[id] = make_up(units->program().tensors()[id].type, 1);
    for (const offload::Edge& edge : region.graph().inputs) {
      if (!edge.bounds.empty()) inputs[edge.tensor] = make_up(units->program().tensors()[edge.tensor].type, 0);
    }

    std::vector<int> devices{offload::kCpu};
    std::vector<std::function<void()>> contenders{on_cpu.repeatable(inputs)};
    std::deque<offload::DeviceGraph> graphs;
    std::deque<DeviceCall> calls;
    for (int delegate = 0; delegate < delegates_.all().size(); ++delegate) {
      std::optional<offload::DeviceGraph> graph = graph_on(delegate, region);
      if (!graph) continue;
      DeviceCall& call = calls.emplace_back(*units, graphs.emplace_back(std::move(*graph)), inputs);
      devices.push_back(delegate);
      contenders.emplace_back([this, &call, &timing, delegate] { run_unless_failed(call, delegate, timing); });
    }
    const std::vector<double> times = race(contenders, deadline_);

    Measurement& measurement = timing.measurement;
    for (const NodeInfo& node : region.nodes()) measurement.nodes.push_back(node.name);
    double best = INFINITY;
    for (size_t i = 0; i < devices.size(); ++i) {
      if (timing.reasons.contains(devices[i])) continue;
      measurement.times.push_back({i == 0 ? "cpu" : delegates_.all()[devices[i]].name, times[i]});
      if (times[i] >= best || (i == 0 && !delegates_.may_fall_back())) continue;
      best = times[i];
      timing.fastest = devices[i];
      timing.gain = times[0] - best;
      measurement.chosen = measurement.times.back().device;
    }
    for (const int device : std::span(devices).subspan(1)) {
      timing.reasons.try_emplace(device,
                                 "its region was measured, and is slower there: " + describe_times(measurement));
    }
  }

  void run_unless_failed(DeviceCall& call, int delegate, Timing& timing) {
    try {
      // A real run checks its inputs' range too.
      if (!timing.reasons.contains(delegate) && call.fits()) call.run();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::device) throw;
      failed_ = true;
      timing.reasons[delegate] = fmt::format("its region failed to run: {}", error.what());
      delegates_.fall_back(fmt::format("{} failed to run a region: {}", delegates_.all()[delegate].name, error.what()));
    }
  }

  /// Regions cut through what the CPU would fuse, so the whole may lose though each part wins.
  void confirm(Measured& measured) {
    const auto has_bodies = [](const Step& step) { return !step.bodies.empty(); };
    // On made-up inputs, a loop may never end.
    if (std::ranges::any_of(request_.program.steps(), has_bodies)) return;
    offload::Request request = request_;
    measured.narrow(request);
    offload::Placement placement = place_untimed(request);
    if (placement.program.steps().size() <= 1) return;

    const Progress progress("timing the whole model");
    std::vector<double> times;
    try {
      std::vector<Tensor> inputs;
      for (const TensorId id : request.program.inputs())
        inputs.push_back(make_up(request.program.tensors()[id].type, 1));
      Executor alone(request.program, machine_.kernels, machine_.pool);
      Executor placed(std::move(placement.program), machine_.kernels, machine_.pool, {placement.regions});
      times = race({[&] { alone.run(inputs); }, [&] { placed.run(inputs); }}, deadline_);
    } catch (const Error& error) {
      failed_ |= error.code() == ErrorCode::limit;
      log_message(LogLevel::info, fmt::format("the whole model could not be timed: {}", error.what()));
      return;
    }
    constexpr double kNoise = 1.05;
    const bool loses = times[1] > kNoise * times[0];
    measured.measurements.push_back({{}, {{"cpu", times[0]}, {"placed", times[1]}}, loses ? "cpu" : "placed"});
    if (!loses) return;
    const std::string reason =
        "the whole model was measured, and is slower with regions: " + describe_times(measured.measurements.back());
    for (const offload::Pairing& pairing : std::exchange(measured.allowed, {})) measured.reasons[pairing] = reason;
  }

  const offload::Request& request_;
  offload::Placer& placer_;
  Machine& machine_;
  const offload::Delegates& delegates_;
  Deadline deadline_;
  /// By the regions' signatures.
  std::map<std::string, Timing> timings_;
  bool failed_ = false;
};

}  // namespace

void Measured::narrow(offload::Request& request) const {
  request.allowed = allowed;
  for (const auto& reason : reasons) {
    if (!allowed.contains(reason.first)) request.faults.insert(reason);
  }
}

Measured measure(const offload::Request& request, offload::Placer& placer, Machine& machine,
                 std::chrono::steady_clock::duration time) {
  const Progress progress("measuring");
  return Measurer(request, placer, machine, std::chrono::steady_clock::now() + time).measure();
}

}  // namespace offramp::checks

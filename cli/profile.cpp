#include <fmt/core.h>

#include <algorithm>

#include "commands.h"
#include "files.h"
#include "model.h"
#include "page.h"
#include "print.h"
#include "totals.h"
#include "trace.h"
#include "warm_model.h"

namespace offramp::cli {
namespace {

constexpr int kDefaultRuns = 5;

Explanation fastest_profile(const WarmModel& model, int runs) {
  Explanation fastest = model.session.profile(model.inputs, model.options);
  for (int run = 1; run < runs; ++run) {
    Explanation next = model.session.profile(model.inputs, model.options);
    if (total_of(next).microseconds < total_of(fastest).microseconds) fastest = std::move(next);
  }
  return fastest;
}

/// The figures come first, so that long names do not push them off the screen.
Row timed_row(const Total& part, const Total& whole, const Row& description) {
  const double share = whole.microseconds > 0 ? part.microseconds / whole.microseconds : 0;
  Row row{fmt::format("{:.1f}", part.microseconds), fmt::format("{:.1f}%", 100 * share),
          gigaflops_per_second(part.flops, part.microseconds)};
  row.insert(row.end(), description.begin(), description.end());
  return row;
}

void print_steps(const Explanation& explanation, const Total& whole) {
  const bool delegated = !explanation.regions.empty();
  std::vector<Row> rows{{"µs", "share", "GFLOP/s", "op", delegated ? "device" : "", "kernel", "step"}};
  for (const NodeInfo& node : explanation.nodes) {
    Total step;
    step.add(node);
    rows.push_back(
        timed_row(step, whole, {node.op, delegated ? node.device : "", node.kernel.value_or(""), node.name}));
  }
  print_table("rrrllll", rows);
}

bool has_step_times(const RegionInfo& region) {
  return std::any_of(region.events.begin(), region.events.end(), [](const DeviceEvent& event) {
    return !event.node.empty() && (event.unit == "us" || event.unit == "cycles") && event.value > 0;
  });
}

void print_region_times(const Explanation& explanation) {
  std::vector<Row> times{{"µs", "region", "device", "shared out among its steps"}};
  std::vector<Row> events{{"value", "unit", "region", "the driver's event"}};
  for (const RegionInfo& region : explanation.regions) {
    const std::string number = std::to_string(times.size());
    times.push_back({fmt::format("{:.1f}", region.microseconds.value_or(0)), number, region.device,
                     has_step_times(region) ? "by the driver's times" : "by their arithmetic: the driver timed none"});
    for (const DeviceEvent& event : region.events) {
      if (event.node.empty()) events.push_back({fmt::format("{:.10g}", event.value), event.unit, number, event.name});
    }
  }
  print("\n");
  print_table("rrll", times);
  if (events.size() == 1) return;
  print("\n");
  print_table("rlrl", events);
}

void print_ops(const Explanation& explanation, const Total& whole) {
  std::vector<Total> totals = totals_by_op(explanation);
  totals.push_back(whole);
  std::vector<Row> rows{{"µs", "share", "GFLOP/s", "op", "steps"}};
  for (const Total& total : totals) rows.push_back(timed_row(total, whole, {total.op, std::to_string(total.steps)}));
  print_table("rrrlr", rows);
}

void write_pictures(const Options& options, const WarmModel& model, const Explanation& explanation) {
  const Entry& entry = chosen_entry(model.session, options);
  Json about{{"model", options.model}, {"entry", entry.name}, {"version", version()}};
  about.update(describe_conditions(model));
  if (options.trace_file) write_file(*options.trace_file, trace_of(explanation, about));
  if (options.html_file) write_file(*options.html_file, page_of(explanation, entry, about));
}

}  // namespace

void profile(const Options& options) {
  const WarmModel model = warm_up(options);
  const Explanation explanation = fastest_profile(model, options.runs.value_or(kDefaultRuns));
  write_pictures(options, model, explanation);
  if (options.json) {
    Json report = describe_conditions(model);
    report.update(describe(explanation));
    return print_json(report);
  }
  const Total whole = total_of(explanation);
  print_conditions(model);
  print_steps(explanation, whole);
  print("\n");
  print_ops(explanation, whole);
  if (!explanation.regions.empty()) print_region_times(explanation);
}

}  // namespace offramp::cli

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "commands.h"
#include "model.h"
#include "print.h"
#include "shapes.h"
#include "text.h"
#include "totals.h"
#include "warm_model.h"

namespace offramp::cli {
namespace {

bool has_dynamic_dimensions(const Entry& entry) {
  return std::any_of(entry.inputs.begin(), entry.inputs.end(),
                     [](const TensorInfo& input) { return !fixed_shape(input); });
}

std::string megaflops_text(double flops) { return fmt::format("{:.1f}", flops / 1e6); }

void print_places(const Explanation& explanation) {
  std::map<std::string, std::string> region_numbers;
  for (size_t index = 0; index < explanation.regions.size(); ++index) {
    for (const std::string& name : explanation.regions[index].nodes) region_numbers[name] = std::to_string(index + 1);
  }
  const bool any_reason = std::any_of(explanation.nodes.begin(), explanation.nodes.end(),
                                      [](const NodeInfo& node) { return node.reason.has_value(); });
  std::vector<Row> rows{
      {"device", region_numbers.empty() ? "" : "region", "MFLOP", "op", "from", any_reason ? "why on the CPU" : ""}};
  for (const NodeInfo& node : explanation.nodes) {
    rows.push_back({node.device, node.device == "cpu" ? "" : region_numbers[node.name],
                    node.flops ? megaflops_text(static_cast<double>(*node.flops)) : "", node.op,
                    abridged(source_names(node)), node.reason.value_or("")});
  }
  print_table("lrrlll", rows);
}

bool is_checked(const RegionInfo& region) { return region.error.has_value(); }

void print_regions(const Explanation& explanation) {
  std::map<std::string, double> flops;
  for (const NodeInfo& node : explanation.nodes) {
    if (node.device != "cpu") flops[node.name] = static_cast<double>(node.flops.value_or(0));
  }
  const bool any_checked = std::any_of(explanation.regions.begin(), explanation.regions.end(), is_checked);
  std::vector<Row> rows{{"region", "device", "steps", "MFLOP", "cached", any_checked ? "checked error" : ""}};
  for (const RegionInfo& region : explanation.regions) {
    double sum = 0;
    for (const std::string& name : region.nodes) sum += flops[name];
    rows.push_back({std::to_string(rows.size()), region.device, std::to_string(region.nodes.size()),
                    megaflops_text(sum), region.cached ? "yes" : "no", region.error ? error_text(*region.error) : ""});
  }
  print_table("rlrrlr", rows);
  print("\n");
}

std::string times_text(const Measurement& measurement) {
  return joined(measurement.times, ", ",
                [](const Measurement::Time& time) { return fmt::format("{} {:.1f}", time.device, time.microseconds); });
}

/// A step that the CPU has since fused into another is among that one's sources.
std::string measured_text(const Measurement& measurement, const Explanation& explanation) {
  if (measurement.nodes.empty()) return "the whole model";
  const std::set<std::string> steps(measurement.nodes.begin(), measurement.nodes.end());
  std::vector<std::string> names;
  for (const NodeInfo& node : explanation.nodes) {
    if (steps.contains(node.name)) names.insert(names.end(), node.sources.begin(), node.sources.end());
  }
  return abridged(names.empty() ? measurement.nodes : names);
}

void print_measurements(const Explanation& explanation) {
  std::vector<Row> rows{{"measured µs", "chosen", "cached", "from"}};
  for (const Measurement& measurement : explanation.measurements) {
    rows.push_back({times_text(measurement), measurement.chosen, measurement.cached ? "yes" : "no",
                    measured_text(measurement, explanation)});
  }
  print_table("llll", rows);
  print("\n");
}

void print_explanation(const Explanation& explanation, const Options& options) {
  if (options.json) return print_json(describe(explanation));
  print_places(explanation);
  print("\n");
  if (!explanation.regions.empty()) print_regions(explanation);
  if (!explanation.measurements.empty()) print_measurements(explanation);
  if (verifies(options) && !std::all_of(explanation.regions.begin(), explanation.regions.end(), is_checked)) {
    print("a region is checked only when it runs on real inputs; give them with -i\n");
  }
  print(options.delegates.empty() ? "no delegate was asked for; name one with -d\n"
                                  : delegation_text(explanation) + "\n");
}

}  // namespace

void explain(const Options& options) {
  Session session = open_model(options);
  // Dynamic dimensions are placed only once a run has fixed them.
  if (!has_dynamic_dimensions(chosen_entry(session, options)) && options.inputs.empty() && options.shapes.empty()) {
    return print_explanation(session.explain(options.entry), options);
  }
  const WarmModel model = warm_up(std::move(session), options);
  if (!options.json) {
    print_table("ll", input_rows(model));
    print("\n");
  }
  print_explanation(model.session.explain(options.entry), options);
}

}  // namespace offramp::cli

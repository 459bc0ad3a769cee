#include "offramp/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "commands.h"
#include "inputs.h"
#include "json.h"
#include "model.h"
#include "print.h"
#include "printable.h"
#include "reproducer.h"
#include "text.h"

namespace offramp::cli {
namespace {

struct Comparison {
  Inputs inputs;
  Diff diff;
};

Comparison compare(Options options) {
  // All that the delegates take is compared, so measuring would be time lost.
  options.placement = PlacementRule::greedy;
  const Session session = open_model(options);
  Comparison comparison;
  comparison.inputs = try_inputs(session, options, [&](const Inputs& inputs) {
    comparison.diff = diff(session, inputs.tensors, run_options(options));
  });
  return comparison;
}

std::string verdict_text(NodeDiff::Verdict verdict) {
  switch (verdict) {
    case NodeDiff::Verdict::ok: return "ok";
    case NodeDiff::Verdict::fault: return "fault";
    case NodeDiff::Verdict::overflow: return "overflow";
    case NodeDiff::Verdict::rounding: return "rounding";
  }
  return "";
}

/// JSON has no infinity, and null means that there is no figure. The largest double still compares as it should.
Json finite_or_null(std::optional<double> value) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  return value ? Json(std::clamp(*value, -kLargest, kLargest)) : Json();
}

Json describe_node(const NodeDiff& node) {
  return {{"name", node.name},
          {"op", node.op},
          {"sources", node.sources},
          {"device", node.device},
          {"alone", finite_or_null(node.alone)},
          {"accumulated", finite_or_null(node.accumulated)},
          {"least", finite_or_null(node.least)},
          {"greatest", finite_or_null(node.greatest)},
          {"overflow", value_or_null(node.overflow)},
          {"saturation", value_or_null(node.saturation)},
          {"verdict", verdict_text(node.verdict)},
          {"reason", node.reason.empty() ? Json() : Json(node.reason)}};
}

Json describe_files(const std::vector<NamedTensor>& tensors, const std::vector<std::string>& files) {
  Json list = describe(tensors);
  for (size_t index = 0; index < files.size(); ++index) list[index]["file"] = files[index];
  return list;
}

Json describe_reproducer(const Reproducer& reproducer, const SavedReproducer& saved) {
  return {{"model", saved.model},
          {"inputs", describe_files(reproducer.inputs, saved.inputs)},
          {"expected", describe_files(reproducer.expected, saved.expected)},
          {"found", describe_files(reproducer.found, saved.found)},
          {"command", saved.command}};
}

Json describe_comparison(const Comparison& comparison) {
  Json nodes = Json::array();
  for (const NodeDiff& node : comparison.diff.nodes) nodes.push_back(describe_node(node));
  Json outputs = Json::array();
  for (const Diff::Output& output : comparison.diff.outputs) {
    outputs.push_back({{"name", output.name}, {"error", finite_or_null(output.error)}});
  }
  return {{"inputs", describe(comparison.inputs.tensors)},
          {"made_up", comparison.inputs.made_up},
          {"nodes", nodes},
          {"outputs", outputs},
          {"first_bad", value_or_null(comparison.diff.first_bad)}};
}

/// One element in a million must not read as none.
std::string share_text(std::optional<double> share) {
  if (!share) return "";
  return *share == 0 ? "0" : *share < 0.001 ? "<0.1%" : fmt::format("{:.1f}%", 100 * *share);
}

void print_node_errors(const std::vector<NodeDiff>& nodes) {
  const auto any_has = [&](std::optional<double> NodeDiff::*share) {
    return std::any_of(nodes.begin(), nodes.end(), [=](const NodeDiff& node) { return (node.*share).has_value(); });
  };
  const auto error_or_dash = [](std::optional<double> error) { return error ? error_text(*error) : "-"; };
  std::vector<Row> rows{{"alone", "accumulated", "least", "greatest", any_has(&NodeDiff::overflow) ? "overflow" : "",
                         any_has(&NodeDiff::saturation) ? "saturation" : "", "verdict", "device", "op", "from"}};
  for (const NodeDiff& node : nodes) {
    rows.push_back({error_or_dash(node.alone), error_or_dash(node.accumulated), fmt::format("{:.4g}", node.least),
                    fmt::format("{:.4g}", node.greatest), share_text(node.overflow), share_text(node.saturation),
                    verdict_text(node.verdict), node.device, node.op, abridged(source_names(node))});
  }
  print_table("rrrrrrllll", rows);
  print("\n");
}

void print_output_errors(const std::vector<Diff::Output>& outputs) {
  std::vector<Row> rows{{"error", "output"}};
  for (const Diff::Output& output : outputs) rows.push_back({error_text(output.error), output.name});
  print_table("rl", rows);
  print("\n");
}

std::string conclusion(const Diff& diff) {
  if (diff.nodes.empty()) return "nothing is delegated, so no node was compared; `offramp explain` says why";
  if (!diff.first_bad) return "no node is bad";
  const NodeDiff& node = diff.nodes[*diff.first_bad];
  const std::vector<std::string> names = source_names(node);
  return fmt::format("the first bad node is {} ({} on {}): {}", abridged(names, names.size()), node.op, node.device,
                     node.reason);
}

void print_comparison(const Comparison& comparison) {
  std::vector<Row> rows{{"inputs", inputs_text(comparison.inputs.tensors)}};
  if (!comparison.inputs.made_up.empty()) {
    rows.push_back(
        {"made up", abridged(comparison.inputs.made_up) + "; real inputs, given with -i, may show other faults"});
  }
  print_table("ll", rows);
  print("\n");
  if (!comparison.diff.nodes.empty()) print_node_errors(comparison.diff.nodes);
  print_output_errors(comparison.diff.outputs);
  print(printable(conclusion(comparison.diff)) + "\n");
}

void print_saved(const SavedReproducer& saved) {
  std::vector<Row> rows{{"model", saved.model}};
  for (const std::string& file : saved.inputs) rows.push_back({"input", file});
  for (const std::string& file : saved.expected) rows.push_back({"the CPU's output", file});
  for (const std::string& file : saved.found) rows.push_back({"the device's output", file});
  print("\n");
  print_table("ll", rows);
  print(fmt::format("\nto reproduce it:\n{}\n", printable(shell_line(saved.command))));
}

}  // namespace

void compare_with_cpu(const Options& options) {
  if (options.output_folder) check_reproducer_folder(*options.output_folder, options);
  const Comparison comparison = compare(options);
  // The table comes first, so that a folder that cannot be written does not lose it.
  if (!options.json) print_comparison(comparison);

  const std::optional<Reproducer>& reproducer = comparison.diff.reproducer;
  std::optional<SavedReproducer> saved;
  if (options.output_folder && reproducer) saved = save_reproducer(*reproducer, *options.output_folder, options);
  if (options.json) {
    Json report = describe_comparison(comparison);
    report["reproducer"] = saved ? describe_reproducer(*reproducer, *saved) : Json();
    return print_json(report);
  }
  if (saved) return print_saved(*saved);
  if (options.output_folder)
    print(comparison.diff.first_bad ? "it cannot be put in a model of its own, so nothing was written\n"
                                    : "nothing was written\n");
}

}  // namespace offramp::cli

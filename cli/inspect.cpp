#include <fmt/core.h>

#include <algorithm>

#include "commands.h"
#include "json.h"
#include "model.h"
#include "print.h"
#include "printable.h"
#include "text.h"
#include "totals.h"

namespace offramp::cli {
namespace {

std::string quantization_text(const std::optional<Quantization>& quantization) {
  if (!quantization) return "";
  const size_t count = quantization->scales.size();
  if (count > 1) return fmt::format("{} scales along axis {}", count, quantization->axis);
  return fmt::format("scale {}, zero point {}", quantization->scales.front(), quantization->zero_points.front());
}

void print_file(const CompiledInfo& file, bool is_checked) {
  std::vector<Row> rows{{"format", fmt::format("version {}, written by Offramp {}", file.format_version, file.release)},
                        {"target", file.target}};
  for (const std::string& delegate : file.delegates) rows.push_back({"delegate", delegate});
  if (is_checked) rows.push_back({"weights", "match their checksum"});
  print_table("ll", rows);
  print("\n");
}

Json describe_file(const CompiledInfo& file) {
  return {{"format_version", file.format_version},
          {"release", file.release},
          {"target", file.target},
          {"delegates", file.delegates}};
}

void print_interface(const Entry& entry) {
  std::vector<Row> rows;
  for (const auto* tensors : {&entry.inputs, &entry.outputs}) {
    for (const TensorInfo& tensor : *tensors) {
      rows.push_back({tensors == &entry.inputs ? "input" : "output", tensor.name, type_text(tensor),
                      quantization_text(tensor.quantization), tensor.alias.empty() ? "" : "alias " + tensor.alias});
    }
  }
  print_table("lllll", rows);
}

void print_ops(const Explanation& explanation) {
  // With dynamic dimensions only some steps know their cost, and a sum of those would mislead.
  const bool costed = std::all_of(explanation.nodes.begin(), explanation.nodes.end(),
                                  [](const NodeInfo& node) { return node.flops.has_value(); });
  std::vector<Total> totals = totals_by_op(explanation);
  totals.push_back(total_of(explanation));
  std::vector<Row> rows{{"op", "steps", costed ? "MFLOP" : ""}};
  for (const Total& total : totals) {
    rows.push_back({total.op, std::to_string(total.steps), costed ? fmt::format("{:.1f}", total.flops / 1e6) : ""});
  }
  print_table("lrr", rows);
}

}  // namespace

void inspect(const Options& options) {
  const Session session = open_model(options);
  if (options.check) session.check_weights();
  const std::vector<CompiledInfo> files = session.compiled_info();
  if (options.json) {
    Json report{{"inputs", describe(session.inputs())}, {"outputs", describe(session.outputs())}};
    report.update(describe(session.explain()));
    for (const Entry& entry : session.entries()) {
      report["entries"].push_back(
          {{"name", entry.name}, {"inputs", describe(entry.inputs)}, {"outputs", describe(entry.outputs)}});
    }
    if (!files.empty()) report["compiled"] = describe_file(files.front());
    if (options.graph) report["graph"] = session.graph_text();
    return print_json(report);
  }
  if (options.graph) return print(printable_lines(session.graph_text()));
  for (const CompiledInfo& file : files) print_file(file, options.check);
  const std::vector<Entry>& entries = session.entries();
  for (const Entry& entry : entries) {
    if (&entry != &entries.front()) print("\n");
    if (entries.size() > 1 || entry.name != "main") print(fmt::format("entry {}\n", printable(entry.name)));
    print_interface(entry);
    print("\n");
    print_ops(session.explain(entry.name));
  }
}

}  // namespace offramp::cli

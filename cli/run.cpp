#include <fmt/core.h>

#include <algorithm>

#include "classes.h"
#include "commands.h"
#include "elements.h"
#include "inputs.h"
#include "json.h"
#include "model.h"
#include "npy_folder.h"
#include "print.h"
#include "text.h"

namespace offramp::cli {
namespace {

constexpr int kDefaultTop = 5;
constexpr int64_t kElementsShown = 6;

struct Result {
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;
  std::vector<std::string> labels;  ///< Empty without `--labels`.
  std::vector<std::string> files;   ///< Empty without `-o`.
  std::optional<std::vector<RankedClass>> top;
};

Json values_of(const Tensor& tensor) {
  Json values = Json::array();
  for (int64_t index = 0; index < tensor.size(); ++index) {
    std::visit([&](auto value) { values.push_back(value); }, element(tensor, index));
  }
  return values;
}

Json describe(const Result& result) {
  Json outputs = cli::describe(result.outputs);
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (!result.files.empty()) {
      outputs[index]["file"] = result.files[index];
    } else if (!result.top) {
      outputs[index]["values"] = values_of(result.outputs[index].tensor);
    }
  }
  Json report{{"inputs", cli::describe(result.inputs)}, {"outputs", std::move(outputs)}};
  if (!result.top) return report;
  report["top"] = Json::array();
  for (const RankedClass& ranked : *result.top) {
    const Json label = result.labels.empty() ? Json() : Json(result.labels[ranked.index]);
    report["top"].push_back({{"row", ranked.row}, {"index", ranked.index}, {"label", label}, {"score", ranked.score}});
  }
  return report;
}

std::string first_values(const Tensor& tensor) {
  std::string text;
  for (int64_t index = 0; index < std::min(tensor.size(), kElementsShown); ++index) {
    text += std::visit([](auto value) { return fmt::format("{} ", value); }, element(tensor, index));
  }
  return tensor.size() > kElementsShown ? text + "..." : text;
}

/// A sequence gives its tensors, as NAME.0, NAME.1 and so on, and an absent output gives none.
std::vector<NamedTensor> tensors_among(const std::vector<NamedTensor>& outputs) {
  std::vector<NamedTensor> tensors;
  for (const NamedTensor& output : outputs) {
    if (output.tensor) tensors.push_back(output);
    for (size_t i = 0; output.sequence && i < output.sequence->size(); ++i) {
      tensors.push_back({fmt::format("{}.{}", output.name, i), (*output.sequence)[i]});
    }
  }
  return tensors;
}

std::optional<Quantization> quantization_of(const Entry& entry, std::string_view output) {
  for (const TensorInfo& info : entry.outputs) {
    if (info.name == output) return info.quantization;
  }
  return std::nullopt;
}

void print_outputs(const Result& result) {
  std::vector<Row> rows;
  for (size_t index = 0; index < result.outputs.size(); ++index) {
    const Tensor& tensor = result.outputs[index].tensor;
    rows.push_back({result.outputs[index].name, type_text(tensor),
                    result.files.empty() ? first_values(tensor) : result.files[index]});
  }
  print_table("lll", rows);
}

void print_top(const std::vector<RankedClass>& top, const std::vector<std::string>& labels) {
  const bool several_rows = !top.empty() && top.back().row > 0;
  const bool any_softmax =
      std::any_of(top.begin(), top.end(), [](const RankedClass& ranked) { return ranked.softmax.has_value(); });
  std::vector<Row> rows{
      {several_rows ? "row" : "", "class", "score", any_softmax ? "softmax" : "", labels.empty() ? "" : "label"}};
  for (const RankedClass& ranked : top) {
    rows.push_back({several_rows ? std::to_string(ranked.row) : "", std::to_string(ranked.index),
                    fmt::format("{:.4f}", ranked.score),
                    ranked.softmax ? fmt::format("{:.1f}%", 100 * *ranked.softmax) : "",
                    labels.empty() ? "" : labels[ranked.index]});
  }
  print_table("rrrrl", rows);
}

}  // namespace

void run(const Options& options) {
  Result result;
  if (options.labels) result.labels = read_labels(*options.labels);
  const Session session = open_model(options);
  result.inputs = read_inputs(session, options);
  result.outputs = tensors_among(session.run(result.inputs, run_options(options)));
  if (options.top || options.labels) {
    const NamedTensor& scores = scores_among(result.outputs, result.labels);
    result.top = top_classes(scores.tensor, quantization_of(chosen_entry(session, options), scores.name),
                             options.top.value_or(kDefaultTop));
  }
  if (options.output_folder) result.files = save_npy_files(result.outputs, *options.output_folder);

  if (options.json) return print_json(describe(result));
  if (result.top) print_top(*result.top, result.labels);
  if (!result.top || options.output_folder) print_outputs(result);
}

}  // namespace offramp::cli

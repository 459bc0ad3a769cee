#include "classes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>

#include "elements.h"
#include "fail.h"
#include "files.h"
#include "parse.h"
#include "printable.h"
#include "text.h"

namespace offramp::cli {
namespace {

constexpr size_t kLargestLabelFileMebibytes = 64;

/// The last axis, not counting the 1s that a convolutional head leaves after the classes.
int64_t class_count(const Tensor& scores) {
  std::span<const int64_t> shape = scores.shape();
  while (shape.size() > 2 && shape.back() == 1) shape = shape.first(shape.size() - 1);
  return shape.empty() ? 1 : shape.back();
}

std::vector<RankedClass> top_of_row(const std::vector<double>& scores, int64_t row, int64_t count, bool are_floats) {
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const auto rank = [&](int64_t index) {
    return std::tuple(std::isnan(scores[index]), std::isnan(scores[index]) ? 0 : -scores[index], index);
  };
  std::partial_sort(order.begin(), order.begin() + count, order.end(),
                    [&](int64_t left, int64_t right) { return rank(left) < rank(right); });

  const double best = scores[order.front()];
  double total = 0;
  for (const double score : scores) total += std::exp(score - best);
  const bool are_logits =
      are_floats && std::isfinite(total) &&
      std::any_of(scores.begin(), scores.end(), [](double score) { return score < 0 || score > 1; });
  std::vector<RankedClass> top;
  for (const int64_t index : std::span(order).first(count)) {
    top.push_back({row, index, scores[index]});
    if (are_logits) top.back().softmax = std::exp(scores[index] - best) / total;
  }
  return top;
}

/// Blank lines are blamed first: dropping a label in their place would make the count fit, and shift the names.
std::string label_hint(const std::vector<std::string>& labels, int64_t classes) {
  const int64_t surplus = static_cast<int64_t>(labels.size()) - classes;
  if (surplus > 0 && surplus == std::count(labels.begin(), labels.end(), "")) {
    return fmt::format(". Line {} is blank: drop the blank lines",
                       std::find(labels.begin(), labels.end(), "") - labels.begin() + 1);
  }
  if (surplus == 1) {
    return fmt::format(". If the first line, \"{}\", is a class that this model lacks, drop it", labels.front());
  }
  return surplus == -1 ? ". If this model starts with a background class, add a line for it" : "";
}

}  // namespace

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const std::string file = read_file(path, kLargestLabelFileMebibytes);
  std::string_view text = file;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());

  std::vector<std::string> labels;
  std::istringstream lines{std::string(text)};
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (std::string line; std::getline(lines, line, line_end);) {
    if (!is_utf8(line) || line.find('\0') != std::string::npos) {
      bad_input("{}: line {} is \"{}\"; expected text saved as UTF-8", path.string(), labels.size() + 1,
                printable(line.substr(0, 40)));
    }
    labels.emplace_back(trim(line));
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (labels.empty()) bad_input("{}: the file is empty; expected one label a line", path.string());
  return labels;
}

const NamedTensor& scores_among(const std::vector<NamedTensor>& outputs, const std::vector<std::string>& labels) {
  if (outputs.empty()) bad_input("the model has no output to rank");
  const auto lines = static_cast<int64_t>(labels.size());
  for (const NamedTensor& output : outputs) {
    if (labels.empty() || class_count(output.tensor) == lines) return output;
  }
  const NamedTensor& first = outputs.front();
  const int64_t classes = class_count(first.tensor);
  bad_input("the label file has {} line{}; expected {}, one for each class of output \"{}\" {}{}", lines,
            lines == 1 ? "" : "s", classes, first.name, type_text(first.tensor), label_hint(labels, classes));
}

std::vector<RankedClass> top_classes(const Tensor& scores, const std::optional<Quantization>& quantization,
                                     int64_t count) {
  const int64_t classes = class_count(scores);
  std::vector<RankedClass> top;
  for (int64_t row = 0; row * classes < scores.size(); ++row) {
    std::vector<double> values(classes);
    for (int64_t index = 0; index < classes; ++index) {
      values[index] = real_element(scores, row * classes + index, quantization);
    }
    const auto best = top_of_row(values, row, std::min(count, classes), is_float(scores.dtype()) || quantization);
    top.insert(top.end(), best.begin(), best.end());
  }
  return top;
}

}  // namespace offramp::cli

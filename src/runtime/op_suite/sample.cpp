#include <algorithm>
#include <cmath>
#include <random>

#include "base/elements.h"
#include "base/error.h"
#include "base/split.h"
#include "base/text.h"
#include "graph/scanner.h"
#include "runtime/op_suite/op_suite.h"

namespace offramp::op_suite {
namespace {

/// What stands between `<` and `>`.
struct Declaration {
  explicit Declaration(std::string_view text) {
    for (const std::string& word : split(text, ' ')) read(word);
  }

  DType dtype = DType::float32;
  Ints shape;
  bool constant = false;
  std::vector<double> range;
  double step = 0;
  std::vector<double> values;
  float scale = 0;
  int64_t zero = 0;
  bool per_channel = false;
  int64_t axis = 0;

 private:
  void read(std::string_view word) {
    const auto number = [](std::string_view text) { return Scanner::number<double>(text); };
    const std::string_view value = word.substr(word.find('=') + 1);
    if (const auto* name = std::ranges::find(kDTypeNames, word); name != kDTypeNames.end()) {
      dtype = static_cast<DType>(name - kDTypeNames.begin());
    } else if (const size_t dots = word.find(".."); dots != std::string_view::npos) {
      range = {number(word.substr(0, dots)), number(word.substr(dots + 2))};
    } else if (word == "const") {
      constant = true;
    } else if (word == "per_channel") {
      per_channel = true;
    } else if (word.starts_with("step=")) {
      step = number(value);
    } else if (word.starts_with("scale=")) {
      scale = Scanner::number<float>(value);
    } else if (word.starts_with("zero=")) {
      zero = Scanner::number<int64_t>(value);
    } else if (word.starts_with("axis=")) {
      axis = Scanner::number<int64_t>(value);
    } else if (word.starts_with("values=")) {
      for (const std::string& item : split(value, ',')) values.push_back(number(item));
    } else if (word != "scalar") {
      for (const std::string& size : split(word, ',')) shape.push_back(Scanner::number<int64_t>(size));
    }
  }
};

std::vector<double> default_range(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  if (is_float(dtype)) return {-4, 4};
  if (bit_width(dtype) >= 32) return {-100, 100};
  return {static_cast<double>(integer_range(dtype).least), static_cast<double>(integer_range(dtype).greatest)};
}

/// Turns a case into graph text, and keeps the values of its inputs.
class CaseWriter {
 public:
  explicit CaseWriter(std::string_view text) {
    std::vector<std::string> statements = split(text, ';');
    for (std::string& statement : statements) statement.erase(0, statement.find_first_not_of(' '));
    if (statements.back().starts_with("output ")) {
      for (const std::string& statement : statements) write(statement);
      return;
    }
    const std::string last = std::move(statements.back());
    statements.pop_back();
    for (const std::string& statement : statements) write(statement);
    if (const size_t arrow = last.find(" -> "); arrow != std::string::npos) {
      const Declaration result(last.substr(arrow + 4));
      write("real = " + last.substr(0, arrow));
      write(fmt::format("result = quantize(real, {}) to={}", scale_and_zero(result), to_string(result.dtype)));
    } else {
      write("result = " + last);
    }
    write("output result");
  }

  std::string lines;
  std::vector<Tensor> inputs;

 private:
  void write(std::string statement) {
    for (size_t open = 0; (open = statement.find('<')) != std::string::npos;) {
      const size_t length = statement.find('>', open) - open;
      statement.replace(open, length + 1, declare(Declaration(statement.substr(open + 1, length - 1))));
    }
    lines += statement + "\n";
  }

  std::string new_name() { return fmt::format("t{}", ++tensors_); }

  /// One value from each of as many equal parts of the range, shuffled. They differ wherever the step allows.
  std::vector<double> draw(const Declaration& tensor) {
    const std::vector<double> range = tensor.range.empty() ? default_range(tensor.dtype) : tensor.range;
    const double step = tensor.step > 0 ? tensor.step : is_float(tensor.dtype) ? 1.0 / 64 : 1;
    const auto choices = static_cast<int64_t>((range[1] - range[0]) / step) + 1;
    const int64_t count = element_count(tensor.shape);
    std::vector<double> values(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t choice = i * choices / count + below(std::max<int64_t>(choices / count, 1));
      values[i] = range[0] + static_cast<double>(choice) * step;
      std::swap(values[i], values[below(i + 1)]);
    }
    return values;
  }

  /// The standard's distributions differ between libraries, where its generators do not.
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % static_cast<uint64_t>(limit)); }

  std::string constant(DType dtype, const Ints& shape, const std::vector<double>& values) {
    std::vector<std::string> texts(values.size());
    std::ranges::transform(values, texts.begin(), [](double value) { return fmt::format("{}", value); });
    std::string name = new_name();
    lines += fmt::format("const {}: {}{} = [{}]\n", name, to_string(dtype), to_string(shape), join(texts, ","));
    return name;
  }

  std::string scale_and_zero(const Declaration& tensor) {
    Ints shape;
    if (tensor.per_channel) {
      shape.assign(tensor.shape.size() - tensor.axis, 1);
      shape.front() = tensor.shape[tensor.axis];
    }
    std::vector<double> scales(element_count(shape));
    for (size_t i = 0; i < scales.size(); ++i) scales[i] = tensor.scale * (0.25F * static_cast<float>(4 - i % 4));
    const std::string scale = constant(DType::float32, shape, scales);
    return scale + ", " + constant(tensor.dtype, shape, {static_cast<double>(tensor.zero)});
  }

  /// Returns the name of its value.
  std::string declare(const Declaration& tensor) {
    std::vector<double> values = draw(tensor);
    for (size_t i = 0; i < values.size() && !tensor.values.empty(); ++i) {
      values[i] = tensor.values[i % tensor.values.size()];
    }
    std::string name = tensor.constant ? constant(tensor.dtype, tensor.shape, values) : new_name();
    if (!tensor.constant) {
      lines += fmt::format("input {}: {}{}\n", name, to_string(tensor.dtype), to_string(tensor.shape));
      inputs.push_back(tensor_from_doubles(tensor.dtype, tensor.shape, values));
    }
    if (tensor.scale == 0) return name;
    const std::string encoding = scale_and_zero(tensor);
    lines += fmt::format("{0}_real = dequantize({0}, {1})\n", name, encoding);
    return name + "_real";
  }

  std::mt19937 random_;
  int tensors_ = 0;
};

}  // namespace

Sample make_sample(std::string_view text) {
  CaseWriter writer(text);
  return {freeze(parse_graph(writer.lines)), std::move(writer.inputs)};
}

}  // namespace offramp::op_suite

#include <algorithm>
#include <unordered_set>

#include <fmt/format.h>

#include "base/elements.h"
#include "base/text.h"
#include "base/watch.h"
#include "graph/text.h"

namespace offramp {
namespace {

/// Each in the fewest digits that read back as the same value.
std::vector<std::string> element_texts(const Tensor& tensor) {
  if (tensor.dtype() == DType::complex64) {
    return element_texts(Tensor::view(DType::float32, {tensor.size(), 2}, tensor.data()));
  }
  if (is_tiny_float(tensor.dtype()) || is_packed(tensor.dtype())) {
    return element_texts(tensor_from_doubles(DType::float32, tensor.shape(), to_doubles(tensor)));
  }
  std::vector<std::string> texts;
  visit_dtype(tensor.dtype(), [&]<class T>(T) {
    using Printed = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    for (int64_t i = 0; i < tensor.size(); ++i) {
      texts.push_back(fmt::to_string(+convert<Printed>(load_unaligned<T>(tensor.data(), i))));
    }
  });
  return texts;
}

/// The short spelling of a constant among a node's inputs, if it has one.
std::optional<std::string> literal(const Value& value) {
  if (!value.constant) return std::nullopt;
  if (value.dtype() == DType::int64 && value.contents && value.rank() <= 1) {
    return value.rank() == 0 ? to_string(value.contents->front()) : to_string(*value.contents);
  }
  if (value.dtype() != DType::float32 || value.rank() != 0 || !std::isfinite(*value.scalar())) return std::nullopt;
  const std::string text = element_texts(value.constant).front();
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

class Printer {
 public:
  Printer(const TextOptions& options, std::string& text, size_t indent)
      : options_(options), text_(text), indent_(indent) {}

  void print(const Graph& graph) {
    for (const Value* input : graph.inputs()) add_line("input " + typed_name(*input));
    for (const Node* node : graph.nodes()) print_node(*node);
    for (const GraphOutput& output : graph.outputs()) {
      declare_if_constant(*output.value);
      const std::string alias = output.name == output.value->name ? "" : quote_if_needed(output.name) + " = ";
      add_line("output " + alias + quote_if_needed(output.value->name));
    }
  }

 private:
  void add_line(std::string_view line) {
    stop_if_asked();
    text_.append(indent_, ' ').append(line) += '\n';
  }

  static std::string typed_name(const Value& value) {
    return quote_if_needed(value.name) + ": " + to_string(value.type);
  }

  void declare_if_constant(const Value& value) {
    if (!value.constant || !declared_.insert(&value).second) return;
    std::string elements = "...";
    if (value.constant.size() <= options_.most_elements) {
      std::vector<std::string> texts = element_texts(value.constant);
      if (!texts.empty() && std::ranges::count(texts, texts.front()) == texts.size()) texts.resize(1);
      elements = "[" + join(texts, ",") + "]";
    }
    add_line(fmt::format("const {} = {}", typed_name(value), elements));
  }

  std::string argument(const Value* value) {
    if (!value) return "_";
    if (auto text = literal(*value)) return *text;
    declare_if_constant(*value);
    return quote_if_needed(value->name);
  }

  void print_node(const Node& node) {
    std::vector<std::string> results;
    std::vector<std::string> arguments;
    std::vector<std::string> sources;
    for (const Value* output : node.outputs) {
      results.push_back(options_.types ? typed_name(*output) : quote_if_needed(output->name));
    }
    for (const Value* input : node.inputs) arguments.push_back(argument(input));
    std::ranges::transform(node.sources, std::back_inserter(sources), quote_if_needed);
    add_line(fmt::format("{} = {}({}){}{}", join(results), op_name(node.op), join(arguments), attribute_text(node.op),
                         options_.sources && !sources.empty() ? " from " + join(sources) : ""));
    for (const Graph& body : node.bodies) {
      add_line("{");
      Printer(options_, text_, indent_ + 2).print(body);
      add_line("}");
    }
  }

  const TextOptions& options_;
  std::string& text_;
  size_t indent_;
  std::unordered_set<const Value*> declared_;
};

}  // namespace

std::string to_text(const Graph& graph, const TextOptions& options) {
  std::string text;
  Printer(options, text, 0).print(graph);
  return text;
}

}  // namespace offramp

#include "support/rewrites.h"

#include <algorithm>
#include <map>
#include <sstream>

#include "base/text.h"
#include "cpu/evaluate.h"
#include "graph/text.h"
#include "passes/optimise.h"
#include "support/tensors.h"

namespace offramp::test {
namespace {

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream >> std::ws, line);) lines.push_back(line);
  return lines;
}

std::string fill_random(const std::string& line, uint32_t seed) {
  if (!line.ends_with("= random")) return line;
  const Type type = parse_graph(with(with(line, "const ", "input "), "= random", "")).inputs().front()->type;
  std::vector<std::string> texts;
  for (const float value : random_floats(product(type.shape).value(), seed)) texts.push_back(std::to_string(value));
  return with(line, "= random", "= [" + join(texts, ",") + "]");
}

/// Floats are in [-1, 1], and the rest are 0 or 1.
Tensor random_input(DType dtype, const Ints& shape, uint32_t seed) {
  std::vector<double> values = to_doubles(random_tensor(shape, seed));
  for (double& value : values) value = is_float(dtype) ? value : value > -0.3 ? 1 : 0;
  return tensor_from_doubles(dtype, shape, values);
}

/// A text that equal graphs share: nodes are numbered as a walk back from the outputs finishes them.
class Outline {
 public:
  explicit Outline(const Graph& graph) {
    for (const GraphOutput& output : graph.outputs()) {
      const std::string name = name_of(output.value);
      text += "output " + name + "\n";
    }
    text += std::to_string(graph.nodes().size()) + " nodes\n";
  }

  std::string text;

 private:
  std::string name_of(const Value* value) {
    if (!value) return "_";
    if (value->constant) {
      const std::string elements = value->contents   ? to_string(*value->contents)
                                   : value->scalar() ? testing::PrintToString(static_cast<float>(*value->scalar()))
                                                     : "";
      return to_string(value->type) + elements;
    }
    const Node* node = value->producer;
    if (!node) return value->name;
    if (!names_.contains(node)) {
      std::vector<std::string> inputs;
      for (const Value* input : node->inputs) inputs.push_back(name_of(input));
      const std::string name = "%" + std::to_string(names_.size());
      text +=
          name + " = " + std::string(op_name(node->op)) + "(" + join(inputs) + ")" + attribute_text(node->op) + "\n";
      names_[node] = name;
    }
    return names_[node] + (value == node->output() ? "" : "'");
  }

  std::map<const Node*, std::string> names_;
};

testing::AssertionResult same_outline(const Graph& actual, const Graph& expected) {
  if (Outline(actual).text == Outline(expected).text) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "found:\n" << Outline(actual).text << "expected:\n" << Outline(expected).text;
}

}  // namespace

Graph graph_of(std::string_view text) {
  std::vector<std::string> lines = lines_of(text);
  for (uint32_t i = 0; i < lines.size(); ++i) lines[i] = fill_random(lines[i], 1000 + i);
  Graph graph = parse_graph(join(lines, "\n"));
  graph.set_folder(passes::fold_within_ration);
  return graph;
}

std::vector<Tensor> evaluate_graph(const Graph& graph) {
  Graph folded(cpu::evaluate);
  std::map<const Value*, Value*> values{{nullptr, nullptr}};
  std::map<std::string, int64_t> sizes;
  const auto size_of = [&](const std::string& name) {
    return Dim(sizes.try_emplace(name, 2 + 3 * std::ssize(sizes)).first->second);
  };
  for (const Value* input : graph.inputs()) {
    Ints shape;
    for (const Dim& size : input->shape()) shape.push_back(size.substitute(size_of).value());
    const auto seed = static_cast<uint32_t>(values.size());
    values[input] = folded.add_constant(random_input(input->dtype(), shape, seed));
  }
  const auto find = [&](const Value* value) {
    return value && value->constant ? folded.add_constant(value->constant) : values.at(value);
  };
  for (const Node* node : graph.nodes()) {
    Values inputs(node->inputs.size());
    std::ranges::transform(node->inputs, inputs.begin(), find);
    const Values outputs = folded.add_many(node->op, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) values[node->outputs[i]] = outputs[i];
  }
  std::vector<Tensor> outputs;
  for (const GraphOutput& output : graph.outputs()) outputs.push_back(find(output.value)->constant);
  return outputs;
}

testing::AssertionResult keeps_values(const Rewrite& rewrite, Graph& graph) {
  const std::vector<Tensor> expected = evaluate_graph(graph);
  rewrite(graph);
  verify(graph);
  const std::vector<Tensor> actual = evaluate_graph(graph);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!expected[i]) return testing::AssertionFailure() << "output " << i << " cannot be evaluated";
    if (auto result = close(actual[i], expected[i], 2e-5); !result) {
      return result << " in output " << i << " of\n" << to_text(graph, {.most_elements = 8});
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult rewrites(const Rewrite& rewrite, const std::string& before, const std::string& after) {
  Graph graph = graph_of(before);
  if (auto result = keeps_values(rewrite, graph); !result) return result;
  std::vector<std::string> declarations = lines_of(before);
  std::erase_if(declarations,
                [](const std::string& line) { return !line.starts_with("input ") && !line.starts_with("const "); });
  return same_outline(graph, graph_of(join(declarations, "\n") + "\n" + after));
}

testing::AssertionResult leaves_alone(const Rewrite& rewrite, const std::string& text) {
  Graph graph = graph_of(text);
  rewrite(graph);
  verify(graph);
  return same_outline(graph, graph_of(text));
}

std::string with(std::string text, std::string_view part, std::string_view replacement) {
  EXPECT_NE(text.find(part), std::string::npos) << "the text has no " << part;
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += replacement.size()) {
    text.replace(at, part.size(), replacement);
  }
  return text;
}

int count_ops(const Graph& graph, std::string_view name) {
  return static_cast<int>(std::ranges::count(graph.nodes(), name, [](const Node* node) { return op_name(node->op); }));
}

}  // namespace offramp::test

#include "import/tflite/lower_model.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "import/tflite/constants.h"
#include "import/tflite/scope.h"

namespace offramp::tflite {
namespace {

/// The first subgraph is the one that LiteRT runs unless it is told otherwise, so its entry comes first.
std::vector<Signature> entries_of(const File& file) {
  std::vector<Signature> entries = file.signatures();
  const auto is_first = [](const Signature& signature) { return signature.subgraph == 0; };
  std::stable_partition(entries.begin(), entries.end(), is_first);
  if (entries.empty() || !is_first(entries.front())) entries.insert(entries.begin(), Signature());
  std::map<std::string, size_t> repeats;
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (entry->name.empty()) entry->name = kMainEntry;
    while (const size_t earlier = repeats[entry->name]++) entry->name.append(earlier, '\'');
  }
  return entries;
}

std::string why_unknown(const OperatorDef& op) {
  if (!op.is_custom) return "";
  if (!op.name.starts_with("Flex")) return "a custom op";
  return "a Flex op, which only TensorFlow runs; convert the model without SELECT_TF_OPS";
}

/// Tensors may have no names, or the same one.
std::vector<Port> ports_of(OpCount& count, const Subgraph& subgraph, const Ints& tensors, const Tables& alias_tables,
                           std::string_view role) {
  const std::map<int64_t, std::string_view> aliases = read_aliases(alias_tables);
  std::vector<Port> ports;
  std::set<std::string> names;
  for (const int64_t index : tensors) {
    const TensorDef tensor = subgraph.tensor(index);
    Port port{.name = std::string(tensor.name), .quantization = tensor.quantization};
    if (aliases.contains(index)) port.alias = aliases.at(index);
    if (port.name.empty()) port.name = port.alias.empty() ? fmt::format("{}_{}", role, ports.size()) : port.alias;
    while (!names.insert(port.name).second) port.name += fmt::format(".{}", ports.size());
    count.add_port(port.name + port.alias);
    ports.push_back(std::move(port));
  }
  for (Port& port : ports) {
    if (!names.insert(port.alias).second) port.alias.clear();
  }
  return ports;
}

Type port_type(const TensorDef& tensor) {
  require_supported(tensor.type.name != "resource" && tensor.type.packed_bits == 0 && !tensor.blocks, "it holds {}{}",
                    tensor.type.name, tensor.blocks ? " in blocks" : "");
  Type type{tensor.dtype(), to_dims(tensor.signature)};
  std::ranges::replace(type.shape, Dim(-1), Dim::unknown());
  return type;
}

std::optional<Type> port_type_or_refuse(Import& import, const TensorDef& tensor, std::string_view role) {
  try {
    return port_type(tensor);
  } catch (const Error& error) {
    import.refusals.add_value(fmt::format("{} {}", role, quote_if_needed(tensor.name)), error.what());
    return std::nullopt;
  }
}

void add_written_variables(const Survey& survey, const State& before, const State& after, Model::Entry& entry) {
  for (size_t i = 0; i < after.size(); ++i) {
    if (after[i] == before[i]) continue;
    const Variable& variable = survey.variables[i];
    const Type& written = after[i]->type;
    require_supported(
        written.dtype == variable.type.dtype && std::ranges::equal(written.shape, variable.type.shape, may_equal),
        "{} is {}, and is assigned {}", quote_if_needed(variable.name), to_string(variable.type), to_string(written));
    entry.graph.add_output({variable.name + "'", after[i], {}});
    entry.outputs.push_back({.name = variable.name, .kind = Port::Kind::variable});
  }
}

Model::Entry lower_entry(Import& import, const Signature& signature, const Folder& folder, const InputSizes& sizes) {
  const Subgraph subgraph = import.file.subgraph(signature.subgraph);
  Model::Entry entry{signature.name, Graph(folder),
                     ports_of(import.count, subgraph, subgraph.inputs, signature.inputs, "input"),
                     ports_of(import.count, subgraph, subgraph.outputs, signature.outputs, "output")};
  import.count.add_port(entry.name);
  Values arguments;
  for (size_t i = 0; i < subgraph.inputs.size(); ++i) {
    std::optional<Type> type = port_type_or_refuse(import, subgraph.tensor(subgraph.inputs[i]), "input");
    if (type) type->shape = with_sizes(type->shape, entry.inputs[i].name, sizes);
    arguments.push_back(type ? entry.graph.add_input(entry.inputs[i].name, *type) : nullptr);
  }
  for (const int64_t output : subgraph.outputs) port_type_or_refuse(import, subgraph.tensor(output), "output");

  State before(import.survey.variables.size());
  for (size_t i = 0; i < before.size() && import.survey.stateful.contains(subgraph.index); ++i) {
    const Variable& variable = import.survey.variables[i];
    if (!variable.initial) continue;
    import.count.add_port(variable.name);
    before[i] = entry.graph.add_input(variable.name, variable.type);
    entry.inputs.push_back({.name = variable.name, .kind = Port::Kind::variable});
  }
  State after = before;
  try {
    const Values results = Scope(import, subgraph.index, entry.graph, after).lower(arguments);
    for (size_t i = 0; i < results.size(); ++i) entry.graph.add_output({entry.outputs[i].name, results[i], {}});
    add_written_variables(import.survey, before, after, entry);
  } catch (const Skipped&) {  // NOLINT(bugprone-empty-catch): the refusals say why
  }
  return entry;
}

/// A large FILL is too much for folding, and is what a cache starts as.
Tensor evaluated(const File& file, const Value* value) {
  if (!value->made_by<ops::Expand>()) return value->constant;
  const Value* element = value->producer->input(0);
  const std::optional<Ints> shape = to_static(value->shape());
  return shape && element->constant.size() == 1 ? filled(file, *shape, element->constant) : Tensor();
}

/// Runs CALL_ONCE's subgraphs now, which leaves what they assign as the variables' first values.
void initialise_variables(Import& import, const Folder& folder) {
  std::vector<Variable>& variables = import.survey.variables;
  Graph graph(folder);
  State state;
  state.reserve(variables.size());
  for (const Variable& variable : variables) {
    state.push_back(variable.initial ? graph.add_constant(variable.initial) : nullptr);
  }
  import.initialising = true;
  for (const int64_t subgraph : import.survey.initialisers) {
    try {
      Scope(import, subgraph, graph, state).lower({});
    } catch (const Skipped&) {  // NOLINT(bugprone-empty-catch): the refusals say why
    }
  }
  import.initialising = false;
  for (size_t i = 0; i < state.size(); ++i) {
    if (!state[i]) continue;
    Variable& variable = variables[i];
    if (const Tensor initial = evaluated(import.file, state[i])) {
      variable.initial = aligned(initial);
      const bool fits = std::ranges::equal(state[i]->shape(), variable.type.shape, may_equal);
      variable.type = {initial.dtype(), fits ? variable.type.shape : state[i]->shape()};
    } else {
      import.refusals.add_value(quote_if_needed(variable.name), "CALL_ONCE gives it a value that is no constant");
    }
  }
}

}  // namespace

Model lower_model(const SharedBytes& bytes, const Folder& folder, const InputSizes& sizes) {
  const File file(bytes);
  const std::vector<Signature> entries = entries_of(file);
  Ints subgraphs(entries.size());
  std::ranges::transform(entries, subgraphs.begin(), &Signature::subgraph);
  Import import{file, survey_model(file, subgraphs)};
  for (const auto& [index, positions] : import.survey.unknown_ops) {
    const Subgraph subgraph = file.subgraph(index);
    for (const int64_t position : positions)
      import.refuse(subgraph, position, why_unknown(file.op(subgraph, position)));
  }
  initialise_variables(import, folder);

  Model model;
  model.entries.reserve(entries.size());
  for (const Signature& entry : entries) model.entries.push_back(lower_entry(import, entry, folder, sizes));
  import.refusals.throw_if_any();
  require(std::ranges::any_of(model.entries, [](const Model::Entry& entry) { return !entry.outputs.empty(); }),
          "the model has no outputs");
  for (const Variable& variable : import.survey.variables) {
    if (variable.initial) model.variables.emplace(variable.name, variable.initial);
  }
  return model;
}

}  // namespace offramp::tflite

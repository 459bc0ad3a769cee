#include "graph/graph.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/elements.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/text.h"
#include "base/watch.h"

namespace offramp {
namespace {

/// Importers and passes make several for some nodes, and count those that are folded away too.
constexpr size_t kMostValues = 16 * kMostNodes;

void trim_absent(Values& inputs) {
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
}

Value* latest(Value* value) {
  while (value && value->replacement) value = value->replacement;
  return value;
}

/// Nodes that only serve another's layout or shape. Their sources say nothing about the arithmetic beside them.
bool is_scaffolding(const Node& node) {
  return node.as<ops::Transpose>() || node.as<ops::Reshape>() || node.as<ops::Shape>();
}

/// Of nodes that are given last to first.
std::vector<std::string> sources_of(const std::vector<Node*>& nodes) {
  // Or else a long chain that folds into one node would take quadratic time.
  constexpr size_t kMostSources = 64;
  std::vector<std::string> sources;
  std::unordered_set<std::string_view> seen;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (is_scaffolding(**node)) continue;
    for (const std::string& source : (*node)->sources) {
      if (sources.size() < kMostSources && seen.insert(source).second) sources.push_back(source);
    }
  }
  return sources;
}

/// Returns whether that was the last use.
bool drop_use(Value* value) {
  if (--value->uses > 0) return false;
  // Weights that a rewrite has folded into others are most of a model's memory.
  constexpr size_t kWorthReleasing = size_t{1} << 16;
  const Tensor elements = std::exchange(value->constant, {});
  if (elements.byte_size() >= kWorthReleasing) release_mapped_pages(elements.data(), elements.byte_size());
  return true;
}

}  // namespace

std::vector<const Operand*> operands(const Values& values) { return {values.begin(), values.end()}; }

size_t heap_bytes(const std::vector<std::string>& names) {
  size_t bytes = 0;
  for (const std::string& name : names) bytes += sizeof(std::string) + name.size();
  return bytes;
}

Graph Graph::new_body() const {
  Graph body(folder_);
  body.set_origin(origin_sources_, origin_name_);
  return body;
}

Value* Graph::new_value(Operand operand, const std::string& name) {
  stop_if_asked();
  if (all_values_.size() >= kMostValues) fail(ErrorCode::limit, "the model comes to more than {} tensors", kMostValues);
  Value* value = all_values_.emplace_back(std::make_unique<Value>()).get();
  static_cast<Operand&>(*value) = std::move(operand);
  rename(value, !name.empty() ? name : current_ ? current_->output()->stem : origin_name_);
  const size_t sizes = value->shape().size() + (value->contents ? value->contents->size() : 0);
  claim_.grow(2 * sizeof(Value) + 3 * value->name.size() + sizes * sizeof(Dim));
  return value;
}

void Graph::rename(Value* value, const std::string& name) {
  value->stem = name;
  if (value->name == name && !name.empty()) return;
  std::string unique = name;
  while (!names_.try_emplace(unique, 0).second) unique = name + "." + std::to_string(++names_[name]);
  if (!value->name.empty()) names_.erase(value->name);
  value->name = unique;
}

void Graph::shorten_names() {
  Values results;
  for (const Node* node : nodes_) results.insert(results.end(), node->outputs.begin(), node->outputs.end());
  // Of the values that were made for one name, the last that does arithmetic has the best claim, after an output.
  Values claims;
  for (const GraphOutput& output : outputs_) {
    if (output.value->producer) claims.push_back(output.value);
  }
  for (const bool scaffolding : {false, true}) {
    std::copy_if(results.rbegin(), results.rend(), std::back_inserter(claims),
                 [&](const Value* value) { return is_scaffolding(*value->producer) == scaffolding; });
  }
  names_.clear();
  const std::unordered_set<const Value*> inputs(inputs_.begin(), inputs_.end());
  for (const auto& value : all_values_) {
    if (value->producer || (value->uses == 0 && !inputs.contains(value.get()))) value->name.clear();
    if (!value->name.empty()) names_[value->name] = 0;
  }
  for (Value* value : claims) {
    if (value->name.empty() && !names_.contains(value->stem)) rename(value, value->stem);
  }
  for (Value* value : results) {
    if (value->name.empty()) rename(value, value->stem);
  }
}

void Graph::set_input(Node& node, size_t index, Value* value) {
  ++value->uses;
  drop_use(std::exchange(node.inputs[index], value));
}

void Graph::define_symbols(Value* value) {
  for (int64_t axis = 0; axis < value->rank(); ++axis) {
    Dim& size = value->type.shape[axis];
    while (size.is_unknown()) {
      const std::string name = "?" + std::to_string(next_symbol_++);
      if (!symbols_.contains(name)) size = Dim::symbol(name);
    }
    if (const auto name = size.symbol_name()) symbols_.try_emplace(*name, Definition{value, axis});
  }
}

Value* Graph::add_input(const std::string& name, Type type) {
  require(!name.empty(), "an input has no name");
  require(!names_.contains(name), "the name {} is used twice", quote_if_needed(name));
  if (type.rank() > kMostRank) {
    fail(ErrorCode::limit, "the input {} has {} dimensions; the most is {}", quote_if_needed(name), type.rank(),
         kMostRank);
  }
  for (const Dim& size : type.shape) {
    require(size.is_static() ? size.value() >= 0 : size.is_unknown() || size.symbol_name(),
            "the input {} has the size {}; expected a number or a name", quote_if_needed(name), to_string(size));
  }
  Ints known;
  for (const Dim& size : type.shape) known.push_back(size.is_static() ? size.value() : 1);
  element_count(known);  // refuses a count that overflows
  Value* value = new_value({std::move(type), {}, {}}, name);
  define_symbols(value);
  inputs_.push_back(value);
  return value;
}

void Graph::add_output(GraphOutput output) {
  ++output.value->uses;
  outputs_.push_back(std::move(output));
}

Value* Graph::add_constant(Tensor tensor, const std::string& name) {
  check_rank(tensor.shape().size());
  return new_value(constant_operand(std::move(tensor)), name);
}

Node& Graph::new_node(Op op, Values inputs, std::vector<Operand> outputs, const std::vector<std::string>& names) {
  Node& node = *all_nodes_.emplace_back(std::make_unique<Node>(
      Node{std::move(op), std::move(inputs), {}, current_ ? current_->sources : origin_sources_}));
  claim_.grow(sizeof(Node) + node.inputs.size() * sizeof(void*) + heap_bytes(node.sources));
  for (Value* input : node.inputs) {
    if (input) ++input->uses;
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    Value* value = new_value(std::move(outputs[i]), i < names.size() ? names[i] : "");
    value->producer = &node;
    define_symbols(value);
    node.outputs.push_back(value);
  }
  nodes_.push_back(&node);
  return node;
}

Node& Graph::append(Op op, Values inputs, const std::vector<std::string>& output_names) {
  trim_absent(inputs);
  std::vector<Operand> outputs = infer(op, operands(inputs));
  return new_node(std::move(op), std::move(inputs), std::move(outputs), output_names);
}

Values Graph::add_many(Op op, Values inputs) {
  trim_absent(inputs);
  std::vector<Operand> outputs = infer(op, operands(inputs));
  if (Values constants = fold(op, inputs, outputs); !constants.empty()) return constants;
  return new_node(std::move(op), std::move(inputs), std::move(outputs), {}).outputs;
}

Values Graph::fold(const Op& op, const Values& inputs, const std::vector<Operand>& outputs) {
  if (const std::optional<Ints> values = outputs.front().ints(); values && outputs.size() == 1) {
    return {add_constant(tensor_from_ints(outputs.front().dtype(), *to_static(outputs.front().shape()), *values))};
  }
  const bool known = std::ranges::all_of(inputs, [](const Value* input) { return !input || input->constant; });
  if (!known || !folder_ || !is_deterministic(op)) return {};
  Values constants;
  for (Tensor& tensor : folder_(op, operands(inputs), outputs)) constants.push_back(add_constant(std::move(tensor)));
  return constants;
}

void Graph::set_origin(std::vector<std::string> sources, std::string name) {
  origin_sources_ = std::move(sources);
  origin_name_ = name.empty() ? "value" : std::move(name);
}

bool Graph::can_express(const Dims& dims) const {
  const auto defined = [&](const std::string& name) {
    const auto found = symbols_.find(name);
    if (found == symbols_.end()) return false;
    const Node* producer = found->second.value->producer;
    return !producer || (producer != current_ && !producer->dead);
  };
  return dims.size() <= kMostContents && std::ranges::all_of(dims, [&](const Dim& dim) {
           return !dim.is_unknown() && std::ranges::all_of(dim.symbols(), defined);
         });
}

bool Graph::defines_symbol(const Value* value, int64_t axis) const {
  const auto name = value->shape()[axis].symbol_name();
  const auto found = name ? symbols_.find(*name) : symbols_.end();
  return found != symbols_.end() && found->second.value == value && found->second.axis == axis;
}

Value* Graph::add_dims(const Dims& dims) {
  if (const auto values = to_static(dims)) {
    return add_constant(Tensor::from<int64_t>({static_cast<int64_t>(values->size())}, *values));
  }
  require_supported(can_express(dims), "the sizes {} cannot be computed before the run", to_string(dims));
  ops::Shape shape;
  Values inputs;
  std::vector<std::string> names;
  const auto position_of = [&](const std::string& name) {
    const size_t position = std::ranges::find(names, name) - names.begin();
    if (position == names.size()) {
      names.push_back(name);
      inputs.push_back(symbols_.at(name).value);
      shape.axes.push_back(symbols_.at(name).axis);
    }
    return Dim::symbol("d" + std::to_string(position));
  };
  for (const Dim& dim : dims) shape.values.push_back(dim.substitute(position_of));
  return add(std::move(shape), std::move(inputs));
}

void Graph::reinfer(Node& node) {
  const auto is_stale = [&](const Value* input) {
    return input && (input->replacement || input->changed_in == rewrites_);
  };
  if (std::ranges::any_of(node.inputs, is_stale)) {
    std::ranges::transform(node.inputs, node.inputs.begin(), latest);
    std::vector<Operand> outputs = infer(node.op, operands(node.inputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      Value* output = node.outputs[i];
      for (int64_t axis = 0; axis < output->rank(); ++axis) {
        // A symbol that the node defined stays, so that what follows need not change.
        Dim& size = outputs[i].type.shape[axis];
        const auto name = size.is_unknown() ? output->shape()[axis].symbol_name() : std::nullopt;
        if (name && !symbols_.contains(*name)) size = output->shape()[axis];
      }
      if (outputs[i].type == output->type && outputs[i].contents == output->contents) continue;
      static_cast<Operand&>(*output) = std::move(outputs[i]);
      output->changed_in = rewrites_;
    }
  }
  for (Value* output : node.outputs) define_symbols(output);
}

std::vector<Node*> Graph::release(Node& node) {
  std::vector<Node*> released;
  for (std::vector<Node*> pending{&node}; !pending.empty();) {
    Node* candidate = pending.back();
    pending.pop_back();
    if (candidate->dead || std::ranges::any_of(candidate->outputs, &Value::uses)) continue;
    candidate->dead = true;
    released.push_back(candidate);
    for (Value* input : candidate->inputs) {
      if (input && drop_use(input) && input->producer) pending.push_back(input->producer);
    }
  }
  return released;
}

void Graph::replace(Node& node, const Values& replacements, size_t first_new_node, size_t first_new_value) {
  const int taken_over = node.output()->uses;
  for (size_t i = 0; i < replacements.size(); ++i) {
    Value* old = node.outputs[i];
    Value* replacement = replacements[i];
    replacement->uses += std::exchange(old->uses, 0);
    old->replacement = replacement;
    for (size_t j = first_new_value; j < all_values_.size(); ++j) {
      if (all_values_[j].get() == replacement) std::swap(old->name, replacement->name);
    }
  }
  // What the rule made and then did not use goes first, so that it keeps nothing else alive.
  for (size_t i = nodes_.size(); i-- > first_new_node;) release(*nodes_[i]);

  const std::vector<Node*> released = release(node);
  if (first_new_node == nodes_.size()) {
    // A node that now serves just those that this one served stands for it too.
    Node* heir = replacements.front()->producer;
    if (heir && !is_scaffolding(*heir) && replacements.front()->uses == taken_over)
      heir->sources = sources_of({&node, heir});
  } else if (const std::vector<std::string> sources = sources_of(released); !sources.empty()) {
    for (size_t i = first_new_node; i < nodes_.size(); ++i) {
      if (!is_scaffolding(*nodes_[i])) nodes_[i]->sources = sources;
    }
  }
  for (Node* dead : released) dead->sources = std::vector<std::string>();
}

bool Graph::rewrite(const Rule& rule) {
  return rewrite_many([&](Node& node) {
    Value* replacement = rule(node);
    return replacement ? Values{replacement} : Values{};
  });
}

bool Graph::rewrite_many(const ManyRule& rule) {
  ++rewrites_;
  for (Node* node : nodes_) {
    if (node->output()->uses == 0) release(*node);
  }
  symbols_.clear();
  for (Value* input : inputs_) define_symbols(input);

  bool changed = false;
  const size_t first_value = all_values_.size();
  for (Node* node : std::exchange(nodes_, {})) {
    if (node->dead) continue;
    stop_if_asked();
    current_ = node;
    const size_t first_new_node = nodes_.size();
    const size_t first_new_value = all_values_.size();
    Values replacements;
    try {
      reinfer(*node);
      replacements = rule(*node);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", describe_node(node->sources, node->output()->name), error.what());
    }
    if (!replacements.empty() && replacements.front() != node->output()) {
      replace(*node, replacements, first_new_node, first_new_value);
      changed = true;
    } else {
      for (size_t i = nodes_.size(); i-- > first_new_node;) release(*nodes_[i]);
    }
    nodes_.push_back(node);
  }
  current_ = nullptr;
  for (GraphOutput& output : outputs_) output.value = latest(output.value);
  std::erase_if(nodes_, [](const Node* node) { return node->dead; });
  // Constants that never had a use: those of the builder, and then those that rules made on the way to others.
  for (size_t i = rewrites_ == 1 ? 0 : first_value; i < all_values_.size(); ++i) {
    if (all_values_[i]->uses == 0) all_values_[i]->constant = {};
  }
  return changed;
}

}  // namespace offramp

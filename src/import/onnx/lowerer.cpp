#include "import/onnx/lowerer.h"

#include <algorithm>

#include "base/text.h"
#include "import/names.h"
#include "import/onnx/item_lowerings.h"
#include "import/onnx/lowerings.h"
#include "import/onnx/squeeze.h"

namespace offramp::onnx {
namespace {

constexpr int64_t kOldestOpset = 6;
constexpr int64_t kNewestOpset = 27;

Attributes resolve_attributes(const NodeProto& node, const Scope& scope) {
  Attributes attributes;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes[attribute.name] = &attribute;
    } else if (scope.attributes && scope.attributes->contains(attribute.reference)) {
      attributes[attribute.name] = scope.attributes->at(attribute.reference);
    }
  }
  return attributes;
}

/// What a lowering may copy or search of an attribute. A tensor is shared.
size_t bytes_of(const AttributeProto& attribute) {
  const size_t entries = attribute.reals.size() + attribute.integers.size() + attribute.texts.size();
  return attribute.name.size() + attribute.reference.size() + attribute.text.size() + entries * sizeof(Dim);
}

size_t bytes_of_op(const NodeProto& node) { return node.domain.size() + node.op_type.size() + node.overload.size(); }

/// Counts one level for as long as it lives.
class Nested {
 public:
  explicit Nested(int& depth) : depth_(depth) {
    check_nesting(depth_);
    ++depth_;
  }
  Nested(const Nested&) = delete;
  ~Nested() { --depth_; }

 private:
  int& depth_;
};

/// As the tables of lowerings have it.
std::string op_label(const NodeProto& node) {
  return fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op_type);
}

/// Its number of inputs and its attributes, or null for an unknown op.
const Lowering* find_signature(const NodeProto& node) {
  const ItemLowering* on_items = find_item_lowering(op_label(node));
  return on_items ? &on_items->signature : find_lowering(op_label(node));
}

void check_signature(const Site& site, const Lowering& lowering) {
  require(site.scope.opset.has_value(), "the model names no version of the standard opset");
  require(site.inputs.size() <= lowering.most_inputs, "it has {} inputs; expected at most {}", site.inputs.size(),
          lowering.most_inputs);
  for (const auto& [name, attribute] : site.attributes) {
    // ONNX leaves names that start with two underscores to tools.
    if (name.starts_with("__") || lowering.takes_attribute(name)) continue;
    fail(ErrorCode::unsupported, "the attribute {} is not supported", quote_if_needed(name));
  }
}

}  // namespace

std::optional<int64_t> standard_opset(const std::vector<OpsetProto>& opsets) {
  const auto found = std::ranges::find(opsets, std::string_view(), &OpsetProto::domain);
  if (found == opsets.end()) return std::nullopt;
  require_supported(found->version >= kOldestOpset && found->version <= kNewestOpset,
                    "it uses opset {}; Offramp reads opsets {} to {} (onnx.version_converter converts between them)",
                    found->version, kOldestOpset, kNewestOpset);
  return found->version;
}

void fail_in(const std::string& place, const Error& error) {
  // While importing, what an op is fed comes from the model.
  const ErrorCode code = error.code() == ErrorCode::invalid_input ? ErrorCode::invalid_model : error.code();
  fail(code, "{}: {}", place, error.what());
}

Item Lowerer::item_of(const Binding& binding, const Scope& scope) {
  if (binding.refused) throw RefusedBody{};
  if (binding.item) return *binding.item;
  require(binding.initializer != nullptr, "a value that it needs is absent");
  Value*& value = scope.target.constants[binding.initializer];
  if (!value) {
    effort_.spend(1, binding.initializer->name.size());
    value = scope.target.graph.add_constant(tensors_.load(*binding.initializer), shortened(binding.initializer->name));
    scope.target.named.insert(value);
  }
  return Item::tensor(value);
}

Call Lowerer::call_for(const Site& site) {
  Values inputs;
  inputs.reserve(site.inputs.size());
  for (const Binding& input : site.inputs) {
    const bool is_tensor = input.initializer || (input.item && input.item->is_tensor());
    inputs.push_back(is_tensor ? item_of(input, site.scope).values.front() : nullptr);
  }
  // What lies between the node's inputs and outputs is named after the node, which leaves the outputs' names free.
  site.scope.target.graph.set_origin({site.source}, site.source);
  return {site.scope.target.graph, tensors_,        producer_,        *site.scope.opset,
          std::move(inputs),       site.attributes, site.used_outputs};
}

Bindings Lowerer::lower_graph(const GraphProto& graph, Scope& scope) {
  const Schedule& order = scheduler_.schedule(graph);
  lower_nodes({order, 0, order.nodes.size()}, scope);
  Bindings outputs;
  outputs.reserve(graph.outputs.size());
  for (const ValueInfoProto& output : graph.outputs) {
    spend_on(effort_, output.name, outputs.emplace_back(scope.find(output.name, {})));
  }
  return outputs;
}

Items Lowerer::lower_body(const GraphProto& graph, const Items& inputs, const Scope& outer) {
  require(graph.inputs.size() == inputs.size(), "its body takes {} inputs; expected {}", graph.inputs.size(),
          inputs.size());
  Scope scope{outer.target, &outer, outer.opset, outer.attributes, outer.prefix};
  for (const TensorProto& tensor : graph.initializers) effort_.spend(1, tensor.name.size());
  scope.define_initializers(graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    spend_on(effort_, graph.inputs[i].name, scope.names[graph.inputs[i].name] = {inputs[i]});
  }
  Items outputs;
  for (const Binding& output : lower_graph(graph, scope)) outputs.push_back(item_of(output, scope));
  return outputs;
}

Site Lowerer::site_of(const NodeProto& node, const Schedule& order, Scope& scope) {
  Site site{node, scope, sources_.visit(node, scope.prefix), {}, resolve_attributes(node, scope), {}};
  // A lowering may make a value for each input and output, and each value is named after the node.
  effort_.spend(1, bytes_of_op(node) + site.source.size() * (1 + node.inputs.size() + node.outputs.size()));
  for (const AttributeProto& attribute : node.attributes) effort_.spend(1, bytes_of(attribute));
  // A function's caller may have passed them, so these need not be the same.
  for (const auto& [name, attribute] : site.attributes) effort_.spend(0, scope.attributes ? bytes_of(*attribute) : 0);
  spend_on(effort_, node.outputs);
  for (const std::string_view name : node.inputs) {
    spend_on(effort_, name, site.inputs.emplace_back(scope.find(name, site.source)));
  }
  for (const std::string_view name : node.outputs) site.used_outputs.push_back(order.last_reads.contains(name));
  return site;
}

void Lowerer::lower_nodes(const Stretch& nodes, Scope& scope) {
  // The nodes that go into an If's branches nest deeper than the file shows.
  const Nested nested(depth_);
  for (Stretch rest = nodes; rest.begin < rest.end;) {
    const Site site = site_of(*rest.order.nodes[rest.begin++], rest.order, scope);
    rest.begin += lower_node(site, rest);
  }
}

size_t Lowerer::lower_node(const Site& site, const Stretch& rest) {
  const NodeProto& node = site.node;
  if (const FunctionProto* function = functions_.find(node)) {
    define_outputs(site, inline_function(site, *function));
    return 0;
  }
  const Lowering* signature = find_signature(node);
  if (!signature) refuse(node, site.source, "");
  if (!signature || std::ranges::any_of(site.inputs, &Binding::refused)) return skip(site), 0;

  Bindings results;
  try {
    check_signature(site, *signature);
    if (signature->op_type == "If") return lower_if(ItemCall(*this, site), rest);
    const size_t before = site.scope.target.graph.nodes().size();
    results = lower_op(site);
    const size_t made = site.scope.target.graph.nodes().size() - before;
    effort_.spend(made, made * site.source.size());
  } catch (const RefusedBody&) {
    return skip(site), 0;
  } catch (const Error& error) {
    // An If around this one may yet take in more nodes, and settle the rank.
    if (dynamic_cast<const RanksDiffer*>(&error) && rest.end < rest.order.nodes.size()) throw;
    if (error.code() != ErrorCode::unsupported) {
      fail_in(fmt::format("node {} ({})", quote_if_needed(site.source), node.op_type), error);
    }
    refuse(node, site.source, error.what());
    return skip(site), 0;
  }
  define_outputs(site, results);
  return 0;
}

Bindings Lowerer::lower_op(const Site& site) {
  Bindings results;
  if (const ItemLowering* lowering = find_item_lowering(op_label(site.node))) {
    for (Item& item : lowering->lower(ItemCall(*this, site))) results.push_back({std::move(item)});
    return results;
  }
  Site on_tensors = site;
  for (Binding& input : on_tensors.inputs) {
    if (input.item) input.item = Item::tensor(as_tensor(Emitter(site.scope.target.graph), *input.item));
  }
  const Call call = call_for(on_tensors);
  if (Value* x = measured_by(site.node.op_type, call.optional_input(0))) site.scope.target.measured.push_back(x);
  for (Value* value : lower_as(op_label(site.node), call)) {
    results.push_back(value ? Binding{Item::tensor(value)} : Binding{});
  }
  return results;
}

Bindings Lowerer::inline_function(const Site& site, const FunctionProto& function) {
  const std::vector<ValueInfoProto>& formals = function.body.inputs;
  require(site.inputs.size() <= formals.size(), "node {} has {} inputs; its function takes {}",
          quote_if_needed(site.source), site.inputs.size(), formals.size());
  Attributes attributes = site.attributes;
  for (const AttributeProto& fallback : function.defaults) {
    effort_.spend(1, fallback.name.size());
    attributes.emplace(fallback.name, &fallback);
  }
  effort_.spend(0, function.opsets.size() * sizeof(OpsetProto));
  const std::optional<int64_t> opset = standard_opset(function.opsets);
  Scope scope{site.scope.target, nullptr, opset ? opset : site.scope.opset, &attributes, site.source + "/"};
  for (size_t i = 0; i < formals.size(); ++i) {
    spend_on(effort_, formals[i].name,
             scope.names[formals[i].name] = i < site.inputs.size() ? site.inputs[i] : Binding{});
  }
  return lower_graph(function.body, scope);
}

void Lowerer::define_outputs(const Site& site, const Bindings& results) {
  for (size_t i = 0; i < site.node.outputs.size(); ++i) {
    if (i >= results.size() && site.used_outputs[i]) {
      fail(ErrorCode::invalid_model, "node {} has {} outputs; {} gives {}", quote_if_needed(site.source),
           site.node.outputs.size(), op_label(site.node), results.size());
    }
    site.scope.define(site.node.outputs[i], i < results.size() ? results[i] : Binding{});
  }
}

void Lowerer::refuse(const NodeProto& node, const std::string& source, const std::string& reason) {
  if (!refused_sources_.insert(source).second) return;
  const std::string op = op_label(node);
  refusals_.add_node(op, source, reason.empty() ? std::string(why_refused(op)) : reason);
}

void Lowerer::skip(const Site& site) {
  for (const AttributeProto& attribute : site.node.attributes) {
    if (attribute.graph) check_names(*attribute.graph, site.scope);
  }
  define_outputs(site, Bindings(site.node.outputs.size(), {.refused = true}));
}

/// Refuses the unknown ops of a graph that is not lowered.
void Lowerer::check_names(const GraphProto& graph, const Scope& scope) {
  for (const NodeProto& node : graph.nodes) {
    effort_.spend(1 + node.attributes.size(), bytes_of_op(node) + scope.prefix.size());
    if (const FunctionProto* function = functions_.find(node)) {
      check_names(function->body, scope);
    } else if (!find_signature(node)) {
      refuse(node, sources_.name_of(node, scope.prefix), "");
    }
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) check_names(*attribute.graph, scope);
    }
  }
}

}  // namespace offramp::onnx

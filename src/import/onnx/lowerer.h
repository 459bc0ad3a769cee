#pragma once

#include <set>

#include "import/onnx/functions.h"
#include "import/onnx/schedule.h"
#include "import/onnx/scope.h"
#include "import/onnx/sources.h"
#include "import/refusals.h"

namespace offramp::onnx {

/// Some consecutive nodes of a graph.
struct Stretch {
  const Schedule& order;
  size_t begin;
  size_t end;
};

/// A node at one place in the inlined model.
struct Site {
  const NodeProto& node;
  Scope& scope;
  std::string source;
  Bindings inputs;
  Attributes attributes;
  std::vector<bool> used_outputs;
};

/// Thrown where a body's results come from something that has been refused.
struct RefusedBody {};

/// The version of the standard opset among `opsets`. Throws `unsupported` for one that Offramp cannot read.
std::optional<int64_t> standard_opset(const std::vector<OpsetProto>& opsets);

/// Throws `error` again, as the model's fault at `place`.
[[noreturn]] void fail_in(const std::string& place, const Error& error);

/// Walks a model's graphs and functions, and hands each node to its lowering.
class Lowerer {
 public:
  Lowerer(const ModelProto& model, TensorLoader& tensors, Refusals& refusals)
      : producer_(model.producer), tensors_(tensors), refusals_(refusals), functions_(model) {}

  /// `scope` has the graph's inputs and initializers. Returns its outputs.
  Bindings lower_graph(const GraphProto& graph, Scope& scope);
  /// A graph that is a node's attribute, within `outer`. May throw RefusedBody.
  Items lower_body(const GraphProto& graph, const Items& inputs, const Scope& outer);
  void lower_nodes(const Stretch& nodes, Scope& scope);

  /// Throws for an absent one, and RefusedBody for a refused one.
  Item item_of(const Binding& binding, const Scope& scope);
  /// The node as a lowering sees it. Its inputs that are sequences or optionals are left out.
  Call call_for(const Site& site);

  Effort& effort() { return effort_; }
  Scheduler& scheduler() { return scheduler_; }

 private:
  Site site_of(const NodeProto& node, const Schedule& order, Scope& scope);
  /// Returns how many of the nodes in `rest` it has lowered too.
  size_t lower_node(const Site& site, const Stretch& rest);
  Bindings lower_op(const Site& site);
  Bindings inline_function(const Site& site, const FunctionProto& function);
  void define_outputs(const Site& site, const Bindings& results);
  void refuse(const NodeProto& node, const std::string& source, const std::string& reason);
  void skip(const Site& site);
  void check_names(const GraphProto& graph, const Scope& scope);

  const std::string_view producer_;
  TensorLoader& tensors_;
  Refusals& refusals_;
  const Functions functions_;
  Effort effort_;
  Scheduler scheduler_{effort_};
  Sources sources_{effort_};
  /// The calls of `lower_nodes` that are under way.
  int depth_ = 0;
  std::set<std::string> refused_sources_;
};

}  // namespace offramp::onnx

#pragma once

#include <unordered_map>
#include <unordered_set>

#include "import/effort.h"
#include "import/onnx/call.h"
#include "import/onnx/item.h"

namespace offramp::onnx {

/// What a name stands for. With nothing set, an absent input.
struct Binding {
  std::optional<Item> item;
  /// Loaded on first use, so that one which nothing reads cannot be a reason to refuse.
  const TensorProto* initializer = nullptr;
  /// It comes from something refused, so what reads it can be checked only by name.
  bool refused = false;
};
using Bindings = std::vector<Binding>;

/// What it takes to look a name up, and to copy what it stands for.
void spend_on(Effort& effort, std::string_view name, const Binding& binding);

/// A Graph that nodes are lowered into: the model's own, or a body of control flow.
struct Target {
  Graph& graph;
  std::unordered_map<const TensorProto*, Value*> constants;
  /// The values that have a name from the model.
  std::unordered_set<const Value*> named;
  /// The values whose shapes a node has read without their elements: see `squeezes_hold`.
  Values measured;
};

/// The names of the model's graph, of one call of a function, or of a graph within either.
struct Scope {
  Target& target;
  const Scope* outer = nullptr;
  std::optional<int64_t> opset;
  /// Those that the function was called with.
  const Attributes* attributes = nullptr;
  /// Starts the name of each node and value.
  std::string prefix;
  std::unordered_map<std::string_view, Binding> names;

  /// Throws for an unknown name. `reader` is the node that asks, or "" for an output.
  Binding find(std::string_view name, std::string_view reader) const;
  /// Throws for a name that this scope has already.
  void define(std::string_view name, const Binding& binding);
  void define_initializers(const GraphProto& graph);
};

/// What a body takes from the scope around it.
class Closure {
 public:
  Closure(const Scope& outer, const Names& names, std::string_view reader, Effort& effort);

  /// The values to pass to the body.
  Values values() const;

  /// The captured names within `graph`, where `values` are the body's own for those above.
  class Opened {
   public:
    Opened(const Closure& closure, Graph& graph, std::span<Value* const> values);
    Scope& scope() { return scope_; }
    /// The body's results, with the checks that nothing else would keep.
    Items finish(Items results) const;

   private:
    Target target_;
    Scope scope_;
  };

 private:
  const Scope& outer_;
  Effort& effort_;
  std::map<std::string_view, Binding> captured_;
};

}  // namespace offramp::onnx

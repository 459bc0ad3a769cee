#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/budget.h"
#include "ops/op.h"

namespace offramp {

class Graph;
struct Node;

/// An input of the graph, a constant, or an output of a node.
struct Value : Operand {
  /// Unique in its graph.
  std::string name;
  /// The name that it asked for, which others may have asked for too.
  std::string stem;
  Node* producer = nullptr;
  /// How often live nodes and the graph's outputs refer to it.
  int uses = 0;
  /// Set by a rewrite, for the nodes that it has not reached yet.
  Value* replacement = nullptr;
  /// The last rewrite that changed its type or contents.
  int changed_in = 0;

  /// The producer's op, if it is a `T`.
  template <class T>
  const T* made_by() const;
};

using Values = std::vector<Value*>;

struct Node {
  Op op;
  /// An absent input is null, and never last.
  Values inputs;
  Values outputs;
  /// The nodes of the model file that this one stands for. A rewrite hands on the first 64.
  std::vector<std::string> sources;
  bool dead = false;
  /// Of control flow: see graph/control.h.
  std::vector<Graph> bodies;

  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  Value* output() const { return outputs.front(); }

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
};

template <class T>
const T* Value::made_by() const {
  return producer ? producer->as<T>() : nullptr;
}

struct GraphOutput {
  std::string name;
  Value* value;
  /// For each axis, what the model calls it, or "". May be empty.
  std::vector<std::string> axis_names;
};

/// Computes an op on constants. It returns nothing where that is not worth it.
using Folder = std::function<std::vector<Tensor>(const Op&, Operands inputs, const std::vector<Operand>& outputs)>;

/// The editable form of a model: nodes in an order in which they can run, each with inferred types.
/// A size that inference cannot express gets a symbol of its own: ?0, ?1 and so on.
class Graph {
 public:
  /// A rewrite's rule: the value that is to replace the node's first output, or null. It may add nodes.
  using Rule = std::function<Value*(Node&)>;
  /// The same for all of the node's outputs, or none.
  using ManyRule = std::function<Values(Node&)>;

  Graph() = default;
  explicit Graph(Folder folder) : folder_(std::move(folder)) {}
  Graph(Graph&&) noexcept = default;
  Graph& operator=(Graph&&) noexcept = default;
  Graph(const Graph&) = delete;

  const Values& inputs() const { return inputs_; }
  const std::vector<GraphOutput>& outputs() const { return outputs_; }
  /// During a rewrite, only those before the current node; some of them may be dead.
  const std::vector<Node*>& nodes() const { return nodes_; }

  void set_folder(Folder folder) { folder_ = std::move(folder); }

  /// An empty graph, with the folder and the origin of this one.
  Graph new_body() const;

  /// Each size is static, a lone symbol or unknown. Inputs come first, so that they get the names that they ask for.
  Value* add_input(const std::string& name, Type type);
  void add_output(GraphOutput output);
  Value* add_constant(Tensor tensor, const std::string& name = {});

  /// Adds a node with one output or, where the result is known already, returns a constant.
  Value* add(Op op, Values inputs) { return add_many(std::move(op), std::move(inputs)).front(); }
  Values add_many(Op op, Values inputs);
  /// Adds a node as it is, without folding.
  Node& append(Op op, Values inputs, const std::vector<std::string>& output_names = {});

  /// The constants that a node's outputs come to, if it can be folded.
  Values fold(const Op& op, const Values& inputs, const std::vector<Operand>& outputs);

  /// New nodes get these sources, and new values get names made from `name`. In a rewrite, the current node's hold.
  void set_origin(std::vector<std::string> sources, std::string name);
  /// Gives `value` this name or, if it is taken, one made from it.
  void rename(Value* value, const std::string& name);
  /// Names the nodes' outputs anew, now that dead values no longer hold the names that they asked for.
  void shorten_names();
  /// Points an input of `node` at an equal value.
  void set_input(Node& node, size_t index, Value* value);

  /// Whether `dims` can be computed here. During a rewrite, a symbol that the current node itself defines cannot.
  bool can_express(const Dims& dims) const;
  /// Whether a symbol first appears as the size of this axis.
  bool defines_symbol(const Value* value, int64_t axis) const;
  /// An int64 vector of `dims`: a constant, or a Shape of the values that define their symbols.
  Value* add_dims(const Dims& dims);

  /// Visits each live node in order, with its types brought up to date, and says whether any was replaced. Only the
  /// types of the node and of what comes before it are up to date, so a rule looks back from the last node of its
  /// pattern. The nodes that it adds take over the name and the sources of those that they make dead, and are not
  /// visited. A constant that loses its last use loses its elements too.
  bool rewrite(const Rule& rule);
  bool rewrite_many(const ManyRule& rule);

 private:
  struct Definition {
    Value* value;
    int64_t axis;
  };

  Value* new_value(Operand operand, const std::string& name);
  Node& new_node(Op op, Values inputs, std::vector<Operand> outputs, const std::vector<std::string>& names);
  void define_symbols(Value* value);
  void reinfer(Node& node);
  void replace(Node& node, const Values& replacements, size_t first_new_node, size_t first_new_value);
  /// Marks `node` dead if nothing uses it, and then whatever only it used. Returns those nodes.
  std::vector<Node*> release(Node& node);

  Folder folder_;
  /// For the values and the nodes, dead ones too. The constants' elements are charged apart.
  Claim claim_;
  /// Not deques, which allocate when they are moved.
  std::vector<std::unique_ptr<Value>> all_values_;
  std::vector<std::unique_ptr<Node>> all_nodes_;
  Values inputs_;
  std::vector<GraphOutput> outputs_;
  std::vector<Node*> nodes_;
  /// The names in use, each with the last suffix that was tried on it.
  std::unordered_map<std::string, int> names_;
  std::unordered_map<std::string, Definition> symbols_;
  int next_symbol_ = 0;
  int rewrites_ = 0;
  std::vector<std::string> origin_sources_;
  std::string origin_name_ = "value";
  const Node* current_ = nullptr;
};

/// About what these take of the heap.
size_t heap_bytes(const std::vector<std::string>& names);

/// A node's inputs, as inference takes them.
std::vector<const Operand*> operands(const Values& values);

/// Checks order, names, counts of uses and types. Throws `invalid_model`, naming the value at fault.
void verify(const Graph& graph);

}  // namespace offramp

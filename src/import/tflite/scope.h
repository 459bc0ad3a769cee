#pragma once

#include <deque>
#include <unordered_map>

#include "graph/graph.h"
#include "import/refusals.h"
#include "import/tflite/op_count.h"
#include "import/tflite/survey.h"

namespace offramp::tflite {

/// What all the subgraphs of one model share.
struct Import {
  const File& file;
  Survey survey;
  /// Set while CALL_ONCE's subgraphs are run, by folding.
  bool initialising = false;
  Refusals refusals;
  /// By subgraph and position, since a body may be lowered several times.
  std::set<std::pair<int64_t, int64_t>> refused_ops;
  OpCount count;

  void refuse(const Subgraph& subgraph, int64_t position, const std::string& reason);
};

/// Thrown for a value that comes from something refused: what reads it can be checked only by name.
struct Skipped : std::exception {};

/// What each of the survey's variables holds at one point of a graph.
using State = Values;

/// One lowering of a subgraph into a graph.
class Scope {
 public:
  Scope(Import& import, int64_t subgraph, Graph& graph, State& state)
      : import_(import), subgraph_(import.file.subgraph(subgraph)), graph_(graph), state_(state) {}

  /// Returns the subgraph's outputs, and brings the state up to date. A null argument is one that was refused.
  Values lower(const Values& arguments);

  Import& import() const { return import_; }
  const Subgraph& subgraph() const { return subgraph_; }
  Graph& graph() const { return graph_; }
  State& state() const { return state_; }

  /// A tensor as the file stores it.
  Value* value(int64_t tensor);
  void assign(int64_t tensor, Value* value);
  /// Null unless an earlier op gives it.
  const OperatorDef* producer(int64_t tensor) const;

 private:
  void lower_op(int64_t position);
  /// Null results for an op that is refused.
  Values results_of(const OperatorDef& op, int64_t position);
  int64_t nodes_from(size_t first) const;
  Value** variable(int64_t tensor) const;

  Import& import_;
  const Subgraph subgraph_;
  Graph& graph_;
  State& state_;
  /// Null for what was refused.
  std::unordered_map<int64_t, Value*> values_;
  std::deque<OperatorDef> ops_;
  /// The one of those that gives each tensor.
  std::unordered_map<int64_t, const OperatorDef*> producers_;
  /// The ops' names, each with the last suffix that was tried on it.
  std::unordered_map<std::string, int> sources_;
};

}  // namespace offramp::tflite

#pragma once

#include <set>

#include "import/tflite/file.h"

namespace offramp::tflite {

/// A resource variable, or a tensor that is marked as a variable.
struct Variable {
  std::string name;
  /// With an unknown size for each that may change.
  Type type;
  /// Absent until an op has shown its type.
  Tensor initial;
};

/// What has to be known of the subgraphs that the entries can reach, before any is lowered.
struct Survey {
  std::vector<Variable> variables;
  std::map<std::string, size_t> variable_numbers;
  /// The subgraphs that CALL_ONCE runs.
  std::vector<int64_t> initialisers;
  /// Those that use a variable, themselves or through another.
  std::set<int64_t> stateful;
  /// For each subgraph, the positions of the ops that have no lowering.
  std::map<int64_t, Ints> unknown_ops;
};

/// Throws for subgraphs that call themselves, and for a model that was compiled for an accelerator.
Survey survey_model(const File& file, const Ints& entries);

std::string variable_name(const Subgraph& subgraph, int64_t tensor);
std::string variable_name(const Options& var_handle);

}  // namespace offramp::tflite

#pragma once

#include "import/tflite/file.h"

namespace offramp::tflite {

/// Bounds the work on a model, whose subgraphs may be inlined many times. Whatever costs as much as an op counts as
/// one. Past kMostNodes it throws `limit`.
class OpCount {
 public:
  void add(int64_t ops);
  void add_op(const OperatorDef& op);
  /// For tensors that are handed to an op or a subgraph.
  void add_arguments(size_t count);
  /// For an input, an output or a variable of an entry.
  void add_port(std::string_view name);

  int64_t total() const { return total_; }

 private:
  int64_t total_ = 0;
};

}  // namespace offramp::tflite

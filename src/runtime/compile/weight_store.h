#pragma once

#include <set>

#include "base/stored_tensor.h"
#include "cpu/thread_pool.h"
#include "kernels/table.h"
#include "program/program.h"

namespace offramp {

/// The constants of a model that is being compiled, each distinct one once, and the choice of how the file holds them.
class WeightStore {
 public:
  /// The same values, as a StoredTensor.
  Tensor store(const Tensor& constant);
  /// The frozen graph, with such constants.
  Program store(Graph graph);

  /// Packs the weights that the program's kernels would, for a table of `kernels::packing_tables`.
  void pack(const Program& program, const kernels::Table& target, cpu::ThreadPool& pool);

  /// Chooses which packings to keep, and for which weights they will do alone.
  void settle();

 private:
  std::vector<std::shared_ptr<StoredTensor>> all_;
  std::map<std::string, size_t> by_digest_;
  /// Those that some step reads as they are.
  std::set<const StoredTensor*> read_plain_;
};

}  // namespace offramp

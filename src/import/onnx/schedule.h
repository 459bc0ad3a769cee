#pragma once

#include <unordered_map>

#include "import/effort.h"
#include "import/onnx/proto.h"

namespace offramp::onnx {

struct Schedule {
  /// Each node after those that it reads from, and otherwise in the file's order.
  std::vector<const NodeProto*> nodes;
  /// For each name that is read, the last place in `nodes` that reads it. The graph's outputs come after them all.
  std::unordered_map<std::string_view, size_t> last_reads;
  /// Of the graph's outputs that declare one.
  std::unordered_map<std::string_view, int64_t> output_ranks;
};

/// Works out what depends on what. It does so once for each graph, however often that is lowered.
class Scheduler {
 public:
  explicit Scheduler(Effort& effort) : effort_(effort) {}

  /// Throws for a cycle, and for a name that two nodes define.
  const Schedule& schedule(const GraphProto& graph);
  /// What a graph takes from the graphs around it.
  const Names& names_captured_by(const GraphProto& graph);
  /// A node's inputs, and what its graphs capture.
  Names names_read_by(const NodeProto& node);

 private:
  Schedule make_schedule(const GraphProto& graph);

  Effort& effort_;
  std::unordered_map<const GraphProto*, Schedule> schedules_;
  std::unordered_map<const GraphProto*, Names> captures_;
};

/// What it takes to go through these names once.
void spend_on(Effort& effort, const Names& names);

}  // namespace offramp::onnx

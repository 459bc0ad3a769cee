#include "runtime/compiled_entry.h"

namespace offramp {
namespace {

/// It takes the graph, whose dead constants are to be freed before any weights are packed.
Program frozen(Graph graph, SharedWeights* weights) {  // NOLINT(performance-unnecessary-value-param)
  return weights ? weights->share(freeze(graph)) : freeze(graph);
}

}  // namespace

CompiledEntry::CompiledEntry(Model::Entry entry, Machine& machine)
    : program(frozen(std::move(entry.graph), machine.weights.get())),
      placements(entry.name, program, machine),
      interface(entry.name, program, std::move(entry.inputs), std::move(entry.outputs), entry.state) {}

}  // namespace offramp

#include "passes/optimise.h"

#include "base/error.h"
#include "base/log.h"
#include "passes/passes.h"

#define PASS(name) \
  Pass { #name, name }

namespace offramp::passes {

void optimise(Graph& graph, const ManagerOptions& options) {
  graph.set_folder(fold_within_ration);
  Manager manager(graph, options);
  manager.run({PASS(skip_storage_casts), PASS(scale_integer_products)});
  manager.repeat(
      {PASS(fold_constants), PASS(remove_identities), PASS(sink_expands), PASS(merge_common), PASS(move_integers)});

  // These look for what exporters write, so they go before anything that moves nodes.
  manager.run({PASS(fuse_group_norm), PASS(fuse_clamps), PASS(fuse_activations), PASS(unflatten_softmax),
               PASS(fuse_attention)});

  const auto settle_layouts = [&] {
    manager.repeat({PASS(merge_views), PASS(merge_common), PASS(hoist_slices), PASS(absorb_matmul_views),
                    PASS(choose_layouts), PASS(move_integers), PASS(fold_constants), PASS(remove_identities)});
  };
  settle_layouts();
  // A normalisation ties its axes down, so it stays in pieces until the layouts around it are known.
  if (manager.run({PASS(fuse_norms)})) settle_layouts();

  graph.set_folder(sparing_weights(fold_within_ration));
  manager.repeat({PASS(sink_views), PASS(merge_views), PASS(merge_affine), PASS(fold_affine), PASS(fold_quantised_bias),
                  PASS(absorb_matmul_views), PASS(move_integers)});
  graph.set_folder(fold_within_ration);
  manager.run({PASS(fold_pads), PASS(cheapen), PASS(merge_common), PASS(mark_exact_convs)});
  graph.shorten_names();
  for (Node* node : graph.nodes()) {
    for (Graph& body : node->bodies) optimise(body, options);
  }
}

void optimise(Graph& graph) {
  if (!log_enabled(LogLevel::debug)) return optimise(graph, {});
  const auto dump = [](std::string_view pass, const std::string& text) {
    log_message(LogLevel::debug, fmt::format("after {}:\n{}", pass, text));
  };
  optimise(graph, {.verify = true, .dump = dump});
}

}  // namespace offramp::passes

#include "passes/optimise.h"

#include "base/error.h"
#include "base/log.h"
#include "cpu/evaluate.h"
#include "passes/passes.h"

#define PASS(name) \
  Pass { #name, name }

namespace offramp::passes {

std::vector<Tensor> fold_on_cpu(const Op& op, Operands inputs, const std::vector<Operand>& outputs) {
  // Quantised weights stay as they are, for whatever can compute in integers.
  if (std::holds_alternative<ops::Dequantize>(op)) return {};
  // Room for a table or a mask, and for widening 8-bit weights to floats.
  size_t budget = size_t{1} << 20;
  for (const Operand* input : inputs) budget += input ? 4 * input->constant.byte_size() : 0;
  for (const Operand& output : outputs) {
    const Dim count = product(output.shape());
    if (!to_static(output.shape()) || byte_size(output.dtype(), count.value()) > budget) return {};
  }
  try {
    return cpu::evaluate(op, inputs, outputs);
  } catch (const Error& error) {
    // Bad data, such as an index out of range, is an error only if the node is ever run.
    if (error.code() != ErrorCode::invalid_input) throw;
    return {};
  }
}

namespace {

/// Scaled weights would stay in memory beside their packed form. The CPU scales large ones as it packs them, straight
/// from the file, and placing them on a device folds them.
std::vector<Tensor> fold_all_but_weights(const Op& op, Operands inputs, const std::vector<Operand>& outputs) {
  constexpr size_t kLeastBytes = size_t{1} << 17;
  const auto* binary = std::get_if<ops::Binary>(&op);
  if (binary && binary->kind == ops::Binary::Kind::mul && inputs[0]->rank() > 1 &&
      inputs[0]->constant.byte_size() >= kLeastBytes)
    return {};
  return fold_on_cpu(op, inputs, outputs);
}

}  // namespace

void optimise(Graph& graph, const ManagerOptions& options) {
  graph.set_folder(fold_on_cpu);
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

  graph.set_folder(fold_all_but_weights);
  manager.repeat({PASS(sink_views), PASS(merge_views), PASS(merge_affine), PASS(fold_affine), PASS(fold_quantised_bias),
                  PASS(absorb_matmul_views), PASS(move_integers)});
  graph.set_folder(fold_on_cpu);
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

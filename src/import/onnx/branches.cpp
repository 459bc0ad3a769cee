#include <algorithm>

#include "base/text.h"
#include "import/control.h"
#include "import/lists.h"
#include "import/onnx/forms.h"
#include "import/onnx/item_lowerings.h"

// If. Its branches may give tensors of different ranks, as PyTorch's `squeeze(axis)` does, and a Graph's ranks are
// fixed. The nodes that follow then go into both branches, as many as it takes for the ranks to agree again, or for one
// branch to turn out invalid.

namespace offramp::onnx {
namespace {

void define_outputs(const ItemCall& call, const Items& items, Scope& scope) {
  const Names& names = call.site.node.outputs;
  require(items.size() == names.size(), "a branch has {} outputs; expected {}", items.size(), names.size());
  for (size_t i = 0; i < items.size(); ++i) scope.define(names[i], {items[i]});
}

/// An If, and a tail of the nodes after it.
class Branching {
 public:
  Branching(const ItemCall& call, const Stretch& tail, bool as_declared)
      : call_(call), tail_(tail), as_declared_(as_declared) {
    std::unordered_set<std::string_view> defined{""};
    for (size_t i = tail.begin - 1; i < tail.end; ++i) {
      const NodeProto& node = *tail.order.nodes[i];
      const Names read = call.lowerer.scheduler().names_read_by(node);
      spend_on(call.lowerer.effort(), joined(read, node.outputs));
      for (const std::string_view name : read) {
        if (!defined.contains(name)) read_.push_back(name);
      }
      for (const std::string_view name : node.outputs) {
        const auto last = tail.order.last_reads.find(name);
        if (last != tail.order.last_reads.end() && last->second >= tail.end) results_.push_back(name);
        defined.insert(name);
      }
    }
    // The condition is passed on its own.
    read_.erase(read_.begin());
  }

  bool gives_an_output() const {
    return std::ranges::any_of(results_,
                               [&](std::string_view name) { return tail_.order.output_ranks.contains(name); });
  }

  void lower(Value* condition) {
    Scope& scope = call_.site.scope;
    const Closure closure(scope, read_, call_.site.source, call_.lowerer.effort());
    const auto branch = [&](std::string_view name) -> BodyBuilder {
      return [&, name](Graph& graph, const Values& captured) {
        Closure::Opened opened(closure, graph, captured);
        return forms_.flatten(Emitter(graph), opened.finish(lower_branch(call_.body(name), opened.scope())));
      };
    };
    const Values values = Forms::settle([&] {
      return emit_if(call_.graph(), condition, closure.values(), branch("then_branch"), branch("else_branch"));
    });
    std::span<Value* const> rest = values;
    const Items items = forms_.unflatten(call_, rest);
    for (size_t i = 0; i < items.size(); ++i) scope.define(results_[i], {items[i]});
  }

 private:
  Items lower_branch(const GraphProto& branch, Scope& scope) const {
    define_outputs(call_, call_.lowerer.lower_body(branch, {}, scope), scope);
    call_.lowerer.lower_nodes(tail_, scope);
    Items items;
    for (const std::string_view name : results_) {
      items.push_back(call_.lowerer.item_of(scope.find(name, {}), scope));
      if (as_declared_) check_declared_rank(name, items.back());
    }
    return items;
  }

  void check_declared_rank(std::string_view name, const Item& item) const {
    const auto declared = tail_.order.output_ranks.find(name);
    if (declared == tail_.order.output_ranks.end() || !item.is_tensor()) return;
    require(item.form.rank == declared->second, "the output {} would have {} dimensions; the model declares {}",
            quote_if_needed(name), item.form.rank, declared->second);
  }

  const ItemCall& call_;
  const Stretch tail_;
  /// Whether a branch is invalid that gives an output of the graph another rank than it declares.
  const bool as_declared_;
  Names read_;
  /// What they define for later nodes.
  Names results_;
  Forms forms_;
};

/// Doubles the tail, but tries it just short of the next If first: each If within a tail multiplies the work.
size_t longer_tail(const Stretch& rest, size_t count) {
  const size_t most = std::min(2 * count + 1, rest.end - rest.begin);
  for (size_t length = count + 1; length < most; ++length) {
    if (rest.order.nodes[rest.begin + length]->op_type == "If") return length;
  }
  return most;
}

}  // namespace

size_t lower_if(const ItemCall& call, const Stretch& rest) {
  Value* condition = call.tensor_input(0);
  if (const std::optional<Ints> known = condition->ints();
      known && known->size() == 1 && condition->dtype() == DType::boolean) {
    const GraphProto& branch = call.body(known->front() != 0 ? "then_branch" : "else_branch");
    define_outputs(call, call.lowerer.lower_body(branch, {}, call.site.scope), call.site.scope);
    return 0;
  }
  for (size_t count = 0;; count = longer_tail(rest, count)) {
    const Stretch tail{rest.order, rest.begin, rest.begin + count};
    try {
      return Branching(call, tail, false).lower(condition), count;
    } catch (const RanksDiffer&) {
      // No longer tail can mend the rank of an output, so the one that the model declares decides.
      Branching as_declared(call, tail, true);
      try {
        if (as_declared.gives_an_output()) return as_declared.lower(condition), count;
      } catch (const Error& error) {
        if (tail.end == rest.end || error.code() == ErrorCode::limit) throw;
      }
      if (tail.end == rest.end) throw;
    }
  }
}

}  // namespace offramp::onnx

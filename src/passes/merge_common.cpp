#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "base/elements.h"
#include "passes/passes.h"

namespace offramp::passes {
namespace {

/// Comparing weights would read them all, and they are hardly ever equal.
constexpr size_t kMostBytes = 512;

size_t hash_of(const Tensor& tensor) {
  return std::hash<std::string_view>()({static_cast<const char*>(tensor.data()), tensor.byte_size()});
}

size_t hash_of(const Node& node) {
  size_t hash = node.op.index();
  for (const Value* input : node.inputs) hash = hash * 31 + std::hash<const Value*>()(input);
  return hash;
}

bool same_op(const Op& a, const Op& b) { return op_name(a) == op_name(b) && attribute_text(a) == attribute_text(b); }

/// One of `seen` that `equals` holds for. If there is none, `item` becomes one of them.
template <class T, class Equals>
T* first_equal(std::vector<T*>& seen, T* item, const Equals& equals) {
  // Or else many nodes that differ only in their attributes would take quadratic time.
  constexpr ptrdiff_t kMostCompared = 64;
  const auto found = std::find_if(seen.end() - std::min(std::ssize(seen), kMostCompared), seen.end(), equals);
  return found != seen.end() ? *found : seen.emplace_back(item);
}

}  // namespace

bool merge_common(Graph& graph) {
  std::unordered_map<size_t, std::vector<Value*>> constants;
  std::unordered_map<size_t, std::vector<Node*>> nodes;
  bool shared = false;
  const bool merged = graph.rewrite_many([&](Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Value* input = node.inputs[i];
      if (!input || !input->constant || input->constant.byte_size() > kMostBytes) continue;
      Value* first = first_equal(constants[hash_of(input->constant)], input, [&](const Value* other) {
        return other->constant && identical(other->constant, input->constant);
      });
      shared |= first != input;
      graph.set_input(node, i, first);
    }
    if (!is_deterministic(node.op)) return Values{};
    const Node* first = first_equal(nodes[hash_of(node)], &node, [&](const Node* other) {
      return !other->dead && other->inputs == node.inputs && same_op(other->op, node.op);
    });
    return first->outputs;
  });
  return shared || merged;
}

}  // namespace offramp::passes

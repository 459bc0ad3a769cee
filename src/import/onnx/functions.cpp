#include "import/onnx/functions.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace offramp::onnx {

Functions::Functions(const ModelProto& model) {
  for (const FunctionProto& function : model.functions) {
    functions_[{function.domain, function.name, function.overload}] = &function;
  }
  check_nesting(measure(model.graph, 0).depth);
}

const FunctionProto* Functions::find(const NodeProto& node) const {
  const auto found = functions_.find({node.domain, node.op_type, node.overload});
  return found == functions_.end() ? nullptr : found->second;
}

Functions::Extent Functions::measure(const GraphProto& graph, int depth) {
  check_nesting(depth);
  Extent total;
  const auto include = [&](const Extent& inner) {
    total = {total.size + inner.size, std::max(total.depth, inner.depth + 1)};
  };
  for (const NodeProto& node : graph.nodes) {
    ++total.size;
    if (const FunctionProto* function = find(node)) include(measure(*function, depth + 1));
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) include(measure(*attribute.graph, depth + 1));
    }
    if (total.size > kMostNodes) {
      fail(ErrorCode::limit, "with its functions inlined, the model has more than {} nodes", kMostNodes);
    }
  }
  return total;
}

Functions::Extent Functions::measure(const FunctionProto& function, int depth) {
  const auto [entry, is_new] = extents_.try_emplace(&function);
  if (is_new) entry->second = measure(function.body, depth);
  if (!entry->second) {
    fail(ErrorCode::invalid_model, "the function {} calls itself; ONNX allows no recursion",
         quote_if_needed(function.name));
  }
  return *entry->second;
}

}  // namespace offramp::onnx

#include "import/onnx/sources.h"

#include "base/error.h"
#include "base/text.h"
#include "import/names.h"

namespace offramp::onnx {

/// A node without a name is called after its op and its first output.
Sources::Source& Sources::find(const NodeProto& node, const std::string& prefix) {
  Source& source = sources_[{&node, prefix}];
  if (!source.name.empty()) return source;
  const std::string_view output = node.outputs.empty() ? "" : node.outputs.front();
  const std::string own = node.name.empty() ? fmt::format("{}_{}", node.op_type, output) : std::string(node.name);
  effort_.spend(0, own.size());
  const std::string name = shortened(prefix + own);
  source.name = name;
  while (!names_.try_emplace(source.name, 0).second) source.name = fmt::format("{}.{}", name, ++names_[name]);
  return source;
}

const std::string& Sources::visit(const NodeProto& node, const std::string& prefix) {
  // Each level of control flow may build its body several times, so this bounds work that would grow exponentially.
  constexpr int kMostVisits = 1024;
  Source& source = find(node, prefix);
  if (++source.visits > kMostVisits) {
    fail(ErrorCode::limit, "control flow is so tangled that node {} would be compiled more than {} times",
         quote_if_needed(source.name), kMostVisits);
  }
  return source.name;
}

}  // namespace offramp::onnx

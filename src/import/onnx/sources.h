#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "import/effort.h"
#include "import/onnx/proto.h"

namespace offramp::onnx {

/// Gives each node of the inlined model a name of its own. `prefix` tells the calls of a function apart.
class Sources {
 public:
  explicit Sources(Effort& effort) : effort_(effort) {}

  const std::string& name_of(const NodeProto& node, const std::string& prefix) { return find(node, prefix).name; }
  /// The same, for a node that is about to be lowered. Throws `limit` where control flow has had that done too often.
  const std::string& visit(const NodeProto& node, const std::string& prefix);

 private:
  struct Source {
    std::string name;
    int visits = 0;
  };
  Source& find(const NodeProto& node, const std::string& prefix);

  Effort& effort_;
  std::map<std::pair<const NodeProto*, std::string>, Source> sources_;
  /// The names in use, each with the last suffix that was tried on it.
  std::unordered_map<std::string, int> names_;
};

}  // namespace offramp::onnx

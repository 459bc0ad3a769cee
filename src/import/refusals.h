#pragma once

#include <map>
#include <string>

namespace offramp {

/// Collects what a model needs and Offramp lacks, so that one error can list it all.
class Refusals {
 public:
  /// `reason` is empty for an op that is lacking altogether.
  void add_node(const std::string& op, const std::string& node, const std::string& reason);
  /// `value` is "input x" or "output y".
  void add_value(const std::string& value, const std::string& reason);

  void throw_if_any() const;

 private:
  struct Example {
    std::string node;
    std::string reason;
    int count = 0;
  };
  std::map<std::string, Example> ops_;
  size_t unlisted_nodes_ = 0;
  std::string values_;
  size_t value_count_ = 0;
};

}  // namespace offramp

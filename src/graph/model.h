#pragma once

#include <map>

#include "graph/graph.h"
#include "graph/port.h"

namespace offramp {

/// What is read from a file.
struct Model {
  struct Entry {
    std::string name;
    Graph graph;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    /// Only a compiled model has any.
    std::vector<Feedback> state{};
  };

  /// The first is the default.
  std::vector<Entry> entries;
  /// What each variable holds before the first run. Entries share them.
  std::map<std::string, Tensor> variables;
};

/// Replaces what the file says of one axis of an input.
struct InputSize {
  std::string input;
  size_t axis;
  /// With none, a dynamic size that is tied to no other.
  std::optional<int64_t> size;

  bool operator==(const InputSize&) const = default;
};
using InputSizes = std::vector<InputSize>;

inline Dims with_sizes(Dims shape, std::string_view input, const InputSizes& sizes) {
  for (const InputSize& given : sizes) {
    if (given.input == input && given.axis < shape.size())
      shape[given.axis] = given.size ? *given.size : Dim::unknown();
  }
  return shape;
}

/// The name of the one entry of a model that names none.
constexpr std::string_view kMainEntry = "main";

}  // namespace offramp

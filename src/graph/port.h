#pragma once

#include <optional>
#include <string>

#include "offramp/tensor.h"

namespace offramp {

/// An input or an output as the application sees it. A list of ports accounts for a graph's inputs, or its outputs, in
/// order.
struct Port {
  enum class Kind {
    tensor,
    /// Two tensors: see `kSequenceColumns`.
    sequence,
    /// One tensor, which the Session keeps between runs. An output sets the variable of its name.
    variable
  };

  std::string name;
  Kind kind = Kind::tensor;
  /// Adds a bool scalar after the other tensors, which says whether they mean anything.
  bool optional = false;
  /// Another name that it may be given by, or "".
  std::string alias;
  std::optional<Quantization> quantization;
  /// An output that the application gets without its axes of size 1.
  bool squeezed = false;

  size_t tensor_count() const { return (kind == Kind::sequence ? 2 : 1) + optional; }
};

/// An output that is fed to an input in the next run, by way of a variable.
struct Feedback {
  std::string output;
  std::string input;
  /// Empty for one that is named after the input.
  std::string variable{};
};

/// A sequence is a vector of all its tensors' elements, and an int64 table with a row for each tensor: its rank, and
/// then its sizes, filled up with ones.
constexpr int64_t kMostSequenceRank = 8;
constexpr int64_t kSequenceColumns = 1 + kMostSequenceRank;

}  // namespace offramp

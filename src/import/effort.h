#pragma once

#include <cstddef>

namespace offramp {

/// Counts what an importer goes through. Functions and control flow have it read one part of a file many times, so
/// neither the file's size nor its number of nodes bounds that.
class Effort {
 public:
  /// For `things`, such as nodes, inputs and attributes, and the `bytes` of their names and lists. Throws `limit` once
  /// the total is too much, and Stopped where the call is to end.
  void spend(size_t things, size_t bytes = 0);

 private:
  size_t spent_ = 0;
};

}  // namespace offramp

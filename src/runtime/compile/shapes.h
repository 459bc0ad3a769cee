#pragma once

#include <set>

#include "offramp/compile.h"
#include "runtime/source.h"

namespace offramp {

/// The shapes that the caller has fixed. Every mistake in them throws `invalid_input`.
class GivenShapes {
 public:
  /// `options` must outlive it.
  explicit GivenShapes(const CompileOptions& options) : options_(options) {}

  /// The entry's dynamic sizes that they fix. A size also fixes those of its name in the other inputs.
  InputSizes sizes_for(const Model::Entry& entry);
  /// Throws for a name that no entry so far has had.
  void check_all_used() const;

 private:
  const CompileOptions& options_;
  std::set<std::string> entry_names_;
  std::set<std::string> input_names_;
};

/// The entry of `source` at `index`, with these sizes fixed or untied. Throws `invalid_input` if it cannot take them.
Model::Entry entry_for_sizes(const Source& source, size_t index, const std::string& name, const InputSizes& sizes);

}  // namespace offramp

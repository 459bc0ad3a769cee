#pragma once

#include "format/read_data.h"
#include "format/schema.h"
#include "graph/model.h"
#include "offramp/session.h"

namespace offramp::format {

bool is_compiled(std::string_view bytes);

/// An .ofr file, whose weights are read in place. Damage throws `invalid_model`, and what only a newer release knows
/// throws `unsupported`. Messages leave it to the caller to name the file.
class File {
 public:
  /// Bytes that are not aligned to `kAlignment` are copied.
  explicit File(SharedBytes bytes);

  size_t size() const { return bytes_.view.size(); }
  CompiledInfo info() const;
  /// Its graphs are optimised already.
  Model model() const;
  /// One of an entry's variants that may take inputs which need these sizes. Choice 0 is the closest.
  std::optional<Model::Entry> variant(size_t index, const InputSizes& sizes, size_t choice) const;
  /// What delegates have saved, by their keys.
  std::map<std::string, SharedBytes> bundles() const;

  void check_weights() const;

 private:
  /// Each call has one of its own, so any thread may make it.
  flat::Reader reader() const;
  SharedBytes data() const;

  Header header_;
  SharedBytes bytes_;
  AllWeights weights_;
};

}  // namespace offramp::format

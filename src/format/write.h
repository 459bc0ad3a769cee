#pragma once

#include "base/mapped_file.h"
#include "graph/model.h"
#include "offramp/session.h"
#include "program/program.h"

namespace offramp::format {

/// What goes into an .ofr file. Every constant and variable is a StoredTensor.
struct Contents {
  struct Entry {
    std::string name;
    Program program;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    std::vector<Feedback> state{};
    std::vector<Entry> variants{};
    /// Of a variant.
    InputSizes sizes{};
  };

  CompiledInfo info;
  std::vector<Entry> entries{};
  std::map<std::string, Tensor> variables{};
  /// What delegates have saved, by their keys.
  std::map<std::string, SharedBytes> bundles{};
};

/// Whole or not at all. Throws `io`.
void write(const Contents& contents, const std::filesystem::path& path);

}  // namespace offramp::format

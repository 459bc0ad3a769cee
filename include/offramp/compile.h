#pragma once

#include "offramp/session.h"

namespace offramp {

/// The sizes of inputs, by their names.
using InputShapes = std::map<std::string, std::vector<int64_t>>;

struct CompileOptions {
  /// Regions are compiled for its delegates. Its `state` is kept in the file.
  SessionOptions session{};
  /// Fixes these inputs, in each entry that has them.
  InputShapes shapes{};
  /// Fixes those of one entry, by its name. These go before `shapes`.
  std::map<std::string, InputShapes> entry_shapes{};
  /// The instruction set to pack the weights for, as `OFFRAMP_ISA` spells it. Empty for this machine's.
  std::string target{};
};

/// Writes an .ofr file, whole or not at all. The same models and options give the same bytes.
void compile(const std::filesystem::path& model, const std::filesystem::path& output,
             const CompileOptions& options = {});
void compile(std::span<const std::byte> model, const std::filesystem::path& output, const CompileOptions& options = {});
void compile(const std::vector<NamedModel>& models, const std::filesystem::path& output,
             const CompileOptions& options = {});

}  // namespace offramp

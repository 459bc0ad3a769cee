#pragma once

#include "offramp/diff.h"
#include "options.h"

namespace offramp::cli {

/// The paths of a Reproducer's parts.
struct SavedReproducer {
  std::string model;
  std::vector<std::string> inputs;
  std::vector<std::string> expected;
  std::vector<std::string> found;
  /// The words of the command that makes the same comparison from these files.
  std::vector<std::string> command;
};

/// Throws `invalid_input` where saving to `folder` would replace the model that is being compared.
void check_reproducer_folder(const std::filesystem::path& folder, const Options& options);

SavedReproducer save_reproducer(const Reproducer& reproducer, std::filesystem::path folder, const Options& options);

/// A line that a POSIX shell splits into `words`.
std::string shell_line(const std::vector<std::string>& words);

}  // namespace offramp::cli

#pragma once

#include "offramp/session.h"
#include "options.h"

namespace offramp::cli {

/// Gives a model's entries, at the cost of opening it. Only a flag that is ambiguous without them calls it.
using ListEntries = std::function<std::vector<Entry>()>;

std::vector<Entry> entries_of(const auto& model, const Options& options) {
  return Session(model, {.threads = 1, .memory_limit = options.memory_limit}).entries();
}

SessionOptions session_options(const Options& options, const ListEntries& entries);
Session open_model(const Options& options);
RunOptions run_options(const Options& options);

/// Whether a Session with these options checks its regions.
bool verifies(const Options& options);

/// The nodes of the model's file that a step stands for, whose names its author can act on; failing any, its own.
std::vector<std::string> source_names(const auto& step) {
  return step.sources.empty() ? std::vector{step.name} : step.sources;
}

/// The one that `--entry` names, or else the first.
const Entry& chosen_entry(const Session& session, const Options& options);

}  // namespace offramp::cli

#include "model.h"

#include <algorithm>

#include "fail.h"
#include "text.h"

namespace offramp::cli {
namespace {

/// Where the '=' of "OUTPUT=INPUT" is. Names may hold one too, and then only the model can tell.
size_t state_split(const std::string& pair, const ListEntries& entries) {
  const size_t first = pair.find('=');
  if (first == pair.rfind('=')) return first;
  for (const Entry& entry : entries()) {
    for (const TensorInfo& output : entry.outputs) {
      for (const TensorInfo& input : entry.inputs) {
        if (pair == output.name + "=" + input.name) return output.name.size();
      }
    }
  }
  return first;
}

}  // namespace

SessionOptions session_options(const Options& options, const ListEntries& entries) {
  SessionOptions chosen{.threads = options.threads,
                        .delegates = options.delegates,
                        .fallback = !options.no_fallback,
                        .cache_dir = options.cache_dir,
                        .placement = options.placement,
                        .verify = options.verify,
                        .tolerance = options.tolerance,
                        .verify_every = options.verify_every,
                        .isolate = options.isolate,
                        .driver_timeout = options.driver_timeout,
                        .memory_limit = options.memory_limit};
  for (const std::string& pair : options.state) {
    const size_t split = state_split(pair, entries);
    const std::string output = pair.substr(0, split);
    if (!chosen.state.emplace(output, pair.substr(split + 1)).second) {
      bad_input("--state is given twice for output \"{}\"", output);
    }
  }
  return chosen;
}

Session open_model(const Options& options) {
  const std::filesystem::path model = options.model;
  return Session(model, session_options(options, [&] { return entries_of(model, options); }));
}

RunOptions run_options(const Options& options) { return {.entry = options.entry, .timeout = options.timeout}; }

bool verifies(const Options& options) {
  const bool is_auto = std::count(options.delegates.begin(), options.delegates.end(), "auto") > 0;
  return !options.delegates.empty() &&
         options.verify.value_or(is_auto || options.tolerance > 0 || options.verify_every > 0);
}

const Entry& chosen_entry(const Session& session, const Options& options) {
  for (const Entry& entry : session.entries()) {
    if (options.entry.empty() || entry.name == options.entry) return entry;
  }
  const std::string names = joined(session.entries(), ", ", [](const Entry& entry) { return '"' + entry.name + '"'; });
  bad_input("--entry {} names no entry of the model, which has {}", options.entry, names);
}

}  // namespace offramp::cli

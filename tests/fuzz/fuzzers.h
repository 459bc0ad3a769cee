#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "graph/graph.h"
#include "offramp/session.h"

namespace offramp::fuzz {

// Each takes any bytes, and may throw only Error.

void fuzz_model(std::string_view file);
void fuzz_compiled(std::string_view file);
void fuzz_text(std::string_view text);
/// The bytes steer a generator of graphs.
void fuzz_graph(std::string_view choices);
void fuzz_arrays(std::string_view file);
/// The first byte picks one of the entries that real Sessions have written, and the rest replaces it.
void fuzz_cache(std::string_view entry);
void fuzz_options(std::string_view text);
/// A model, placed on one of the test drivers.
void fuzz_delegated(std::string_view file);

/// Writes what `fuzz_cache` takes to stand for the true entries.
void write_cache_seeds(const std::filesystem::path& folder);

/// With little memory, and a moment for opening. So a time-out of the fuzzer means work that cannot be stopped.
SessionOptions confined_options();

/// Runs each entry once, on inputs that `seed` decides, and reads all that comes back.
void run_entries(const Session& session, size_t seed);
/// The same for a graph, which is optimised first or not.
void run_graph(Graph graph, size_t seed);

}  // namespace offramp::fuzz

#pragma once

#include <stdexcept>

#include "options.h"

namespace offramp::cli {

void run(const Options& options);
void bench(const Options& options);
void inspect(const Options& options);
void explain(const Options& options);
void profile(const Options& options);
void compare_with_cpu(const Options& options);
void compile_models(const Options& options);
void list_or_test_devices(const Options& options);

/// A command has printed its report, and the news in it is bad.
struct BadNews : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace offramp::cli

#pragma once

#include "options.h"

namespace offramp::cli {

/// Fills `options` and runs the command, whose errors pass through. False for wrong usage, which it has reported.
bool run_command_line(int count, char** arguments, Options& options);

}  // namespace offramp::cli

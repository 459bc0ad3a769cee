#pragma once

#include "json.h"

namespace offramp::cli {

/// A profile in Chrome's Trace Event Format. `about` becomes its metadata.
std::string trace_of(const Explanation& profile, const Json& about);

}  // namespace offramp::cli

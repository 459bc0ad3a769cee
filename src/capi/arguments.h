#pragma once

#include "offramp/compile.h"
#include "offramp/offramp.h"

struct offramp_cancellation {
  std::atomic<bool> cancelled = false;
};

// C's arguments as C++ takes them. Each throws `invalid_input`, naming the field, for what is null or does not fit.

namespace offramp::capi {

bool is_dtype(int32_t dtype);

std::vector<std::string> read_delegates(const offramp_strings& delegates);
/// At least one. Only a model that is alone may have no name.
std::vector<NamedModel> read_models(const offramp_model* models, size_t count);
SessionOptions read_session_options(const offramp_session_options* given);
/// Views of the caller's memory.
std::vector<NamedTensor> read_inputs(const offramp_input* inputs, size_t count);
RunOptions read_run_options(const offramp_run_options* given);
CompileOptions read_compile_options(const offramp_compile_options* given);

}  // namespace offramp::capi

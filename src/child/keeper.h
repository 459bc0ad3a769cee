#pragma once

#include <sys/types.h>

namespace offramp::offload::isolation {

/// Tells the caller how the worker ends, which the caller could not learn if it ignored SIGCHLD. Once the caller dies
/// or shuts the lifeline, it kills the worker's process group and exits. No driver's code runs here, so it cannot hang.
[[noreturn]] void keep(pid_t worker, pid_t caller);

}  // namespace offramp::offload::isolation

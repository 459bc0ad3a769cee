#pragma once

#include "offload/driver.h"
#include "offload/isolation/process.h"

namespace offramp::offload::isolation {

/// Hears of each library that a driver is about to load as it opens, and may throw to prevent that.
using LibraryWatcher = std::function<void(const std::string& path)>;

/// Has the driver in `process` do the task; src/child/worker.cpp is the other side. Throws as `Driver::perform` does,
/// or a Crash. After anything but an Error, the process is of no use.
void perform_remotely(Process& process, const Spec& spec, const DriverTask& task, DelegateCall& call, double seconds,
                      const LibraryWatcher& watcher);

}  // namespace offramp::offload::isolation

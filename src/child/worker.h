#pragma once

namespace offramp::offload::isolation {

/// Does the caller's tasks, until the device is closed. offload/isolation/remote.cpp is the other side.
void work();

}  // namespace offramp::offload::isolation

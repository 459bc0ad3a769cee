#pragma once

#include "offload/cache.h"
#include "offload/driver.h"

namespace offramp::offload::isolation {

/// A delegate in a child process, which is started again after a crash or a hang. A call that has crashed is not made
/// again, in this Session or, with a cache, in a later one.
///
/// Where no process can be spawned it calls `warn`, and gives a delegate in this process that leaves a Marker.
/// `timeout` is `SessionOptions::driver_timeout`, and `cache` may be null.
std::unique_ptr<Driver> guard(const Spec& spec, double timeout, const Cache* cache,
                              const std::function<void(const std::string&)>& warn);

}  // namespace offramp::offload::isolation

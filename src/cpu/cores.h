#pragma once

#include <cstdint>

namespace offramp::cpu {

/// The cores that this process may use, less a phone's little ones.
int default_thread_count();

/// The L2 cache of the last core, which on a phone is a big one. 512 KiB where the system does not say.
int64_t l2_cache_bytes();

}  // namespace offramp::cpu

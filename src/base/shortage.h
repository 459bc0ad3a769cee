#pragma once

#include <atomic>
#include <cstdint>

namespace offramp {

/// How often memory has been refused that freeing other memory might have made room for. It tells such a `limit` error
/// from the rest, whichever thread has met it and however it was reworded on its way up.
inline std::atomic<uint64_t> shortages = 0;

}  // namespace offramp

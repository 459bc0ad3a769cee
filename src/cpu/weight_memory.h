#pragma once

#include <cstddef>
#include <memory>

namespace offramp::cpu {

/// As `allocate`, for packed weights. They lie side by side in huge pages, which are several times quicker to fault in
/// than small ones, and spare the TLB in every run.
std::shared_ptr<std::byte> allocate_weights(size_t bytes);

}  // namespace offramp::cpu

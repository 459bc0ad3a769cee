#pragma once

#include <cstddef>
#include <memory>

#include "base/budget.h"

namespace offramp {

/// A cache line, and the widest vector.
constexpr size_t kAlignment = 64;

/// Unset bytes, aligned to `kAlignment`. They are charged to the budget in scope, and past it the error is `limit`.
std::shared_ptr<std::byte> allocate(size_t bytes);

}  // namespace offramp

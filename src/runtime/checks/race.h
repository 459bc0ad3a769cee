#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "program/program.h"

namespace offramp::checks {

using Deadline = std::chrono::steady_clock::time_point;

/// The best time of each, in microseconds. They take turns, so that a drifting clock favours none. Each runs at least
/// twice, since first runs are slow.
std::vector<double> race(const std::vector<std::function<void()>>& contenders, Deadline deadline);

/// For a tensor of static shape: floats in 0.1..1, and `integer` for other types.
Tensor make_up(const Type& type, int integer);

}  // namespace offramp::checks

#pragma once

#include <string>
#include <vector>

#include "offramp/session.h"

namespace offramp::cli {

/// Sums over steps. What a step does not know counts as zero.
struct Total {
  std::string op;
  int steps = 0;
  double flops = 0;
  double microseconds = 0;

  void add(const NodeInfo& node);
};

Total total_of(const Explanation& explanation);

/// "99.5% of the arithmetic is delegated: 50 of 52 steps, in 2 regions"
std::string delegation_text(const Explanation& explanation);

/// The slowest first; then those with the most arithmetic, and the most steps.
std::vector<Total> totals_by_op(const Explanation& explanation);

/// Empty for a step that does no arithmetic.
std::string gigaflops_per_second(double flops, double microseconds);

}  // namespace offramp::cli

#include "totals.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

namespace offramp::cli {

void Total::add(const NodeInfo& node) {
  ++steps;
  flops += static_cast<double>(node.flops.value_or(0));
  microseconds += node.microseconds.value_or(0);
}

Total total_of(const Explanation& explanation) {
  Total total{"total"};
  for (const NodeInfo& node : explanation.nodes) total.add(node);
  return total;
}

std::string delegation_text(const Explanation& explanation) {
  const size_t regions = explanation.regions.size();
  if (regions == 0) return "nothing is delegated";
  Total delegated;
  for (const NodeInfo& node : explanation.nodes) {
    if (node.device != "cpu") delegated.add(node);
  }
  const Total whole = total_of(explanation);
  // Rounded down, so that 100% means all of it.
  const double percent = whole.flops > 0 ? std::floor(1000 * (delegated.flops / whole.flops)) / 10 : 0;
  return fmt::format("{:.1f}% of the arithmetic is delegated: {} of {} steps, in {} region{}", percent, delegated.steps,
                     whole.steps, regions, regions == 1 ? "" : "s");
}

std::vector<Total> totals_by_op(const Explanation& explanation) {
  std::vector<Total> totals;
  for (const NodeInfo& node : explanation.nodes) {
    auto total = std::find_if(totals.begin(), totals.end(), [&](const Total& other) { return other.op == node.op; });
    if (total == totals.end()) total = totals.insert(total, {node.op});
    total->add(node);
  }
  const auto weight = [](const Total& total) { return std::tie(total.microseconds, total.flops, total.steps); };
  std::stable_sort(totals.begin(), totals.end(),
                   [&](const Total& left, const Total& right) { return weight(left) > weight(right); });
  return totals;
}

std::string gigaflops_per_second(double flops, double microseconds) {
  return flops > 0 && microseconds > 0 ? fmt::format("{:.1f}", flops / microseconds / 1e3) : "";
}

}  // namespace offramp::cli

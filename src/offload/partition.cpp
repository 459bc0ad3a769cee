#include "offload/partition.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "base/watch.h"

namespace offramp::offload {
namespace {

using Producers = std::vector<std::vector<size_t>>;

/// Running a node early never costs a region, so each turn of a device takes all that it can. What is left to choose is
/// the order of the turns.
struct Schedule {
  /// Says whether it had anything to run.
  bool take_turn(int device, const Producers& producers, const std::vector<int>& devices) {
    const size_t before = left;
    for (size_t node = 0; node < done.size(); ++node) {
      if (done[node] || devices[node] != device) continue;
      if (!std::ranges::all_of(producers[node], [&](size_t producer) { return done[producer] != 0; })) continue;
      done[node] = 1;
      --left;
    }
    if (left < before) turns.push_back(device);
    return left < before;
  }

  /// A flag for each node, in a form that is quick to compare.
  std::string done;
  size_t left;
  std::vector<int> turns{};
};

/// A beam search. In a graph with very many regions, it gives only the first turns.
std::vector<int> search_turns(const Producers& producers, const std::vector<int>& devices,
                              const std::set<int>& delegates) {
  constexpr size_t kBeam = 128;
  constexpr size_t kMostVisits = size_t{1} << 27;
  size_t visits_in_a_turn = devices.size();
  for (const std::vector<size_t>& some : producers) visits_in_a_turn += some.size();

  Schedule start{std::string(devices.size(), 0), devices.size()};
  start.take_turn(kCpu, producers, devices);
  // By the nodes that are left.
  std::multimap<size_t, Schedule> beam{{start.left, start}};
  for (size_t visits = 0; beam.begin()->first > 0 && visits < kMostVisits;) {
    stop_if_asked();
    std::multimap<size_t, Schedule> longer;
    std::set<std::string> seen;
    for (const auto& [left, schedule] : beam) {
      for (const int device : delegates) {
        visits += visits_in_a_turn;
        Schedule next = schedule;
        if (!next.take_turn(device, producers, devices)) continue;
        next.take_turn(kCpu, producers, devices);
        if (seen.insert(next.done).second) longer.emplace(next.left, next);
        if (longer.size() > kBeam) longer.erase(std::prev(longer.end()));
      }
    }
    beam = std::move(longer);
  }
  return beam.begin()->second.turns;
}

}  // namespace

std::vector<Part> partition(const Producers& producers, const std::vector<int>& devices) {
  std::set<int> delegates(devices.begin(), devices.end());
  delegates.erase(kCpu);
  std::vector<Part> parts;
  // For each device, the places of its parts.
  std::map<int, std::vector<size_t>> turns;
  const auto add_turn = [&](int device) {
    turns[device].push_back(parts.size());
    parts.push_back({device, {}});
  };
  // One delegate can only alternate with the CPU.
  for (const int device : delegates.size() > 1 ? search_turns(producers, devices, delegates) : std::vector{kCpu}) {
    add_turn(device);
  }

  // Each node takes its device's first turn that is not before those of its producers.
  std::vector<size_t> places(devices.size());
  for (size_t node = 0; node < devices.size(); ++node) {
    size_t earliest = 0;
    for (const size_t producer : producers[node]) earliest = std::max(earliest, places[producer]);
    const std::vector<size_t>& own = turns[devices[node]];
    if (own.empty() || own.back() < earliest) add_turn(devices[node]);
    places[node] = *std::ranges::lower_bound(own, earliest);
    parts[places[node]].nodes.push_back(node);
  }
  std::erase_if(parts, [](const Part& part) { return part.nodes.empty(); });
  return parts;
}

}  // namespace offramp::offload

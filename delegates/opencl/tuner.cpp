#include "opencl/tuner.h"

#include <utility>

namespace offramp::delegate::opencl {
namespace {

// These include building the programs that are tried.
constexpr std::chrono::seconds kTimeForABundle{4};
constexpr std::chrono::seconds kTimeInAll{10};
/// Below this, a search would cost more than thousands of runs could save.
constexpr int64_t kLeastToTune = 1 << 20;

// Columns and rows, or width and height, the likeliest first. A GPU with few registers for each work-item hides its
// latency better with small tiles.
constexpr std::pair<int32_t, int32_t> kGpuTiles[] = {{4, 4}, {8, 4}, {4, 8}, {4, 2}, {8, 8}};
constexpr std::pair<int32_t, int32_t> kCpuTiles[] = {{16, 4}, {16, 6}, {8, 8}};
constexpr std::pair<int32_t, int32_t> kGpuGroups[] = {{8, 8}, {16, 4}, {4, 16}, {2, 32}, {16, 8}, {8, 16}, {8, 4}};
constexpr std::pair<int32_t, int32_t> kCpuGroups[] = {{1, 16}, {8, 4}};

/// One of each size, those with most work in all first.
std::vector<const Launch*> products_of(const Schedule& schedule) {
  std::vector<const Launch*> products;
  std::map<std::string, int64_t> work;
  for (const Routine& routine : schedule.routines) {
    for (const Launch& launch : routine.launches) {
      if (launch.multiplications == 0) continue;
      if (!work.contains(launch.sizes)) products.push_back(&launch);
      work[launch.sizes] += launch.multiplications;
    }
  }
  std::ranges::stable_sort(products, std::greater(), [&](const Launch* launch) { return work[launch->sizes]; });
  return products;
}

}  // namespace

Tuner::Tuner(Context& context)
    : context_(context),
      tiles_(context.hardware.is_cpu ? std::span<const Sizes>(kCpuTiles) : kGpuTiles),
      groups_(context.hardware.is_cpu ? std::span<const Sizes>(kCpuGroups) : kGpuGroups),
      time_left_(kTimeInAll) {}

void Tuner::add_known(const Tilings& tilings) {
  for (const auto& [sizes, tiling] : tilings) known_[sizes] = tiling;
}

Tilings Tuner::tune(const Schedule& schedule, const Memory& memory) {
  const Clock::time_point start = Clock::now();
  const Clock::time_point deadline = start + std::min<Clock::duration>(time_left_, kTimeForABundle);
  Tilings tilings;
  bool is_clear = false;
  for (const Launch* launch : products_of(schedule)) {
    const auto [known, is_new] = known_.try_emplace(launch->sizes, guess(*launch));
    if (is_new && launch->multiplications >= kLeastToTune && launch->extent[1] > 1 && Clock::now() < deadline) {
      if (!std::exchange(is_clear, true)) memory.clear();
      known->second = search(*launch, memory, deadline);
      wins_[launch->is_depthwise][known->second] += launch->multiplications;
    }
    tilings.insert(*known);
  }
  time_left_ -= Clock::now() - start;
  return tilings;
}

Tiling Tuner::guess(const Launch& launch) const {
  // A tile of several rows would only repeat the one that there is.
  if (launch.extent[1] == 1) return {tiles_[0].first, 1, context_.hardware.is_cpu ? 4 : 64, 1};
  const auto wins = wins_.find(launch.is_depthwise);
  if (wins == wins_.end()) return {tiles_[0].first, tiles_[0].second, groups_[0].first, groups_[0].second};
  return std::ranges::max_element(wins->second, {}, [](const auto& entry) { return entry.second; })->first;
}

Tiling Tuner::search(const Launch& launch, const Memory& memory, Clock::time_point deadline) const {
  Tiling best = guess(launch);
  double least = time(launch, best, memory);
  const auto consider = [&](const Tiling& other) {
    if (other == best || Clock::now() > deadline) return;
    try {
      const double taken = time(launch, other, memory);
      if (taken < least) best = other, least = taken;
    } catch (const std::runtime_error&) {
      // A device may lack the registers for it, which says nothing of a later error.
      context_.take_complaints();
    }
  };
  for (const auto& [columns, rows] : tiles_) consider({columns, rows, best.group_width, best.group_height});
  for (const auto& [width, height] : groups_) consider({best.columns, best.rows, width, height});
  return best;
}

double Tuner::time(const Launch& launch, const Tiling& tiling, const Memory& memory) const {
  const Command command(context_, launch, tiling, memory);
  std::array<Handle, 2> events;
  for (Handle& event : events) event = command.enqueue(context_.queue(true), true);
  expect_success(context_.api.Finish(context_.queue(true)), "clFinish");
  return std::min(microseconds_of(context_.api, events[0]), microseconds_of(context_.api, events[1]));
}

bool is_valid(const Tiling& tiling) {
  const auto is_within = [](int32_t number, int32_t most) { return number >= 1 && number <= most; };
  return (tiling.columns == 4 || tiling.columns == 8 || tiling.columns == 16) && is_within(tiling.rows, 8) &&
         is_within(tiling.group_width, 64) && is_within(tiling.group_height, 64);
}

}  // namespace offramp::delegate::opencl

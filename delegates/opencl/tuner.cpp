#include "opencl/tuner.h"

#include <chrono>
#include <utility>

namespace offramp::delegate::opencl {
namespace {

using Clock = std::chrono::steady_clock;
using Sizes = std::pair<int32_t, int32_t>;

/// It includes building the programs that are tried.
constexpr std::chrono::seconds kTuningTime{4};
/// Below this, a search would cost more than thousands of runs could save.
constexpr int64_t kLeastToTune = 1 << 20;

// Columns and rows, the likeliest first. 32 sums leave Adreno and Mali enough registers to hide their latency.
constexpr Sizes kGpuTiles[] = {{4, 4}, {8, 4}, {4, 8}, {4, 2}, {8, 8}};
constexpr Sizes kCpuTiles[] = {{16, 4}, {16, 6}, {8, 8}};
constexpr Sizes kGpuGroups[] = {{8, 8}, {16, 4}, {4, 16}, {2, 32}, {16, 8}, {8, 16}, {8, 4}};
constexpr Sizes kCpuGroups[] = {{1, 16}, {8, 4}};

class Tuner {
 public:
  Tuner(Context& context, const Memory& memory)
      : context_(context),
        memory_(memory),
        tiles_(context.hardware.is_cpu ? std::span<const Sizes>(kCpuTiles) : kGpuTiles),
        groups_(context.hardware.is_cpu ? std::span<const Sizes>(kCpuGroups) : kGpuGroups) {}

  Tiling choose(const Launch& launch) {
    // A tile of several rows would only repeat the one that there is.
    const bool has_one_row = launch.extent[1] == 1;
    if (has_one_row) return {tiles_[0].first, 1, context_.hardware.is_cpu ? 4 : 64, 1};
    std::map<Tiling, int64_t>& wins = wins_[launch.variant.key()];
    const auto leader = std::ranges::max_element(wins, {}, [](const auto& entry) { return entry.second; });
    Tiling best =
        wins.empty() ? Tiling{tiles_[0].first, tiles_[0].second, groups_[0].first, groups_[0].second} : leader->first;
    if (launch.multiplications < kLeastToTune || Clock::now() > deadline_) return best;

    if (!std::exchange(has_cleared_, true)) memory_.clear();
    double least = time(launch, best);
    const auto consider = [&](const Tiling& other) {
      if (other == best || Clock::now() > deadline_) return;
      try {
        const double taken = time(launch, other);
        if (taken < least) best = other, least = taken;
      } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a device may lack the registers for it
      }
    };
    for (const auto& [columns, rows] : tiles_) consider({columns, rows, best.group_width, best.group_height});
    for (const auto& [width, height] : groups_) consider({best.columns, best.rows, width, height});
    wins[best] += launch.multiplications;
    return best;
  }

 private:
  double time(const Launch& launch, const Tiling& tiling) const {
    const Command command(context_, launch, tiling, memory_);
    std::array<Handle, 2> events;
    for (Handle& event : events) event = command.enqueue(context_.queue(true), true);
    expect_success(context_.api.Finish(context_.queue(true)), "clFinish");
    return std::min(microseconds_of(context_.api, events[0]), microseconds_of(context_.api, events[1]));
  }

  Context& context_;
  const Memory& memory_;
  const std::span<const Sizes> tiles_;
  const std::span<const Sizes> groups_;
  const Clock::time_point deadline_ = Clock::now() + kTuningTime;
  bool has_cleared_ = false;
  /// For each variant, the work that each tiling has been best at.
  std::map<std::string, std::map<Tiling, int64_t>> wins_;
};

}  // namespace

std::string signature_of(const Launch& launch) {
  std::string signature = launch.variant.key();
  for (const Argument& argument : launch.arguments) {
    if (const auto* value = std::get_if<std::string>(&argument)) signature += *value;
  }
  return signature;
}

void tune(Context& context, const Schedule& schedule, const Memory& memory, Tilings& known) {
  std::map<std::string, std::pair<int64_t, const Launch*>> by_signature;
  for (const Routine& routine : schedule.routines) {
    for (const Launch& launch : routine.launches) {
      if (launch.multiplications == 0 || known.contains(signature_of(launch))) continue;
      auto& [work, first] = by_signature.try_emplace(signature_of(launch), 0, &launch).first->second;
      work += launch.multiplications;
    }
  }
  std::multimap<int64_t, const Launch*, std::greater<>> by_work;
  for (const auto& [signature, entry] : by_signature) by_work.insert(entry);
  Tuner tuner(context, memory);
  for (const auto& [work, launch] : by_work) known[signature_of(*launch)] = tuner.choose(*launch);
}

bool is_valid(const Tiling& tiling) {
  const auto is_within = [](int32_t number, int32_t most) { return number >= 1 && number <= most; };
  return (tiling.columns == 4 || tiling.columns == 8 || tiling.columns == 16) && is_within(tiling.rows, 8) &&
         is_within(tiling.group_width, 64) && is_within(tiling.group_height, 64);
}

}  // namespace offramp::delegate::opencl

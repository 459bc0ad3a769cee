#include "opencl/arena.h"

namespace offramp::delegate::opencl {
namespace {

/// In launches, counted through all the routines.
struct Life {
  int storage;
  size_t first;
  size_t last;
};

std::vector<Life> lives_in(const Schedule& schedule) {
  std::vector<Life> lives;
  std::map<int, size_t> places;
  size_t time = 0;
  for (const Routine& routine : schedule.routines) {
    for (const Launch& launch : routine.launches) {
      for (const int storage : storages_of(launch)) {
        if (schedule.storages[storage].kind != Storage::Kind::scratch) continue;
        if (places.try_emplace(storage, lives.size()).second) lives.push_back({storage, time, time});
        lives[places[storage]].last = time;
      }
      ++time;
    }
  }
  return lives;
}

}  // namespace

/// The largest choose first, and each takes the smallest buffer that is free for it.
Arena plan_arena(const Schedule& schedule) {
  std::multimap<size_t, Life, std::greater<>> lives;
  for (const Life& life : lives_in(schedule)) lives.emplace(schedule.storages[life.storage].bytes, life);
  Arena arena{{}, std::vector(schedule.storages.size(), -1)};
  // For each buffer, the last launch of each of its tenants, by the first.
  std::vector<std::map<size_t, size_t>> tenants;
  for (const auto& [bytes, life] : lives) {
    int place = static_cast<int>(tenants.size()) - 1;
    for (; place >= 0; --place) {
      const auto later = tenants[place].upper_bound(life.last);
      if (later == tenants[place].begin() || std::prev(later)->second < life.first) break;
    }
    if (place < 0) {
      place = static_cast<int>(tenants.size());
      tenants.emplace_back();
      arena.sizes.push_back(bytes);
    }
    tenants[place].emplace(life.first, life.last);
    arena.places[life.storage] = place;
  }
  return arena;
}

}  // namespace offramp::delegate::opencl

#include "opencl/arena.h"

namespace offramp::delegate::opencl {
namespace {

/// In launches, counted through all the routines.
struct Life {
  int storage;
  size_t first;
  size_t last;

  bool overlaps(const Life& other) const { return first <= other.last && other.first <= last; }
};

std::vector<Life> lives_in(const Schedule& schedule) {
  std::vector<Life> lives;
  std::map<int, size_t> places;
  size_t time = 0;
  for (const Routine& routine : schedule.routines) {
    for (const Launch& launch : routine.launches) {
      for (const Argument& argument : launch.arguments) {
        const Slot* slot = std::get_if<Slot>(&argument);
        if (!slot || slot->index < 0 || schedule.storages[slot->index].kind != Storage::Kind::scratch) continue;
        if (places.try_emplace(slot->index, lives.size()).second) lives.push_back({slot->index, time, time});
        lives[places[slot->index]].last = time;
      }
      ++time;
    }
  }
  return lives;
}

}  // namespace

/// The largest choose first, and each takes the smallest buffer that is free for it.
Arena plan_arena(const Schedule& schedule) {
  std::vector<Life> lives = lives_in(schedule);
  std::ranges::stable_sort(lives, std::greater(),
                           [&](const Life& life) { return schedule.storages[life.storage].bytes; });
  Arena arena{{}, std::vector(schedule.storages.size(), -1)};
  std::vector<std::vector<Life>> tenants;
  for (const Life& life : lives) {
    const auto overlaps = [&](const Life& other) { return life.overlaps(other); };
    int place = static_cast<int>(tenants.size()) - 1;
    while (place >= 0 && std::ranges::any_of(tenants[place], overlaps)) --place;
    if (place < 0) {
      place = static_cast<int>(tenants.size());
      tenants.emplace_back();
      arena.sizes.push_back(schedule.storages[life.storage].bytes);
    }
    tenants[place].push_back(life);
    arena.places[life.storage] = place;
  }
  return arena;
}

}  // namespace offramp::delegate::opencl

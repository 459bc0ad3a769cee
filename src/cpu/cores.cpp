#include "cpu/cores.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "base/sizes.h"

namespace offramp::cpu {
namespace {

/// The number that a file about a core starts with, or zero.
int core_property(unsigned core, const char* file) {
  int value = 0;
  std::ifstream("/sys/devices/system/cpu/cpu" + std::to_string(core) + "/" + file) >> value;
  return value;
}

int usable_big_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
    return static_cast<int>(std::thread::hardware_concurrency());
  std::vector<int> capacities;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    // The kernel rates each core of an Arm processor, the fastest at 1024.
    if (CPU_ISSET(core, &allowed)) capacities.push_back(core_property(core, "cpu_capacity"));
  }
  // Every step waits for its slowest thread, so a core of less than half the speed costs more than it brings.
  const int fastest = *std::ranges::max_element(capacities);
  return static_cast<int>(std::ranges::count_if(capacities, [&](int value) { return 2 * value >= fastest; }));
}

/// How many cores' worth of time a container's quota allows. Zero where there is none.
int quota_cores() {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;
  return quota > 0 && period > 0 ? static_cast<int>(ceil_div(quota, period)) : 0;
}

}  // namespace

int default_thread_count() {
  const int cores = std::max(usable_big_cores(), 1);
  const int quota = quota_cores();
  return quota > 0 ? std::min(cores, quota) : cores;
}

int64_t l2_cache_bytes() {
  static const int64_t kibibytes = core_property(std::thread::hardware_concurrency() - 1, "cache/index2/size");
  // More than this is a cache that a cluster of cores shares.
  constexpr int64_t kMostKibibytes = 2048;
  return 1024 * (kibibytes > 0 ? std::min(kibibytes, kMostKibibytes) : 512);
}

}  // namespace offramp::cpu

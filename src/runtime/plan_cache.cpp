#include "runtime/plan_cache.h"

#include <algorithm>

namespace offramp {
namespace {

constexpr int64_t kKeptRuns = 8;
constexpr size_t kMostPlanBytes = size_t{16} << 20;

void append_bytes(std::string& key, const void* bytes, size_t count) {
  if (count > 0) key.append(static_cast<const char*>(bytes), count);
}

/// All that `make_plan` depends on. A kept plan holds on to its previous one, so that address cannot be used again.
void write_key(std::string& key, const Plan* previous, std::span<const View> given) {
  const auto address = reinterpret_cast<uintptr_t>(previous);
  key.clear();
  append_bytes(key, &address, sizeof(address));
  for (const View& view : given) {
    if (previous && previous->end == Plan::End::values) {
      append_bytes(key, view.data, view.bytes());
    } else {
      append_bytes(key, view.shape.data(), view.shape.size_bytes());
    }
  }
}

/// The kernels' tables are out of sight, and grow with the tensors, so the arena stands in for them.
size_t estimated_bytes(const Plan& plan) {
  constexpr size_t kBytesOfAnItem = 1024;
  size_t bytes = (1 + plan.steps.size() + plan.live.size() / 4) * kBytesOfAnItem + plan.arena.size() / 4;
  for (const Tensor& tensor : plan.settled) bytes += tensor.byte_size();
  return bytes;
}

}  // namespace

std::shared_ptr<const Plan> PlanCache::find(std::string_view key) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  plans_.splice(plans_.begin(), plans_, found->second);
  plans_.front().last_run = runs_;
  return plans_.front().plan;
}

void PlanCache::drop_oldest() {
  bytes_ -= plans_.back().bytes;
  by_key_.erase(plans_.back().key);
  plans_.pop_back();
}

std::shared_ptr<const Plan> PlanCache::get(const Executable& executable, const std::shared_ptr<const Plan>& previous,
                                           std::span<const View> given, std::string& key) {
  write_key(key, previous.get(), given);
  std::unique_lock lock(mutex_);
  runs_ += previous ? 0 : 1;
  if (auto kept = find(key)) return kept;

  lock.unlock();
  std::shared_ptr<const Plan> plan = make_plan(executable, previous, given);
  lock.lock();
  if (auto made_meanwhile = find(key)) return made_meanwhile;

  // In this order, a failed allocation leaves the list and its index as they were.
  std::list<Kept> added{{key, plan, estimated_bytes(*plan), runs_}};
  by_key_[added.front().key] = added.begin();
  plans_.splice(plans_.begin(), added);
  bytes_ += plans_.front().bytes;
  const size_t room = std::min(kMostPlanBytes, Account().limit() / 16);
  while (bytes_ > room && plans_.back().last_run <= runs_ - kKeptRuns) drop_oldest();
  return plan;
}

std::shared_ptr<const Plan> PlanCache::latest() const {
  const std::lock_guard lock(mutex_);
  return plans_.empty() ? nullptr : plans_.front().plan;
}

bool PlanCache::shed(Shedding shedding) {
  const std::lock_guard lock(mutex_);
  const size_t kept = shedding == Shedding::all ? 0 : 1;
  const bool had_more = plans_.size() > kept;
  while (plans_.size() > kept) drop_oldest();
  return had_more;
}

}  // namespace offramp

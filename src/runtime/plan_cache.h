#pragma once

#include <list>
#include <mutex>
#include <string>

#include "runtime/plan.h"

namespace offramp {

/// How much a Session gives up, of the memory that it keeps only to be quicker.
enum class Shedding {
  spare,  ///< idle arenas, and all but the latest plans and placements
  all,    ///< also the latest plans, and the packed weights
};

/// The plans of one program's latest eight runs, and older ones as long as they are small: a loop may need a plan for
/// each iteration. Any thread may call it.
class PlanCache {
 public:
  /// As `make_plan`. `key` is room to work in, which the caller keeps so that a hit allocates nothing.
  std::shared_ptr<const Plan> get(const Executable& executable, const std::shared_ptr<const Plan>& previous,
                                  std::span<const View> given, std::string& key);

  /// The plan that was asked for last, or null.
  std::shared_ptr<const Plan> latest() const;

  /// Says whether it has dropped any.
  bool shed(Shedding shedding);

 private:
  struct Kept {
    std::string key;
    std::shared_ptr<const Plan> plan;
    size_t bytes;
    int64_t last_run;
  };

  std::shared_ptr<const Plan> find(std::string_view key);
  void drop_oldest();

  mutable std::mutex mutex_;
  /// The latest first.
  std::list<Kept> plans_;
  std::unordered_map<std::string_view, std::list<Kept>::iterator> by_key_;
  size_t bytes_ = 0;
  int64_t runs_ = 0;
};

}  // namespace offramp

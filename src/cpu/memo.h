#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/watch.h"

namespace offramp::cpu {

/// What a step keeps for all of a Session's plans and threads, such as its packed weights.
class Memo {
 public:
  /// The object under `key`. The first to ask for it calls `make`, which returns a `shared_ptr<T>`. If that throws,
  /// the next to ask starts anew. The caller must hold on to it for as long as it is used.
  template <class T, class Make>
  std::shared_ptr<T> get(const std::string& key, const Make& make) {
    const std::unique_lock lock = lock_unless_stopped(mutex_);
    std::shared_ptr<void>& entry = entries_[key];
    if (!entry) entry = make();
    return std::static_pointer_cast<T>(entry);
  }

  /// Frees the objects that no one holds, unless one is being made. Says whether there were any.
  bool shed() {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    return lock && std::erase_if(entries_, [](const auto& entry) { return entry.second.use_count() == 1; }) > 0;
  }

 private:
  std::timed_mutex mutex_;
  std::map<std::string, std::shared_ptr<void>> entries_;
};

}  // namespace offramp::cpu

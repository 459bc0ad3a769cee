#pragma once

#include <map>

#include "offload/cache.h"
#include "offload/isolation/crash.h"

namespace offramp::offload::isolation {

/// The calls that have crashed or hung one driver, by names without spaces. The cache, if there is one, keeps them as
/// one entry.
class CrashLog {
 public:
  struct Entry {
    Crash crash;
    /// Whether it is from an earlier Session, and whether this one has met it yet.
    bool is_earlier = false;
    bool is_counted = false;
  };

  CrashLog(const Cache* cache, std::string key);

  const std::string& key() const { return key_; }
  /// Null where the call has never crashed.
  Entry* find(const std::string& call);
  /// The second of two uncertain crashes in a row is certain.
  const Crash& add(const std::string& call, Crash crash);
  /// For a call that has gone well.
  void forget(const std::string& call);

 private:
  std::map<std::string, Entry> read() const;
  /// Leaves the other calls as they are in the cache, where another process may have added some.
  void write(const std::string& call) const;

  const Cache* cache_;
  std::string key_;
  std::map<std::string, Entry> entries_;
};

}  // namespace offramp::offload::isolation

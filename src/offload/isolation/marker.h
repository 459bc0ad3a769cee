#pragma once

#include "offload/cache.h"
#include "offload/isolation/descriptor.h"

namespace offramp::offload::isolation {

/// A file in the cache's folder that names the call which a driver is making in this process.
///
/// It is mapped, so that writing it takes no system call, and locked, so that others can tell when its owner has died.
class Marker {
 public:
  /// While it lives, the marker names a call of the CrashLog with that key.
  class Mark {
   public:
    /// `marker` may be null.
    Mark(Marker* marker, const std::string& log_key, const std::string& call, std::string_view crash_text);
    Mark(const Mark&) = delete;
    ~Mark();

   private:
    char* line_;
  };

  /// Throws `io`.
  explicit Marker(const Cache& cache);
  Marker(const Marker&) = delete;
  ~Marker();

  /// False in a forked process, which needs one of its own.
  bool is_ours() const { return getpid() == owner_; }

  /// Removes the markers of processes that have died, and adds the calls that they were making to the CrashLogs.
  static void collect(const Cache& cache);

 private:
  const pid_t owner_ = getpid();
  std::filesystem::path path_;
  char* line_ = nullptr;
};

}  // namespace offramp::offload::isolation

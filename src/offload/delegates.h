#pragma once

#include <set>

#include "offload/cache.h"
#include "offload/embedded.h"
#include "offload/region.h"

namespace offramp::offload {

struct Delegate {
  std::string name;
  /// Null where it could not be opened, for the reason in `problem`.
  std::shared_ptr<Device> device{};
  std::string problem{};
};

/// A Session's delegates, in order of preference, and what it does when they fail. Any thread may call it.
class Delegates {
 public:
  /// Throws `invalid_input` for a wrong name or option.
  explicit Delegates(const SessionOptions& options);

  const std::vector<Delegate>& all() const { return delegates_; }
  /// Why none of them can be used, or "" if one can.
  std::string absence() const;

  bool may_fall_back() const { return may_fall_back_; }
  /// Null where there is none.
  const Cache* cache() const { return cache_ ? &*cache_ : nullptr; }
  const Tracer& tracer() const { return tracer_; }

  /// Call it before anything is placed.
  void add_saved(const SavedBundles& saved) { embedded_.add(saved); }
  const Embedded& embedded() const { return embedded_; }
  /// Keeps the outcome of a search for faults, which an .ofr file holds beside the bundles.
  void add_finding(const std::string& key, SharedBytes finding) const;
  SavedBundles findings() const;

  /// Says each thing only once.
  void warn(const std::string& message) const;
  /// Warns of a failure or, where falling back is not allowed, throws it as `device`.
  void fall_back(const std::string& failure) const;
  /// The same, for each that cannot be used.
  void fall_back_for_absent() const;

 private:
  void add_present(const SessionOptions& options);

  std::vector<Delegate> delegates_;
  const bool may_fall_back_;
  std::optional<Cache> cache_;
  const Tracer tracer_;
  Embedded embedded_;
  mutable std::mutex mutex_;
  mutable SavedBundles findings_;
  mutable std::set<std::string> said_;
};

/// The first few, and how many more there are.
std::string abridge(std::vector<std::string> items, std::string_view separator = ", ");

}  // namespace offramp::offload

#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "base/mapped_file.h"

namespace offramp::offload {

/// What an .ofr file keeps for delegates, by keys of 32 hexadecimal digits.
using SavedBundles = std::map<std::string, SharedBytes>;

/// One of SavedBundles: `bytes`, a zero byte, the `Device::origin` that they are for, and a digest of the key and both.
SharedBytes embed(const std::string& key, std::string_view bytes, const std::string& origin);

/// What a Session's .ofr files hold for its delegates. Once all are added, any thread may call it.
class Embedded {
 public:
  void add(const SavedBundles& saved) { saved_.insert(saved.begin(), saved.end()); }

  /// Nothing where it is missing. Throws `invalid_model` where it is damaged.
  std::optional<std::string_view> read(const std::string& key) const;
  /// Why nothing has been read for the device with this origin, though there is something for its delegate. Otherwise
  /// "".
  std::string mismatch(const std::string& delegate, const std::string& origin) const;

 private:
  SavedBundles saved_;
  mutable std::mutex mutex_;
  mutable std::set<std::string, std::less<>> origins_read_;
};

}  // namespace offramp::offload

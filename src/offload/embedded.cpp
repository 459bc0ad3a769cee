#include "offload/embedded.h"

#include <algorithm>

#include "base/digest.h"
#include "base/error.h"

namespace offramp::offload {
namespace {

struct Envelope {
  std::string_view bytes{};
  std::string_view origin{};
  std::string_view digest{};
};

/// Empty where it is not of that form.
Envelope unwrap(std::string_view whole) {
  constexpr size_t kDigestSize = 32;
  // Every entry of a file may point at the same large block.
  constexpr size_t kLongestTail = 32 << 10;
  const size_t tail = whole.size() - std::min(whole.size(), kLongestTail);
  const size_t found = whole.substr(tail).rfind('\0');
  const size_t zero = tail + found;
  if (found == whole.npos || whole.size() - zero <= kDigestSize) return {};
  const size_t digest = whole.size() - kDigestSize;
  return {whole.substr(0, zero), whole.substr(zero + 1, digest - zero - 1), whole.substr(digest)};
}

std::string digest_of(const std::string& key, std::string_view bytes, std::string_view origin) {
  return Digest().add(key).add(bytes).add(origin).hex();
}

}  // namespace

SharedBytes embed(const std::string& key, std::string_view bytes, const std::string& origin) {
  std::string whole(bytes);
  whole.append(1, '\0').append(origin).append(digest_of(key, bytes, origin));
  return share_bytes(std::move(whole));
}

std::optional<std::string_view> Embedded::read(const std::string& key) const {
  const auto found = saved_.find(key);
  if (found == saved_.end()) return std::nullopt;
  const Envelope envelope = unwrap(found->second.view);
  {
    const std::lock_guard lock(mutex_);
    origins_read_.emplace(envelope.origin);
  }
  if (envelope.digest != digest_of(key, envelope.bytes, envelope.origin)) {
    fail(ErrorCode::invalid_model, "they are damaged");
  }
  return envelope.bytes;
}

std::string Embedded::mismatch(const std::string& delegate, const std::string& origin) const {
  const std::lock_guard lock(mutex_);
  if (origins_read_.contains(origin)) return "";
  std::string reason;
  for (const auto& [key, saved] : saved_) {
    const std::string_view other = unwrap(saved.view).origin;
    if (other == origin) return "they are of other nodes, shapes or entries than it is given now";
    if (other.starts_with(delegate + " on ")) reason = fmt::format("they are for {}, and this is {}", other, origin);
  }
  return reason;
}

}  // namespace offramp::offload

#include "base/digest.h"

#include <cstdint>

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace offramp {

struct Digest::State : XXH3_state_t {};

Digest::Digest() : state_(std::make_unique<State>()) { XXH3_128bits_reset(state_.get()); }

Digest::~Digest() = default;

Digest& Digest::add_bytes(const void* bytes, size_t count) {
  const uint64_t length = count;
  XXH3_128bits_update(state_.get(), &length, sizeof(length));
  XXH3_128bits_update(state_.get(), bytes, count);
  return *this;
}

std::string Digest::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

uint64_t checksum(const std::vector<std::string_view>& parts) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (const std::string_view part : parts) XXH3_64bits_update(&state, part.data(), part.size());
  return XXH3_64bits_digest(&state);
}

}  // namespace offramp

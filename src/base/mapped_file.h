#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace offramp {

/// Read-only bytes, and what keeps them alive.
struct SharedBytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

/// Takes over a string or a vector.
template <class Container>
SharedBytes share_bytes(Container container) {
  const auto owner = std::make_shared<const Container>(std::move(container));
  return {{reinterpret_cast<const char*>(owner->data()), owner->size() * sizeof(*owner->data())}, owner};
}

/// A copy that is aligned to `kAlignment`.
SharedBytes copy_bytes(std::string_view bytes);

/// Maps a whole regular file. Throws `io`, with the path and the system's reason.
SharedBytes map_file(const std::filesystem::path& path);
/// Likewise a part of an open one, or with a `size` of 0 all from `offset` on. `name` is for messages.
SharedBytes map_range(int descriptor, uint64_t offset, uint64_t size, const std::string& name);

/// Gives back the pages of a mapped file that lie in this range; they are read again if they are needed again.
/// Any other memory is left alone.
void release_mapped_pages(const void* data, size_t bytes);

}  // namespace offramp

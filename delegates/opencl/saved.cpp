#include "opencl/saved.h"

// Each record is a letter for its kind, and then a key and a value, each after its length.

namespace offramp::delegate::opencl {
namespace {

void put_part(std::string& bytes, std::string_view part) {
  const uint64_t size = part.size();
  bytes.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(part);
}

std::string_view take_bytes(std::string_view& bytes, uint64_t count) {
  require(count <= bytes.size(), "what was saved is cut short");
  const std::string_view part = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return part;
}

template <class T>
T take_value(std::string_view& bytes) {
  T value{};
  take_bytes(bytes, sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

std::string_view take_part(std::string_view& bytes) { return take_bytes(bytes, take_value<uint64_t>(bytes)); }

}  // namespace

std::string write_saved(const Saved& saved) {
  std::string bytes;
  for (const auto& [sizes, tiling] : saved.tilings) {
    put_part(bytes += 't', sizes);
    put_part(bytes, {reinterpret_cast<const char*>(&tiling), sizeof(tiling)});
  }
  for (const auto& [key, binary] : saved.binaries) {
    put_part(bytes += 'b', key);
    put_part(bytes, binary);
  }
  return bytes;
}

Saved read_saved(std::string_view bytes) {
  Saved saved;
  while (!bytes.empty()) {
    const char kind = take_value<char>(bytes);
    const std::string key(take_part(bytes));
    std::string_view value = take_part(bytes);
    if (kind == 'b') {
      saved.binaries[key] = value;
    } else {
      require(kind == 't' && is_valid(saved.tilings[key] = take_value<Tiling>(value)), "what was saved is damaged");
    }
  }
  return saved;
}

}  // namespace offramp::delegate::opencl

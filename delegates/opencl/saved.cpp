#include "opencl/saved.h"

// Each record is a letter for its kind, and then a key and a value, each after its length.

#include "common/fields.h"

namespace offramp::delegate::opencl {

// Each record is a letter for its kind, and then two fields: a key and a value.

std::string write_saved(const Saved& saved) {
  std::string bytes;
  for (const auto& [sizes, tiling] : saved.tilings) {
    put_field(bytes += 't', sizes);
    put_field(bytes, {reinterpret_cast<const char*>(&tiling), sizeof(tiling)});
  }
  for (const auto& [key, binary] : saved.binaries) {
    put_field(bytes += 'b', key);
    put_field(bytes, binary);
  }
  return bytes;
}

Saved read_saved(std::string_view bytes) {
  Saved saved;
  while (!bytes.empty()) {
    const char kind = take_value<char>(bytes);
    const std::string key(take_field(bytes));
    std::string_view value = take_field(bytes);
    if (kind == 'b') {
      saved.binaries[key] = value;
    } else {
      require(kind == 't' && is_valid(saved.tilings[key] = take_value<Tiling>(value)), kDamagedSave);
    }
  }
  return saved;
}

}  // namespace offramp::delegate::opencl

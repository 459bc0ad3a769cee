#include "import/names.h"

#include <fmt/format.h>

#include "base/digest.h"

namespace offramp {

std::string shortened(std::string_view name) {
  if (name.size() <= kLongestName) return std::string(name);
  constexpr size_t kKept = kLongestName / 4;
  // A UTF-8 character has up to three bytes after its first.
  const auto character_start = [&](size_t at) {
    for (int i = 0; i < 3 && (name[at] & 0xc0) == 0x80; ++i) --at;
    return at;
  };
  return fmt::format("{}...{:016x}...{}", name.substr(0, character_start(kKept)), checksum({name}),
                     name.substr(character_start(name.size() - kKept)));
}

}  // namespace offramp

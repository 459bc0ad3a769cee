#include "format/fields.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "format/schema.h"

namespace offramp::format {

void refuse_newer(std::string_view what, std::string_view name) {
  fail(ErrorCode::unsupported, "it has the {} {}, from a newer release of Offramp; update Offramp, or compile it again",
       what, quote_if_needed(name));
}

size_t find_name(std::span<const std::string_view> names, std::string_view name, std::string_view what) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) refuse_newer(what, name);
  return found - names.begin();
}

std::vector<std::string> read_texts(const flat::Table& table, int field) {
  return read_each(table, field, [](const flat::Table& item) { return read_string(item, text::text); });
}

}  // namespace offramp::format

#include "printable_json.h"

#include "printable.h"

namespace offramp::cli {
namespace {

void make_strings_printable(Json& value) {
  if (value.is_string()) value = printable(value.get_ref<const std::string&>());
  if (!value.is_structured()) return;
  for (Json& item : value) make_strings_printable(item);
}

}  // namespace

std::string printable_json(Json value) {
  make_strings_printable(value);
  std::string text;
  for (const char c : value.dump(-1, ' ', true)) c == '<' ? text += "\\u003c" : text += c;
  return text;
}

}  // namespace offramp::cli

#include "offload/spec.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/split.h"
#include "base/text.h"
#include "built_in_delegates.h"
#include "offramp/delegate/library.h"

#define DECLARE(function) extern "C" const offramp_delegate* function();
OFFRAMP_BUILT_IN(DECLARE)
#undef DECLARE

namespace offramp::offload {
namespace {

/// Where `separator` next comes before "key=". Any other belongs to a path.
size_t find_option(std::string_view text, char separator, size_t from) {
  constexpr std::string_view kKeyCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_- ";
  for (size_t at = text.find(separator, from); at != text.npos; at = text.find(separator, at + 1)) {
    const size_t end = text.find_first_not_of(kKeyCharacters, at + 1);
    if (end != text.npos && text[end] == '=') return at;
  }
  return text.size();
}

bool is_path(std::string_view name) { return name.find('/') != name.npos || name.ends_with(".so"); }

const offramp_delegate& load_plug_in(const std::string& path) {
  const offramp_delegate* table = nullptr;
  try {
    // dlopen would not look for a bare file name in the working directory.
    const bool is_here = path.find('/') == path.npos && std::filesystem::exists(path);
    table = delegate::Library(is_here ? "./" + path : path).get<const offramp_delegate*()>("offramp_get_delegate")();
  } catch (const std::runtime_error& error) {
    fail(ErrorCode::device, "{}", error.what());
  }
  if (table && table->version > OFFRAMP_DELEGATE_VERSION) {
    fail(ErrorCode::device, "it needs version {} of the delegate interface; this Offramp has {}", table->version,
         OFFRAMP_DELEGATE_VERSION);
  }
  if (!table || table->version == 0 || !table->name || !table->list_devices || !table->open || !table->close ||
      !table->check || !table->compile || !table->run || !table->release) {
    fail(ErrorCode::device, "its table lacks a version, a name or a function");
  }
  return *table;
}

const offramp_delegate& find_built_in(const std::string& name) {
  std::vector<std::string> names;
  for (const offramp_delegate* table : built_in_delegates()) {
    if (name == table->name) return *table;
    names.emplace_back(table->name);
  }
  if (const std::vector<const char*> left_out{OFFRAMP_LEFT_OUT};
      std::count(left_out.begin(), left_out.end(), name) > 0) {
    fail(ErrorCode::unsupported, "this build of Offramp leaves out the delegate {}; add it to OFFRAMP_DELEGATES", name);
  }
  names.emplace_back(kAuto);
  fail(ErrorCode::invalid_input, "the delegate {} is unknown; expected {}, or the path of a plug-in",
       quote_if_needed(name), join(names));
}

}  // namespace

Spec parse_spec(std::string_view text) {
  // dlopen copies a library's name to the stack.
  constexpr size_t kLongest = 16 << 10;
  if (text.size() > kLongest) {
    fail(ErrorCode::limit, "a delegate and its options take {} bytes; the limit is {}", text.size(), kLongest);
  }
  if (text.ends_with(':') || text.ends_with(',')) text.remove_suffix(1);
  size_t at = find_option(text, ':', 0);
  Spec spec{std::string(text.substr(0, at))};
  const bool follows_plug_in = spec.name.find(".so:") != text.npos || spec.name.find(".so,") != text.npos;
  if (spec.name.find_first_of(":,=") < spec.name.find('/') || follows_plug_in || text.find('\0') != text.npos) {
    fail(ErrorCode::invalid_input, "the delegate {} is not of the form name:key=value,key=value",
         quote_if_needed(text));
  }
  while (at < text.size()) {
    const size_t equals = text.find('=', at);
    const std::string key(text.substr(at + 1, equals - at - 1));
    at = find_option(text, ',', equals);
    if (!spec.options.emplace(key, text.substr(equals + 1, at - equals - 1)).second) {
      fail(ErrorCode::invalid_input, "{}: the option {} is given twice", spec.name, quote_if_needed(key));
    }
  }
  return spec;
}

std::vector<const offramp_delegate*> built_in_delegates() {
#define CALL(function) function(),
  return {OFFRAMP_BUILT_IN(CALL)};
#undef CALL
}

const offramp_delegate& find_delegate(const Spec& spec) {
  const offramp_delegate& table = is_path(spec.name) ? load_plug_in(spec.name) : find_built_in(spec.name);
  const std::vector<std::string> keys = split(table.option_keys ? table.option_keys : "", ',');
  for (const auto& [key, value] : spec.options) {
    if (std::ranges::count(keys, key) > 0) continue;
    fail(ErrorCode::invalid_input, "{}: the option {} is unknown; it has {}", table.name, quote_if_needed(key),
         keys.empty() ? "none" : join(keys));
  }
  return table;
}

}  // namespace offramp::offload

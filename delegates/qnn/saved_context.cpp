#include "qnn/saved_context.h"

#include "common/fields.h"

namespace offramp::delegate::qnn {

std::string SavedContext::bytes() const {
  const std::string_view ids(reinterpret_cast<const char*>(tensor_ids.data()), tensor_ids.size() * sizeof(uint32_t));
  std::string result;
  for (const std::string_view field : std::initializer_list<std::string_view>{target, build, ids, binary}) {
    put_field(result, field);
  }
  return result;
}

SavedContext SavedContext::parse(std::string_view bytes) {
  SavedContext saved;
  saved.target = take_field(bytes);
  saved.build = take_field(bytes);
  for (std::string_view ids = take_field(bytes); !ids.empty();) saved.tensor_ids.push_back(take_value<uint32_t>(ids));
  saved.binary = take_field(bytes);
  require(bytes.empty() && !saved.binary.empty(), kDamagedSave);
  return saved;
}

}  // namespace offramp::delegate::qnn

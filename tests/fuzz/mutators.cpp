#include "fuzz/mutators.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include <fmt/core.h>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace offramp::fuzz {
namespace {

using Wire = protozero::pbf_wire_type;

struct Field {
  uint32_t tag = 0;
  Wire wire = Wire::varint;
  uint64_t number = 0;
  std::string bytes{};
};

/// Empty for what is no message, such as most names and tensors.
std::vector<Field> fields_of(const std::string& message) {
  std::vector<Field> fields;
  try {
    for (protozero::pbf_reader reader(message); reader.next();) {
      Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
      if (field.wire == Wire::fixed64) return {};
      if (field.wire == Wire::varint) field.number = reader.get_uint64();
      if (field.wire == Wire::fixed32) field.number = reader.get_fixed32();
      if (field.wire == Wire::length_delimited) field.bytes = reader.get_bytes();
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

std::string message_of(const std::vector<Field>& fields) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const Field& field : fields) {
    if (field.wire == Wire::varint) writer.add_uint64(field.tag, field.number);
    if (field.wire == Wire::fixed32) writer.add_fixed32(field.tag, static_cast<uint32_t>(field.number));
    if (field.wire == Wire::length_delimited) writer.add_bytes(field.tag, field.bytes);
  }
  return message;
}

uint32_t float_bits(Choices& choices) {
  const double value = choices.real();
  return std::bit_cast<uint32_t>(static_cast<float>(std::isnan(value) ? value : std::clamp(value, -3e38, 3e38)));
}

void mutate_value(Field& field, Choices& choices) {
  if (field.wire == Wire::fixed32) field.number = float_bits(choices);
  if (field.wire == Wire::varint) field.number = choices.one_in(3) ? choices.below(27) : choices.integer();
  if (field.wire == Wire::length_delimited) mutate_protobuf(field.bytes, choices);
}

}  // namespace

void mutate_protobuf(std::string& message, Choices& choices) {
  // What other files have had, by tag. Such a part is likely to make sense here too.
  static std::array<std::vector<Field>, 32> seen;
  constexpr size_t kMostSeen = 512;
  std::vector<Field> fields = fields_of(message);
  if (fields.empty()) return mutate_flatbuffer(message, choices);
  // Of two, the longer, since it has more within it.
  const size_t index = std::max(choices.below(fields.size()), choices.below(fields.size()),
                                [&](size_t a, size_t b) { return fields[a].bytes.size() < fields[b].bytes.size(); });
  Field& field = fields[index];
  std::vector<Field>& others = seen[field.tag % seen.size()];
  if (field.bytes.size() < 256)
    (others.size() < kMostSeen ? others.emplace_back() : others[choices.below(kMostSeen)]) = field;
  switch (choices.below(field.bytes.size() > 100 ? 100 : 20)) {
    case 0: fields.erase(fields.begin() + static_cast<ptrdiff_t>(index)); break;
    case 1: fields.push_back(Field(field)); break;
    case 2: std::swap(field, fields[choices.below(fields.size())]); break;
    case 3: fields.push_back({static_cast<uint32_t>(1 + choices.below(20)), Wire::varint, choices.below(4)}); break;
    case 4: field = others.empty() ? field : others[choices.below(others.size())]; break;
    default: mutate_value(field, choices);
  }
  message = message_of(fields);
}

void mutate_flatbuffer(std::string& file, Choices& choices) {
  const size_t width = choices.of({4, 4, 4, 8, 1, 2});
  if (file.size() < width) return;
  const size_t place = choices.below(file.size() / width) * width;
  uint64_t value = 0;
  std::memcpy(&value, &file[place], width);
  value = choices.one_in(3)                 ? value + choices.of({1, -1, 2, -2})
          : choices.one_in(6) && width == 4 ? float_bits(choices)
                                            : choices.integer();
  std::memcpy(&file[place], &value, width);
}

void mutate_text(std::string& text, Choices& choices) {
  const size_t start = text.find_first_of("-0123456789", choices.below(text.size() + 1));
  if (start == std::string::npos) return;
  const size_t length = text.find_first_not_of("0123456789.", start + 1) - start;
  const bool is_real = text.substr(start, length).find('.') != std::string::npos;
  text.replace(start, length, is_real ? fmt::format("{}", choices.real()) : fmt::format("{}", choices.integer()));
}

}  // namespace offramp::fuzz

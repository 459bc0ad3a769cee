#include "base/flatbuffer.h"

#include <algorithm>

#include <flatbuffers/table.h>

#include "base/error.h"

namespace offramp::flat {
namespace {

const uint8_t* start_of(std::string_view bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }

/// What lies beyond a flatbuffer's 2 GiB is reached only by the offsets of buffers.
flatbuffers::Verifier verifier_of(std::string_view file) {
  return {start_of(file), std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1)};
}

void require_intact(bool intact, std::string_view what, std::string_view file, const uint8_t* place) {
  require(intact, "the file is damaged or cut short: expected {} at byte {}, within its {} bytes", what,
          place - start_of(file), file.size());
}

const uint8_t* follow(std::string_view file, const uint8_t* place) {
  const flatbuffers::uoffset_t offset = verifier_of(file).VerifyOffset(place, 0);
  require_intact(offset != 0, "an offset", file, place);
  return place + offset;
}

}  // namespace

Table::Table(std::string_view file, const uint8_t* start) : file_(file), start_(start) {
  require_intact(verifier_of(file).VerifyTableStart(start), "a table", file, start);
}

Table Table::root(std::string_view file) { return {file, follow(file, start_of(file))}; }

const uint8_t* Table::address(int field, size_t size) const {
  if (!start_ || field < 0) return nullptr;
  const auto slot = static_cast<flatbuffers::voffset_t>(2 * (field + 2));
  const flatbuffers::voffset_t offset =
      reinterpret_cast<const flatbuffers::Table*>(start_)->GetOptionalFieldOffset(slot);
  if (offset == 0) return nullptr;
  require_intact(verifier_of(file_).VerifyFieldStruct(start_, offset, size, 1), "a table's field", file_, start_);
  return start_ + offset;
}

std::string_view Table::bytes(int field, size_t element_size) const {
  const uint8_t* place = address(field, sizeof(uint32_t));
  if (!place) return {};
  const uint8_t* vector = follow(file_, place);
  require_intact(verifier_of(file_).VerifyVectorOrString(vector, element_size), "a list", file_, vector);
  return {reinterpret_cast<const char*>(vector) + sizeof(uint32_t), load_unaligned<uint32_t>(vector, 0) * element_size};
}

Table Table::table(int field) const {
  const uint8_t* place = address(field, sizeof(uint32_t));
  return place ? Table(file_, follow(file_, place)) : Table();
}

Tables Table::tables(int field) const { return {file_, bytes(field, sizeof(uint32_t))}; }

Table Tables::at(int64_t index, std::string_view what) const {
  require(index >= 0 && index < size(), "there is no {} {}; there are {}", what, index, size());
  return {file_, follow(file_, start_of(offsets_) + index * sizeof(uint32_t))};
}

}  // namespace offramp::flat

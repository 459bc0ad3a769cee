#include "base/flatbuffer.h"

#include <algorithm>

#include <flatbuffers/table.h>

#include "base/error.h"
#include "base/watch.h"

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

Table Reader::root() { return {this, start_of(file_)}; }

void Reader::spend(size_t bytes) {
  if (bytes > left_) {
    fail(ErrorCode::limit, "the file refers to its own parts so often that reading it takes far more than its {} bytes",
         file_.size());
  }
  left_ -= bytes;
  stop_if_asked();
}

Table::Table(Reader* reader, const uint8_t* place) : reader_(reader), start_(follow(reader->file(), place)) {
  constexpr size_t kSmallTable = 16;
  require_intact(verifier_of(reader->file()).VerifyTableStart(start_), "a table", reader->file(), start_);
  reader->spend(kSmallTable);
}

const uint8_t* Table::address(int field, size_t size) const {
  if (!start_ || field < 0) return nullptr;
  const auto slot = static_cast<flatbuffers::voffset_t>(2 * (field + 2));
  const flatbuffers::voffset_t offset =
      reinterpret_cast<const flatbuffers::Table*>(start_)->GetOptionalFieldOffset(slot);
  if (offset == 0) return nullptr;
  const std::string_view file = reader_->file();
  require_intact(verifier_of(file).VerifyFieldStruct(start_, offset, size, 1), "a table's field", file, start_);
  return start_ + offset;
}

std::string_view Table::bytes(int field, size_t element_size) const {
  const std::string_view elements = in_place(field, element_size);
  if (reader_) reader_->spend(elements.size());
  return elements;
}

std::string_view Table::in_place(int field, size_t element_size) const {
  const uint8_t* place = address(field, sizeof(uint32_t));
  if (!place) return {};
  const std::string_view file = reader_->file();
  const uint8_t* vector = follow(file, place);
  require_intact(verifier_of(file).VerifyVectorOrString(vector, element_size), "a list", file, vector);
  return {reinterpret_cast<const char*>(vector) + sizeof(uint32_t), load_unaligned<uint32_t>(vector, 0) * element_size};
}

Table Table::table(int field) const {
  const uint8_t* place = address(field, sizeof(uint32_t));
  return place ? Table(reader_, place) : Table();
}

Tables Table::tables(int field) const { return {reader_, in_place(field, sizeof(uint32_t))}; }

Table Tables::at(int64_t index, std::string_view what) const {
  require(index >= 0 && index < size(), "there is no {} {}; there are {}", what, index, size());
  return {reader_, start_of(offsets_) + index * sizeof(uint32_t)};
}

}  // namespace offramp::flat

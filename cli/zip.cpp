// An archive is its members, each after a local header; a directory with an entry for each; and an end record that says
// where the directory is. A number too large for its field is all ones there, and has 64 bits elsewhere.
// The layouts are in section 4.3 of PKWARE's APPNOTE.TXT.

#include "zip.h"

#include <stb_image.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "fail.h"

namespace offramp::cli {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEndRecord = "PK\5\6";
constexpr std::string_view kWideEndRecord = "PK\6\6";
constexpr std::string_view kWideEndLocator = "PK\6\7";
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;
/// Two bits for each 258 bytes.
constexpr uint64_t kBestDeflateRatio = 1032;

[[noreturn]] void damaged(std::string_view how) { bad_input("the archive is truncated or damaged: {}", how); }

std::string_view from_offset(std::string_view bytes, uint64_t offset) {
  if (offset > bytes.size()) damaged("a part of it lies past its end");
  return bytes.substr(offset);
}

std::string_view record_at(std::string_view bytes, uint64_t offset, std::string_view signature) {
  const std::string_view record = from_offset(bytes, offset);
  if (!record.starts_with(signature)) damaged("a record is not where it is said to be");
  return record;
}

template <class T>
T field_at(std::string_view record, size_t offset) {
  from_offset(record, offset + sizeof(T));
  T value = 0;
  std::memcpy(&value, &record[offset], sizeof(T));
  return value;
}

/// With the number of its entries.
std::pair<std::string_view, uint64_t> directory_of(std::string_view archive) {
  constexpr size_t kEndSize = 22;
  constexpr size_t kLocatorSize = 20;
  const size_t end = archive.rfind(kEndRecord, archive.size() - kEndSize);
  if (end == std::string_view::npos) damaged("it has no directory at its end");
  if (end >= kLocatorSize && archive.substr(end - kLocatorSize).starts_with(kWideEndLocator)) {
    const std::string_view wide =
        record_at(archive, field_at<uint64_t>(archive, end - kLocatorSize + 8), kWideEndRecord);
    return {from_offset(archive, field_at<uint64_t>(wide, 48)), field_at<uint64_t>(wide, 32)};
  }
  return {from_offset(archive, field_at<uint32_t>(archive, end + 16)), field_at<uint16_t>(archive, end + 10)};
}

/// An entry's 64-bit numbers. Each of its extra fields is a tag, a length and that many bytes.
std::string_view wide_numbers(std::string_view extra) {
  constexpr uint16_t kWideTag = 1;
  while (field_at<uint16_t>(extra, 0) != kWideTag) extra = from_offset(extra, 4 + field_at<uint16_t>(extra, 2));
  const size_t length = field_at<uint16_t>(extra, 2);
  return extra.substr(4, length);
}

ZipMember take_member(std::string_view& directory, std::string_view archive) {
  constexpr size_t kEntrySize = 46;
  constexpr size_t kLocalSize = 30;
  const std::string_view entry = record_at(directory, 0, kDirectoryEntry);
  const size_t name_length = field_at<uint16_t>(entry, 28);
  const size_t extra_length = field_at<uint16_t>(entry, 30);
  directory = from_offset(entry, kEntrySize + name_length + extra_length + field_at<uint16_t>(entry, 32));

  size_t widened = 0;
  const auto number_at = [&](size_t offset) -> uint64_t {
    if (const auto number = field_at<uint32_t>(entry, offset); number != UINT32_MAX) return number;
    return field_at<uint64_t>(wide_numbers(entry.substr(kEntrySize + name_length, extra_length)), 8 * widened++);
  };
  ZipMember member{.name = std::string(entry.substr(kEntrySize, name_length)),
                   .encrypted = (field_at<uint16_t>(entry, 8) & 1) != 0,
                   .method = field_at<uint16_t>(entry, 10),
                   .checksum = field_at<uint32_t>(entry, 16)};
  // In the order of their 64-bit forms.
  member.size = number_at(24);
  member.packed_size = number_at(20);
  const std::string_view local = record_at(archive, number_at(42), kLocalHeader);
  member.rest = from_offset(local, kLocalSize + field_at<uint16_t>(local, 26) + field_at<uint16_t>(local, 28));
  from_offset(member.rest, member.packed_size);
  return member;
}

Tensor inflated(const ZipMember& member) {
  if (member.size > INT_MAX) fail(ErrorCode::limit, "it unpacks to {} bytes; the limit is 2 GiB", member.size);
  const auto size = static_cast<int>(member.size);
  Tensor bytes(DType::uint8, {size});
  // For a damaged stream, stb may leave bytes as they were. For a sound one, it must be able to read a little ahead.
  auto* const start = static_cast<char*>(std::memset(bytes.mutable_data(), 0, size));
  const std::string_view packed = member.rest.substr(0, std::min<uint64_t>(member.packed_size + 4, INT_MAX));
  if (stbi_zlib_decode_noheader_buffer(start, size, packed.data(), static_cast<int>(packed.size())) != size) {
    damaged(fmt::format("it does not unpack to the {} bytes that the directory says", size));
  }
  return bytes;
}

/// CRC-32.
uint32_t checksum_of(std::span<const uint8_t> bytes) {
  static constexpr auto kRemainders = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) table[byte] = (table[byte] >> 1) ^ (table[byte] & 1 ? 0xedb88320 : 0);
    }
    return table;
  }();
  uint32_t sum = UINT32_MAX;
  for (const uint8_t byte : bytes) sum = (sum >> 8) ^ kRemainders[(sum ^ byte) & 0xff];
  return ~sum;
}

}  // namespace

bool is_zip(std::string_view file) { return file.starts_with(kLocalHeader) || file.starts_with(kEndRecord); }

std::vector<ZipMember> zip_members(std::string_view archive) {
  auto [directory, count] = directory_of(archive);
  std::vector<ZipMember> members;
  uint64_t packed_bytes = 0;
  while (members.size() < count) {
    members.push_back(take_member(directory, archive));
    packed_bytes += members.back().packed_size;
    if (packed_bytes > archive.size()) damaged("its members overlap, as a zip bomb's do");
  }
  return members;
}

Tensor unzip(const ZipMember& member) {
  if (member.encrypted) fail(ErrorCode::unsupported, "it is encrypted");
  if (member.method != kStored && member.method != kDeflated) {
    fail(ErrorCode::unsupported, "its zip method is {}; expected 0 (stored) or 8 (deflated)", member.method);
  }
  if (member.size > member.packed_size * (member.method == kStored ? 1 : kBestDeflateRatio)) {
    damaged(fmt::format("{} bytes cannot unpack to {}", member.packed_size, member.size));
  }
  Tensor bytes = member.method == kStored
                     ? Tensor::view(DType::uint8, {static_cast<int64_t>(member.size)}, member.rest.data())
                     : inflated(member);
  if (checksum_of(bytes.values<uint8_t>()) != member.checksum) damaged("the bytes do not match their checksum");
  return bytes;
}

}  // namespace offramp::cli

#include "import/tflite/flexbuffer.h"

#include <bit>
#include <limits>

#include "base/error.h"

namespace offramp::tflite {
namespace {

constexpr uint64_t kMostKeys = 256;

/// FlexBuffers' own verifier lets some bad keys through, and its getters need more than headers.
class FlexReader {
 public:
  explicit FlexReader(std::string_view bytes) : bytes_(bytes) {}

  /// Positions that have wrapped around fail here too.
  uint64_t unsigned_at(uint64_t position, uint64_t width) const {
    check(width <= sizeof(uint64_t) && position <= bytes_.size() && width <= bytes_.size() - position && width > 0);
    uint64_t value = 0;
    std::memcpy(&value, bytes_.data() + position, width);
    return value;
  }

  int64_t signed_at(uint64_t position, uint64_t width) const {
    const uint64_t bits = unsigned_at(position, width);
    return static_cast<int64_t>(bits << (64 - 8 * width)) >> (64 - 8 * width);
  }

  uint64_t target_of(uint64_t position, uint64_t width) const { return position - unsigned_at(position, width); }

  std::string_view key_at(uint64_t position) const {
    constexpr size_t kLongestKey = 256;
    check(position < bytes_.size());
    const std::string_view rest = bytes_.substr(position, kLongestKey);
    return rest.substr(0, rest.find('\0'));
  }

  static void check(bool intact) { require(intact, "its custom options are damaged; expected a FlexBuffers map"); }

 private:
  std::string_view bytes_;
};

}  // namespace

FlexNumbers::FlexNumbers(std::string_view bytes) : bytes_(bytes) {
  enum Type : uint8_t { kInt = 1, kUnsigned = 2, kFloat = 3, kMap = 9, kIntVector = 11, kBool = 26 };
  // The root comes last: its offset, its type and the offset's width. A type's two low bits give its own width.
  const FlexReader reader(bytes);
  const uint64_t root_width = reader.unsigned_at(bytes.size() - 1, 1);
  const uint64_t root_type = reader.unsigned_at(bytes.size() - 2, 1);
  FlexReader::check(root_type >> 2 == kMap);
  const uint64_t width = uint64_t{1} << (root_type & 3);
  const uint64_t values = reader.target_of(bytes.size() - 2 - root_width, root_width);
  // Before a map's values lie its keys' offset, their width and their number; after them, their types.
  const uint64_t keys = reader.target_of(values - 3 * width, width);
  const uint64_t key_width = reader.unsigned_at(values - 2 * width, width);
  const uint64_t count = reader.unsigned_at(values - width, width);
  if (count > kMostKeys) fail(ErrorCode::limit, "its custom options have {} keys; the most is {}", count, kMostKeys);

  for (uint64_t i = 0; i < count; ++i) {
    const std::string_view key = reader.key_at(reader.target_of(keys + i * key_width, key_width));
    const uint64_t bits = reader.unsigned_at(values + i * width, width);
    const uint64_t packed = reader.unsigned_at(values + count * width + i, 1);
    const uint64_t type = packed >> 2;
    if (type == kIntVector) lists_[key] = {values + i * width - bits, uint64_t{1} << (packed & 3)};
    if (type == kInt) numbers_[key] = static_cast<double>(reader.signed_at(values + i * width, width));
    if (type == kUnsigned || type == kBool) numbers_[key] = static_cast<double>(bits);
    if (type == kFloat && width == sizeof(float)) numbers_[key] = std::bit_cast<float>(static_cast<uint32_t>(bits));
    if (type == kFloat && width == sizeof(double)) numbers_[key] = std::bit_cast<double>(bits);
  }
}

double FlexNumbers::real(std::string_view key, double fallback) const {
  const auto found = numbers_.find(key);
  return found == numbers_.end() ? fallback : found->second;
}

Ints FlexNumbers::integers(std::string_view key) const {
  require(lists_.contains(key), "its {} is missing; expected a list of integers", key);
  const auto [start, width] = lists_.at(key);
  const FlexReader reader(bytes_);
  const uint64_t count = reader.unsigned_at(start - width, width);
  FlexReader::check(count <= bytes_.size());
  Ints values(count);
  for (uint64_t i = 0; i < count; ++i) values[i] = reader.signed_at(start + i * width, width);
  return values;
}

int64_t FlexNumbers::count(std::string_view key, int64_t fallback) const {
  const double value = real(key, static_cast<double>(fallback));
  require(value >= 1 && value <= std::numeric_limits<int32_t>::max(), "its {} is {}; expected a positive int32", key,
          value);
  return static_cast<int64_t>(value);
}

}  // namespace offramp::tflite

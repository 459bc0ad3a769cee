#pragma once

#include <string_view>
#include <vector>

#include "base/elements.h"

namespace offramp::flat {

class Tables;

/// A FlatBuffers table, whose fields go by their places in the schema. Each read is verified as it is made, so there
/// is no generated code, and what nobody reads cannot be a reason to refuse. Damage throws `invalid_model`.
class Table {
 public:
  /// An absent table, all of whose fields are absent.
  Table() = default;
  /// `file` must be aligned to four bytes.
  static Table root(std::string_view file);

  explicit operator bool() const { return start_ != nullptr; }
  bool has(int field) const { return address(field, 1) != nullptr; }

  template <class T>
  T scalar(int field, T fallback = {}) const {
    const uint8_t* value = address(field, sizeof(T));
    return value ? load_unaligned<T>(value, 0) : fallback;
  }

  /// The elements of a vector or a string.
  std::string_view bytes(int field, size_t element_size = 1) const;

  template <class T, class As = T>
  std::vector<As> list(int field) const {
    const std::string_view elements = bytes(field, sizeof(T));
    std::vector<As> values(elements.size() / sizeof(T));
    for (size_t i = 0; i < values.size(); ++i) values[i] = load_unaligned<T>(elements.data(), i);
    return values;
  }

  Table table(int field) const;
  Tables tables(int field) const;

 private:
  friend class Tables;
  Table(std::string_view file, const uint8_t* start);
  const uint8_t* address(int field, size_t size) const;

  std::string_view file_;
  const uint8_t* start_ = nullptr;
};

/// A vector of tables.
class Tables {
 public:
  Tables() = default;
  Tables(std::string_view file, std::string_view offsets) : file_(file), offsets_(offsets) {}

  int64_t size() const { return static_cast<int64_t>(offsets_.size() / sizeof(uint32_t)); }
  /// `what` names an element, for the message about an index that is out of range.
  Table at(int64_t index, std::string_view what) const;

 private:
  std::string_view file_;
  std::string_view offsets_;
};

}  // namespace offramp::flat

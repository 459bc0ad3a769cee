#pragma once

#include <string_view>
#include <vector>

#include "base/elements.h"

namespace offramp::flat {

class Table;
class Tables;

/// One thread's reading of a FlatBuffer. Tables and lists may be shared, so a small file can name one large thing any
/// number of times: all that is read counts against an allowance, and past that the error is `limit`.
class Reader {
 public:
  /// `file` must be aligned to four bytes. The allowance is in bytes.
  Reader(std::string_view file, size_t allowance) : file_(file), left_(allowance) {}
  Reader(const Reader&) = delete;

  /// The Reader must outlive it, and all that it leads to.
  Table root();
  std::string_view file() const { return file_; }
  /// It also calls `stop_if_asked`, for the sake of every loop over a file's tables.
  void spend(size_t bytes);

 private:
  std::string_view file_;
  size_t left_;
};

/// A FlatBuffers table, whose fields go by their places in the schema. Each read is verified as it is made, so there
/// is no generated code, and what nobody reads cannot be a reason to refuse. Damage throws `invalid_model`.
class Table {
 public:
  /// An absent table, all of whose fields are absent.
  Table() = default;

  explicit operator bool() const { return start_ != nullptr; }
  bool has(int field) const { return address(field, 1) != nullptr; }

  template <class T>
  T scalar(int field, T fallback = {}) const {
    const uint8_t* value = address(field, sizeof(T));
    return value ? load_unaligned<T>(value, 0) : fallback;
  }

  /// The elements of a vector or a string.
  std::string_view bytes(int field, size_t element_size = 1) const;
  /// The same, at no cost to the allowance: for what is not copied, such as weights.
  std::string_view in_place(int field, size_t element_size = 1) const;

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
  friend class Reader;
  friend class Tables;
  /// The one that the offset at `place` points to.
  Table(Reader* reader, const uint8_t* place);
  const uint8_t* address(int field, size_t size) const;

  Reader* reader_ = nullptr;
  const uint8_t* start_ = nullptr;
};

/// A vector of tables.
class Tables {
 public:
  Tables() = default;
  Tables(Reader* reader, std::string_view offsets) : reader_(reader), offsets_(offsets) {}

  int64_t size() const { return static_cast<int64_t>(offsets_.size() / sizeof(uint32_t)); }
  /// `what` names an element, for the message about an index that is out of range.
  Table at(int64_t index, std::string_view what) const;

 private:
  Reader* reader_ = nullptr;
  std::string_view offsets_;
};

}  // namespace offramp::flat

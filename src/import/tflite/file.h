#pragma once

#include <map>

#include "base/flatbuffer.h"
#include "base/mapped_file.h"
#include "import/tflite/schema.h"
#include "ops/type.h"

// A TFLite file's tables, read when they are asked for. Each index is checked as it is followed.

namespace offramp::tflite {

using flat::Table;
using flat::Tables;

/// Stands for an optional input that is left out.
constexpr int64_t kAbsent = -1;

struct TensorDef {
  std::string_view name;
  TensorType type;
  Ints shape;
  /// `shape`, with -1 for each size that may change.
  Ints signature;
  /// With a zero point for each scale.
  std::optional<Quantization> quantization;
  /// Present instead, where each run of elements along the last axis has a scale.
  Table blocks;
  Table table;

  /// Throws `unsupported` where Offramp has no such type.
  DType dtype() const;
};

/// An op's options, by name. Each getter reads one of the schema's types.
struct Options {
  Table table;
  OptionsSchema schema;

  bool has(std::string_view name) const { return table.has(schema.place_of(name)); }
  template <class T>
  T get(std::string_view name, T fallback = {}) const {
    return table.scalar<T>(schema.place_of(name), fallback);
  }
  int64_t integer(std::string_view name, int32_t fallback = 0) const { return get(name, fallback); }
  bool flag(std::string_view name, bool fallback = false) const { return get<uint8_t>(name, fallback) != 0; }
  float real(std::string_view name) const { return get<float>(name); }
  /// An enumerator, which must be one of `count`.
  int choice(std::string_view name, int count) const;
  Ints integers(std::string_view name) const { return table.list<int32_t, int64_t>(schema.place_of(name)); }
  Ints longs(std::string_view name) const { return table.list<int64_t>(schema.place_of(name)); }
  std::vector<float> reals(std::string_view name) const { return table.list<float>(schema.place_of(name)); }
  std::string_view text(std::string_view name) const { return table.bytes(schema.place_of(name)); }
};

struct OperatorDef {
  /// A builtin's name, or a custom op's own.
  std::string name;
  bool is_custom = false;
  int32_t version = 1;
  Ints inputs;
  Ints outputs;
  Table table;

  /// All absent if the op has none, or those of another op.
  Options options(const OptionsSchema& schema) const;
};

struct Subgraph {
  int64_t index = 0;
  Ints inputs;
  Ints outputs;
  Tables tensors;
  Tables operators;

  TensorDef tensor(int64_t position) const;
  bool is_variable(int64_t position) const;
};

struct Signature {
  std::string name;
  int64_t subgraph = 0;
  /// Its own names for the subgraph's tensors: see `read_aliases`.
  Tables inputs;
  Tables outputs;
};

/// The names, by their tensors.
std::map<int64_t, std::string_view> read_aliases(const Tables& aliases);

class File {
 public:
  /// Bytes that are not aligned to four are copied.
  explicit File(SharedBytes bytes);

  Subgraph subgraph(int64_t index) const;
  OperatorDef op(const Subgraph& subgraph, int64_t position) const;
  std::vector<Signature> signatures() const;

  /// Empty for a tensor that is no constant.
  std::string_view data_of(const TensorDef& tensor) const;
  std::string_view custom_options(const OperatorDef& op) const;
  const std::shared_ptr<const void>& owner() const { return bytes_.owner; }

  /// Accounts for a constant that the file describes without holding it. Throws `limit` for one that is too large,
  /// alone or with the others.
  void imply(int64_t count, size_t element_bytes) const;

 private:
  /// Bytes that lie in a table's field or, in a model of more than 2 GiB, after the flatbuffer.
  std::string_view inside_or_after(const Table& table, int inside, int offset, int size) const;

  SharedBytes bytes_;
  mutable flat::Reader reader_;
  mutable size_t implied_bytes_ = 0;
  Table model_;
};

}  // namespace offramp::tflite

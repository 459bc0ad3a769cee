#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/limits.h"
#include "base/sizes.h"

// The parts of onnx.proto that inference needs. Every string_view points into the file.

namespace offramp::onnx {

using Names = std::vector<std::string_view>;

struct Entry {
  std::string_view key;
  std::string_view value;
};

/// A TensorProto, or a SparseTensorProto with its values in the place of the elements.
struct TensorProto {
  std::string_view name;
  int64_t data_type = 0;
  Ints dims;
  std::optional<std::string_view> raw_data;
  /// The pieces of `float_data` or `double_data`.
  std::vector<std::string_view> float_data;
  /// `int32_data`, `int64_data` or `uint64_data`.
  Ints int_data;
  bool segmented = false;
  bool external = false;
  std::vector<Entry> external_data;
  bool sparse = false;
  std::unique_ptr<TensorProto> sparse_indices;
  Ints dense_dims;
};

struct DimensionProto {
  std::optional<int64_t> value;
  std::string_view name;
};

struct ValueInfoProto {
  std::string_view name;
  /// These two wrap the type below, in this order.
  bool optional = false;
  bool sequence = false;
  /// "tensor", "map" and so on; empty where no type is given.
  std::string_view kind;
  int64_t data_type = 0;
  std::optional<std::vector<DimensionProto>> shape;
};

struct GraphProto;

struct AttributeProto {
  enum class Type { undefined, real, integer, text, tensor, graph, reals, integers, texts, sparse_tensor = 11 };

  std::string_view name;
  /// In a function, the name of the caller's attribute that this one stands for.
  std::string_view reference;
  Type type = Type::undefined;
  float real = 0;
  int64_t integer = 0;
  std::string_view text;
  std::vector<float> reals;
  Ints integers;
  Names texts;
  std::unique_ptr<TensorProto> tensor;
  std::unique_ptr<GraphProto> graph;
  std::unique_ptr<ValueInfoProto> value_type;
};

/// The standard domain is always "", though a file may call it "ai.onnx".
struct NodeProto {
  std::string_view name;
  std::string_view domain;
  std::string_view op_type;
  std::string_view overload;
  /// An absent input or output has an empty name.
  Names inputs;
  Names outputs;
  std::vector<AttributeProto> attributes;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

struct OpsetProto {
  std::string_view domain;
  int64_t version = 0;
};

struct FunctionProto {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  std::vector<AttributeProto> defaults;
  std::vector<OpsetProto> opsets;
  GraphProto body;
};

struct ModelProto {
  int64_t ir_version = 0;
  std::string_view producer;
  std::vector<OpsetProto> opsets;
  GraphProto graph;
  std::vector<FunctionProto> functions;
};

/// Throws `limit` past kDeepestNesting. The model's own graph is at depth 0.
void check_nesting(int depth);

/// Throws `invalid_model` unless `bytes` are a whole model.
ModelProto read_model(std::string_view bytes);

/// Whether the first field is the IR version, as every known writer has it.
bool starts_like_a_model(std::string_view bytes);

}  // namespace offramp::onnx

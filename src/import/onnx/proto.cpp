#include "import/onnx/proto.h"

#include <bit>

#include <protozero/pbf_reader.hpp>

#include "base/budget.h"
#include "base/error.h"
#include "import/effort.h"

// The numbers are those of the fields in onnx.proto. As in protobuf, a field that is unknown or has another wire type
// is skipped, and a message that appears twice is merged.

namespace offramp::onnx {
namespace {

using protozero::pbf_wire_type;

/// A message of two bytes in the file takes hundreds in memory, so each is counted.
class Reader : public protozero::pbf_reader {
 public:
  Reader(protozero::data_view bytes, Effort& effort) : pbf_reader(bytes), effort_(effort) {}

  Reader get_counted() {
    effort_.spend(2);
    return {get_view(), effort_};
  }

  ValueInfoProto get_name() {
    effort_.spend(1);
    const protozero::data_view name = get_view();
    return {.name = {name.data(), name.size()}};
  }

 private:
  Effort& effort_;
};

static_assert(std::endian::native == std::endian::little, "weights are read in place, and ONNX's are little-endian");

constexpr uint32_t varint(uint32_t field) { return protozero::tag_and_type(field, pbf_wire_type::varint); }
constexpr uint32_t fixed32(uint32_t field) { return protozero::tag_and_type(field, pbf_wire_type::fixed32); }
constexpr uint32_t fixed64(uint32_t field) { return protozero::tag_and_type(field, pbf_wire_type::fixed64); }
constexpr uint32_t sized(uint32_t field) { return protozero::tag_and_type(field, pbf_wire_type::length_delimited); }

std::string_view read_text(Reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

std::string_view read_domain(Reader& reader) {
  const std::string_view domain = read_text(reader);
  return domain == "ai.onnx" ? "" : domain;
}

/// The bytes of one number of fixed width, or of a packed run of them.
std::string_view read_bytes(Reader& reader) {
  if (reader.wire_type() == pbf_wire_type::length_delimited) return read_text(reader);
  const char* start = reader.data().data();
  reader.skip();
  return {start, reader.data().data()};
}

/// Appends one integer, or a packed run of them.
void read_integers(Reader& reader, Ints& values) {
  if (reader.wire_type() == pbf_wire_type::varint) return values.push_back(reader.get_int64());
  const auto packed = reader.get_packed_int64();
  check_fits_in_memory((values.size() + packed.size()) * sizeof(int64_t));
  for (const int64_t value : packed) values.push_back(value);
}

template <class T>
T& made(std::unique_ptr<T>& message) {
  if (!message) message = std::make_unique<T>();
  return *message;
}

void read(Reader reader, Entry& entry) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): entry.key = read_text(reader); break;
      case sized(2): entry.value = read_text(reader); break;
      default: reader.skip();
    }
  }
}

void read(Reader reader, TensorProto& tensor) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case varint(1):
      case sized(1): read_integers(reader, tensor.dims); break;
      case varint(2): tensor.data_type = reader.get_int64(); break;
      case sized(3): tensor.segmented = true, reader.skip(); break;
      case fixed32(4):
      case sized(4):
      case fixed64(10):
      case sized(10): tensor.float_data.push_back(read_bytes(reader)); break;
      case varint(5):
      case sized(5):
      case varint(7):
      case sized(7):
      case varint(11):
      case sized(11): read_integers(reader, tensor.int_data); break;
      case sized(8): tensor.name = read_text(reader); break;
      case sized(9): tensor.raw_data = read_text(reader); break;
      case sized(13): read(reader.get_counted(), tensor.external_data.emplace_back()); break;
      case varint(14): tensor.external = reader.get_int64() == 1; break;
      default: reader.skip();
    }
  }
}

void read_sparse(Reader reader, TensorProto& tensor) {
  tensor.sparse = true;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): read(reader.get_counted(), tensor); break;
      case sized(2): read(reader.get_counted(), made(tensor.sparse_indices)); break;
      case varint(3):
      case sized(3): read_integers(reader, tensor.dense_dims); break;
      default: reader.skip();
    }
  }
}

void read(Reader reader, GraphProto& graph, int depth);
void read_type(Reader reader, ValueInfoProto& info);

void read(Reader reader, AttributeProto& attribute, int depth) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): attribute.name = read_text(reader); break;
      case fixed32(2): attribute.real = reader.get_float(); break;
      case varint(3): attribute.integer = reader.get_int64(); break;
      case sized(4): attribute.text = read_text(reader); break;
      case sized(5): read(reader.get_counted(), made(attribute.tensor)); break;
      case sized(6): read(reader.get_counted(), made(attribute.graph), depth + 1); break;
      case fixed32(7): attribute.reals.push_back(reader.get_float()); break;
      case sized(7):
        for (const float value : reader.get_packed_float()) attribute.reals.push_back(value);
        break;
      case varint(8):
      case sized(8): read_integers(reader, attribute.integers); break;
      case sized(14): read_type(reader.get_counted(), made(attribute.value_type)); break;
      case sized(9): attribute.texts.push_back(read_text(reader)); break;
      case varint(20): attribute.type = static_cast<AttributeProto::Type>(reader.get_enum()); break;
      case sized(21): attribute.reference = read_text(reader); break;
      case sized(22): read_sparse(reader.get_counted(), made(attribute.tensor)); break;
      default: reader.skip();
    }
  }
}

void read(Reader reader, NodeProto& node, int depth) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): node.inputs.push_back(read_text(reader)); break;
      case sized(2): node.outputs.push_back(read_text(reader)); break;
      case sized(3): node.name = read_text(reader); break;
      case sized(4): node.op_type = read_text(reader); break;
      case sized(5): read(reader.get_counted(), node.attributes.emplace_back(), depth); break;
      case sized(7): node.domain = read_domain(reader); break;
      case sized(8): node.overload = read_text(reader); break;
      default: reader.skip();
    }
  }
  require(!node.op_type.empty(), "the file is damaged: it has a node that names no op");
}

void read(Reader reader, DimensionProto& dimension) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case varint(1): dimension = {reader.get_int64(), {}}; break;
      case sized(2): dimension = {std::nullopt, read_text(reader)}; break;
      default: reader.skip();
    }
  }
}

void read_tensor_type(Reader reader, ValueInfoProto& info) {
  info.kind = "tensor";
  while (reader.next()) {
    if (reader.tag_and_type() == varint(1)) {
      info.data_type = reader.get_int64();
    } else if (reader.tag_and_type() == sized(2)) {
      info.shape.emplace();
      for (Reader shape = reader.get_counted(); shape.next(1, pbf_wire_type::length_delimited);) {
        read(shape.get_counted(), info.shape->emplace_back());
      }
    } else {
      reader.skip();
    }
  }
}

/// Reads the type of a sequence's or an optional's elements, unless that is not the first `wrapper` around them.
void read_wrapped_type(Reader reader, ValueInfoProto& info, bool& wrapper) {
  if (wrapper || info.sequence) {
    info.kind = "nested sequence or optional";
    return;
  }
  wrapper = true;
  if (reader.next(1, pbf_wire_type::length_delimited)) read_type(reader.get_counted(), info);
}

void read_type(Reader reader, ValueInfoProto& info) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): read_tensor_type(reader.get_counted(), info); continue;
      case sized(4): read_wrapped_type(reader.get_counted(), info, info.sequence); continue;
      case sized(5): info.kind = "map"; break;
      case sized(7): info.kind = "opaque"; break;
      case sized(8): info.kind = "sparse tensor"; break;
      case sized(9): read_wrapped_type(reader.get_counted(), info, info.optional); continue;
      default: break;
    }
    reader.skip();
  }
}

void read(Reader reader, ValueInfoProto& info) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): info.name = read_text(reader); break;
      case sized(2): read_type(reader.get_counted(), info); break;
      default: reader.skip();
    }
  }
}

void read(Reader reader, GraphProto& graph, int depth) {
  check_nesting(depth);
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): read(reader.get_counted(), graph.nodes.emplace_back(), depth); break;
      case sized(5): read(reader.get_counted(), graph.initializers.emplace_back()); break;
      case sized(11): read(reader.get_counted(), graph.inputs.emplace_back()); break;
      case sized(12): read(reader.get_counted(), graph.outputs.emplace_back()); break;
      case sized(15): read_sparse(reader.get_counted(), graph.initializers.emplace_back()); break;
      default: reader.skip();
    }
  }
}

void read(Reader reader, OpsetProto& opset) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): opset.domain = read_domain(reader); break;
      case varint(2): opset.version = reader.get_int64(); break;
      default: reader.skip();
    }
  }
}

void read(Reader reader, FunctionProto& function) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case sized(1): function.name = read_text(reader); break;
      case sized(4): function.body.inputs.push_back(reader.get_name()); break;
      case sized(5): function.body.outputs.push_back(reader.get_name()); break;
      case sized(7): read(reader.get_counted(), function.body.nodes.emplace_back(), 0); break;
      case sized(9): read(reader.get_counted(), function.opsets.emplace_back()); break;
      case sized(10): function.domain = read_domain(reader); break;
      case sized(11): read(reader.get_counted(), function.defaults.emplace_back(), 0); break;
      case sized(13): function.overload = read_text(reader); break;
      default: reader.skip();
    }
  }
}

/// Returns whether there was a graph.
bool read(Reader reader, ModelProto& model) {
  bool has_graph = false;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case varint(1): model.ir_version = reader.get_int64(); break;
      case sized(2): model.producer = read_text(reader); break;
      case sized(7): has_graph = true, read(reader.get_counted(), model.graph, 0); break;
      case sized(8): read(reader.get_counted(), model.opsets.emplace_back()); break;
      case sized(25): read(reader.get_counted(), model.functions.emplace_back()); break;
      default: reader.skip();
    }
  }
  return has_graph;
}

}  // namespace

void check_nesting(int depth) {
  if (depth > kDeepestNesting) {
    fail(ErrorCode::limit, "its functions and graphs are nested more than {} deep", kDeepestNesting);
  }
}

ModelProto read_model(std::string_view bytes) {
  constexpr int64_t kFirstWithOpsets = 3;
  ModelProto model;
  Effort effort;
  try {
    require(read(Reader({bytes.data(), bytes.size()}, effort), model),
            "the file has no graph: it is truncated, or holds a protobuf message that is not an ONNX model");
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorCode::invalid_model, "the file is truncated or damaged: it has {} bytes, and its fields claim more",
         bytes.size());
  } catch (const protozero::exception& error) {
    fail(ErrorCode::invalid_model, "the file is damaged: it is not valid protobuf ({})", error.what());
  }
  if (model.opsets.empty() && model.ir_version > 0 && model.ir_version < kFirstWithOpsets) {
    model.opsets.push_back({"", 1});
  }
  require(!model.opsets.empty(), "the file is truncated or damaged: it has a graph, and names no opset");
  return model;
}

bool starts_like_a_model(std::string_view bytes) { return bytes.starts_with(static_cast<char>(varint(1))); }

}  // namespace offramp::onnx

#include "import/tflite/file.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace offramp::tflite {
namespace {

constexpr uint32_t kSchemaVersion = 3;
constexpr int32_t kCustomCode = 32;
constexpr uint8_t kBlockwiseTag = 2;
constexpr int64_t kMostSignatures = 1024;
constexpr size_t kLongestOpName = 256;
/// What is read of a file, and what it implies, may each come to this many times its size, and to a fixed amount more.
constexpr size_t kMostGrowth = 16;
/// A subgraph is read again for each call of it.
constexpr size_t kSpareReading = size_t{256} << 20;

SharedBytes word_aligned(SharedBytes bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.view.data()) % sizeof(uint32_t) == 0) return bytes;
  return copy_bytes(bytes.view);
}

Ints read_shape(const Table& table, int place) {
  check_rank(table.in_place(place, sizeof(int32_t)).size() / sizeof(int32_t));
  return table.list<int32_t, int64_t>(place);
}

/// Converters leave ranges on float tensors, and scales of zero on plain integers.
std::optional<Quantization> read_quantization(const Table& table, const TensorDef& tensor) {
  Quantization result{table.list<float>(field::quantization::scales),
                      table.list<int64_t>(field::quantization::zero_points)};
  const bool unscaled = result.scales.empty() || (result.scales.size() == 1 && result.scales.front() == 0);
  if (unscaled || !tensor.type.dtype || !is_integer(*tensor.type.dtype)) return std::nullopt;
  const std::string name = quote_if_needed(tensor.name);
  for (const float scale : result.scales) {
    require(std::isfinite(scale) && scale >= 0, "tensor {} has the scale {}; expected a positive number", name, scale);
  }
  const size_t count = result.scales.size();
  if (result.zero_points.size() <= 1) {
    result.zero_points = Ints(count, result.zero_points.empty() ? 0 : result.zero_points.front());
  }
  require(result.zero_points.size() == count, "tensor {} has {} zero points; expected {}, as it has scales", name,
          result.zero_points.size(), count);
  if (count == 1) return result;
  // Some converters give a bias the axis of its weights.
  result.axis = tensor.shape.size() == 1 ? 0 : table.scalar<int32_t>(field::quantization::axis);
  require(result.axis >= 0 && result.axis < std::ssize(tensor.shape) && tensor.shape[result.axis] == count,
          "tensor {} has {} scales along axis {}, which does not fit its shape {}", name, count, result.axis,
          to_string(tensor.shape));
  return result;
}

}  // namespace

DType TensorDef::dtype() const {
  if (!type.dtype) fail(ErrorCode::unsupported, "tensor {} holds {}", quote_if_needed(name), type.name);
  const auto details = table.table(field::tensor::quantization).scalar<uint8_t>(field::quantization::details_type);
  if (details != 0 && details != kBlockwiseTag) {
    fail(ErrorCode::unsupported, "tensor {} has custom or multi-axis quantisation", quote_if_needed(name));
  }
  return *type.dtype;
}

int Options::choice(std::string_view name, int count) const {
  const int value = get<uint8_t>(name);
  require_supported(value < count, "its {} is {}; expected at most {}", name, value, count - 1);
  return value;
}

Options OperatorDef::options(const OptionsSchema& schema) const {
  const bool second = schema.tag > kSecondUnion;
  const auto tag = table.scalar<uint8_t>(second ? field::op::second_options_type : field::op::options_type);
  if (tag == 0 || tag != schema.tag % kSecondUnion) return {{}, schema};
  return {table.table(second ? field::op::second_options : field::op::options), schema};
}

TensorDef Subgraph::tensor(int64_t position) const {
  const Table table = tensors.at(position, "tensor");
  TensorDef tensor{.name = table.bytes(field::tensor::name),
                   .type = tensor_type(table.scalar<int8_t>(field::tensor::type)),
                   .shape = read_shape(table, field::tensor::shape),
                   .signature = read_shape(table, field::tensor::shape_signature),
                   .table = table};
  if (tensor.signature.size() != tensor.shape.size()) tensor.signature = tensor.shape;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    int64_t& size = tensor.shape[axis];
    tensor.signature[axis] = size < 0 || tensor.signature[axis] < 0 ? -1 : size;
    if (size < 0) size = 1;
  }
  const Table quantization = table.table(field::tensor::quantization);
  if (quantization.scalar<uint8_t>(field::quantization::details_type) == kBlockwiseTag) {
    tensor.blocks = quantization.table(field::quantization::details);
  } else {
    tensor.quantization = read_quantization(quantization, tensor);
  }
  return tensor;
}

bool Subgraph::is_variable(int64_t position) const {
  return position != kAbsent && tensors.at(position, "tensor").scalar<uint8_t>(field::tensor::is_variable) != 0;
}

std::map<int64_t, std::string_view> read_aliases(const Tables& aliases) {
  std::map<int64_t, std::string_view> names;
  for (int64_t i = 0; i < aliases.size(); ++i) {
    const Table alias = aliases.at(i, "alias");
    names.emplace(alias.scalar<uint32_t>(field::alias::tensor), alias.bytes(field::alias::name));
  }
  return names;
}

File::File(SharedBytes bytes)
    : bytes_(word_aligned(std::move(bytes))),
      reader_(bytes_.view, kSpareReading + kMostGrowth * bytes_.view.size()),
      model_(reader_.root()) {
  const auto version = model_.scalar<uint32_t>(field::model::version);
  require_supported(version == kSchemaVersion, "the file has version {} of TFLite's schema; Offramp reads version {}",
                    version, kSchemaVersion);
}

Subgraph File::subgraph(int64_t index) const {
  const Table table = model_.tables(field::model::subgraphs).at(index, "subgraph");
  return {index, table.list<int32_t, int64_t>(field::subgraph::inputs),
          table.list<int32_t, int64_t>(field::subgraph::outputs), table.tables(field::subgraph::tensors),
          table.tables(field::subgraph::operators)};
}

OperatorDef File::op(const Subgraph& subgraph, int64_t position) const {
  const Table table = subgraph.operators.at(position, "op");
  const Table code = model_.tables(field::model::operator_codes).at(table.scalar<uint32_t>(field::op::code), "op code");
  // Codes outgrew the byte that older files have them in.
  const int32_t builtin = std::max<int32_t>(code.scalar<int8_t>(field::operator_code::old_builtin),
                                            code.scalar<int32_t>(field::operator_code::builtin));
  const bool is_custom = builtin == kCustomCode;
  return {is_custom ? std::string(code.bytes(field::operator_code::custom).substr(0, kLongestOpName))
                    : builtin_name(builtin),
          is_custom,
          code.scalar<int32_t>(field::operator_code::version, 1),
          table.list<int32_t, int64_t>(field::op::inputs),
          table.list<int32_t, int64_t>(field::op::outputs),
          table};
}

std::vector<Signature> File::signatures() const {
  const Tables tables = model_.tables(field::model::signatures);
  if (tables.size() > kMostSignatures) {
    fail(ErrorCode::limit, "the model has {} signatures; the most is {}", tables.size(), kMostSignatures);
  }
  std::vector<Signature> result;
  result.reserve(tables.size());
  for (int64_t i = 0; i < tables.size(); ++i) {
    const Table table = tables.at(i, "signature");
    result.push_back({std::string(table.bytes(field::signature::key)),
                      table.scalar<uint32_t>(field::signature::subgraph), table.tables(field::signature::inputs),
                      table.tables(field::signature::outputs)});
  }
  return result;
}

std::string_view File::inside_or_after(const Table& table, int inside, int offset, int size) const {
  const auto start = table.scalar<uint64_t>(offset);
  // An offset of 1 is the placeholder that a writer leaves where it has no bytes.
  if (start <= 1) return table.in_place(inside);
  const auto length = table.scalar<uint64_t>(size);
  require(start <= bytes_.view.size() && length <= bytes_.view.size() - start,
          "the file is damaged or cut short: expected {} bytes at byte {}, within its {} bytes", length, start,
          bytes_.view.size());
  return bytes_.view.substr(start, length);
}

std::string_view File::data_of(const TensorDef& tensor) const {
  if (tensor.table.scalar<uint32_t>(field::tensor::external_buffer) != 0) {
    fail(ErrorCode::unsupported, "tensor {} is kept in another file", quote_if_needed(tensor.name));
  }
  const auto index = tensor.table.scalar<uint32_t>(field::tensor::buffer);
  if (index == 0) return {};
  const Table buffer = model_.tables(field::model::buffers).at(index, "buffer");
  return inside_or_after(buffer, field::buffer::data, field::buffer::offset, field::buffer::size);
}

std::string_view File::custom_options(const OperatorDef& op) const {
  const std::string_view bytes =
      inside_or_after(op.table, field::op::custom_options, field::op::custom_offset, field::op::custom_size);
  reader_.spend(bytes.size());
  return bytes;
}

void File::imply(int64_t count, size_t element_bytes) const {
  const size_t left = kLargestImpliedConstant + kMostGrowth * bytes_.view.size() - implied_bytes_;
  if (static_cast<size_t>(count) > std::min(left, kLargestImpliedConstant) / element_bytes) {
    fail(ErrorCode::limit, "the model's variables, sparse tensors and tables would take more than {} GiB",
         kLargestImpliedConstant >> 30);
  }
  implied_bytes_ += count * element_bytes;
}

}  // namespace offramp::tflite

#include "format/write.h"

#include <cstddef>

#include <flatbuffers/flatbuffers.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/stored_tensor.h"
#include "base/write_file.h"
#include "format/schema.h"

namespace offramp::format {
namespace {

using Offset = flatbuffers::Offset<void>;
/// A table's field: an offset, or a scalar of the type that the schema has. A null offset is left out.
using Field = std::variant<Offset, uint8_t, int32_t, int64_t, double>;

constexpr std::array<char, kAlignment> kPadding{};

/// Tables take their fields in the order of ofr.fbs.
class Writer {
 public:
  explicit Writer(const Contents& contents) {
    builder_.ForceDefaults(true);
    const Offset entries = tables(contents.entries, &Writer::entry_table);
    const Offset variables = tables(contents.variables, [](Writer& self, const auto& variable) {
      return self.tensor_table({variable.first, {}, variable.second}, false);
    });
    const Offset all_weights = tables(weights_, &Writer::weights_table);
    const Offset bundles = tables(contents.bundles, [](Writer& self, const auto& saved) {
      return self.table({self.string(saved.first), self.range_table(saved.second.view)});
    });
    const CompiledInfo& info = contents.info;
    builder_.Finish(table(
        {string(info.release), string(info.target), texts(info.delegates), all_weights, entries, variables, bundles}));
  }

  std::string_view program_bytes() const {
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }
  const std::vector<std::string_view>& data() const { return data_; }
  size_t data_size() const { return data_size_; }

 private:
  Offset table(std::initializer_list<Field> fields) {
    // The builder does not check its own limit.
    if (builder_.GetSize() > FLATBUFFERS_MAX_BUFFER_SIZE / 2) fail(ErrorCode::limit, "the program takes over 1 GiB");
    const flatbuffers::uoffset_t start = builder_.StartTable();
    flatbuffers::voffset_t place = 0;
    for (const Field& field : fields) {
      const flatbuffers::voffset_t slot = flatbuffers::FieldIndexToOffset(place++);
      const auto add = [&]<class T>(T value) {
        if constexpr (std::is_same_v<T, Offset>) {
          builder_.AddOffset(slot, value);
        } else {
          builder_.AddElement<T>(slot, value, 0);
        }
      };
      std::visit(add, field);
    }
    return Offset(builder_.EndTable(start));
  }

  template <class T>
  Offset list(const std::vector<T>& values) {
    return values.empty() ? Offset() : builder_.CreateVector(values).Union();
  }

  template <class Items, class Make>
  Offset tables(const Items& items, Make make) {
    std::vector<Offset> offsets;
    offsets.reserve(items.size());
    for (const auto& item : items) offsets.push_back(std::invoke(make, *this, item));
    return list(offsets);
  }

  Offset string(std::string_view value) {
    return value.empty() ? Offset() : builder_.CreateString(value.data(), value.size()).Union();
  }

  Offset texts(const std::vector<std::string>& values) {
    return tables(values, [](Writer& self, const std::string& value) { return self.table({self.string(value)}); });
  }

  Offset range_table(std::string_view bytes) {
    const auto offset = bytes.empty() ? 0 : round_up(static_cast<int64_t>(data_size_), kAlignment);
    if (!bytes.empty()) {
      data_.insert(data_.end(), {{kPadding.data(), offset - data_size_}, bytes});
      data_size_ = offset + bytes.size();
    }
    return table({offset, static_cast<int64_t>(bytes.size())});
  }

  Offset weights_table(StoredTensor* stored) {
    const size_t bytes = byte_size(stored->dtype(), stored->size());
    const Offset plain =
        stored->has_plain() ? range_table({static_cast<const char*>(stored->elements()), bytes}) : Offset();
    const Offset packings = tables(stored->packings(), [](Writer& self, const auto& named) {
      const Packing& own = named.second;
      return self.table({self.string(named.first), self.range_table(own.weights.view), self.range_table(own.index.view),
                         self.range_table(own.pieces.view), self.range_table(own.rows.view), own.flip});
    });
    return table({string(to_string(stored->dtype())), stored->size(), plain, packings});
  }

  Offset tensor_table(const ProgramTensor& own, bool is_input) {
    if (is_input) return table({string(own.name), string(to_string(own.type))});
    if (!own.constant) return table({string(own.name)});
    StoredTensor* const stored = StoredTensor::of(own.constant);
    const auto [found, added] = places_.try_emplace(stored, static_cast<int32_t>(weights_.size()));
    if (added) weights_.push_back(stored);
    return table({string(own.name), Offset(), found->second, list(own.constant.shape())});
  }

  Offset attribute_table(const Attribute& own) {
    const Offset none;
    const Offset name = string(own.name);
    const auto as_text = [&](std::string_view value) { return table({name, none, none, none, string(value)}); };
    if (const auto* flag = std::get_if<bool*>(&own.field)) return table({name, int64_t{**flag}});
    if (const auto* integer = std::get_if<int64_t*>(&own.field)) return table({name, **integer});
    if (const auto* real = std::get_if<double*>(&own.field)) return table({name, none, **real});
    if (const auto* integers = std::get_if<Ints*>(&own.field)) return table({name, none, none, list(**integers)});
    if (const auto* sizes = std::get_if<Dims*>(&own.field)) return as_text(to_string(**sizes));
    if (const auto* value = std::get_if<std::string*>(&own.field)) return as_text(**value);
    const auto& choice = std::get<Attribute::Choice>(own.field);
    return as_text(choice.names[choice.get()]);
  }

  Offset step_table(const Step& own) {
    Op op = own.op;
    return table({string(op_name(op)), tables(attributes(op), &Writer::attribute_table), list(own.inputs),
                  list(own.outputs), texts(own.sources),
                  tables(own.bodies, [](Writer& self, const auto& body) { return self.program_table(*body); })});
  }

  Offset program_table(const Program& own) {
    std::vector<bool> is_input(own.tensors().size());
    for (const TensorId input : own.inputs()) is_input[input] = true;
    const Offset tensors = tables(iota(is_input.size()), [&](Writer& self, int64_t id) {
      return self.tensor_table(own.tensors()[id], is_input[id]);
    });
    const Offset outputs = tables(own.outputs(), [](Writer& self, const ProgramOutput& result) {
      return self.table({self.string(result.name), result.tensor, self.texts(result.axis_names)});
    });
    return table({tensors, list(own.inputs()), tables(own.steps(), &Writer::step_table), outputs});
  }

  Offset port_table(const Port& own) {
    const std::optional<Quantization>& encoding = own.quantization;
    return table({string(own.name), string(kPortKinds[static_cast<size_t>(own.kind)]), uint8_t{own.optional},
                  string(own.alias),
                  encoding ? table({list(encoding->scales), list(encoding->zero_points), encoding->axis}) : Offset(),
                  uint8_t{own.squeezed}});
  }

  Offset entry_table(const Contents::Entry& own) {
    const Offset state = tables(own.state, [](Writer& self, const Feedback& link) {
      return self.table({self.string(link.output), self.string(link.input), self.string(link.variable)});
    });
    const Offset sizes = tables(own.sizes, [](Writer& self, const InputSize& size) {
      return self.table({self.string(size.input), static_cast<int64_t>(size.axis), size.size.value_or(-1)});
    });
    return table({string(own.name), program_table(own.program), tables(own.inputs, &Writer::port_table),
                  tables(own.outputs, &Writer::port_table), state, tables(own.variants, &Writer::entry_table), sizes});
  }

  flatbuffers::FlatBufferBuilder builder_;
  /// In the order of first use, which is the order that a run reads them in.
  std::vector<StoredTensor*> weights_;
  std::map<const StoredTensor*, int32_t> places_;
  std::vector<std::string_view> data_;
  size_t data_size_ = 0;
};

}  // namespace

void write(const Contents& contents, const std::filesystem::path& path) {
  if (std::ssize(contents.entries) > kMostEntries) {
    fail(ErrorCode::limit, "there are {} entries; the most in one file is {}", contents.entries.size(), kMostEntries);
  }
  const Writer writer(contents);
  Header header{.program_size = static_cast<uint32_t>(writer.program_bytes().size())};
  const std::string_view header_bytes(reinterpret_cast<const char*>(&header), sizeof header);

  std::vector<std::string_view> parts = writer.data();
  parts.emplace(parts.begin(), kPadding.data(), header.data_start() - header.program_end());
  header.file_size = header.data_start() + writer.data_size();
  header.data_checksum = checksum(parts);
  header.program_checksum = checksum({header_bytes.substr(offsetof(Header, file_size)), writer.program_bytes()});
  parts.insert(parts.begin(), {header_bytes, writer.program_bytes()});
  write_file(path, parts);
}

}  // namespace offramp::format

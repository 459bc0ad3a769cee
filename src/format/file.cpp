#include "format/file.h"

#include <algorithm>
#include <cstddef>

#include "base/digest.h"
#include "base/error.h"
#include "base/log.h"
#include "format/read_program.h"

namespace offramp::format {
namespace {

Header read_header(std::string_view bytes) {
  require(bytes.size() >= sizeof(Header), "the file is cut short: it has only {} bytes", bytes.size());
  const auto header = load_unaligned<Header>(bytes.data(), 0);
  require_supported(header.version <= kVersion,
                    "the file has format version {}, from a newer release of Offramp; this one reads up to version {}. "
                    "Update Offramp, or compile the model again",
                    header.version, kVersion);
  constexpr size_t kChecked = offsetof(Header, file_size);
  const std::string_view checked = bytes.substr(kChecked, header.program_end() - kChecked);
  const bool intact = header.version > 0 && checksum({checked}) == header.program_checksum;
  require(header.file_size <= bytes.size() || (!intact && header.program_end() <= bytes.size()),
          "the file is cut short: it has {} of its {} bytes", bytes.size(), header.file_size);
  require(intact && header.data_start() <= header.file_size,
          "the file is damaged: its program does not match its checksum");
  return header;
}

SharedBytes aligned_bytes(SharedBytes bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.view.data()) % kAlignment == 0) return bytes;
  log_message(LogLevel::info, fmt::format("an .ofr is copied, for it does not start at a multiple of {}", kAlignment));
  return copy_bytes(bytes.view);
}

Port read_port(const flat::Table& table) {
  Port own{.name = read_string(table, port::name),
           .kind = static_cast<Port::Kind>(find_name(kPortKinds, table.bytes(port::kind), "kind of port")),
           .optional = table.scalar<uint8_t>(port::optional) != 0,
           .alias = read_string(table, port::alias),
           .squeezed = table.scalar<uint8_t>(port::squeezed) != 0};
  if (const flat::Table encoding = table.table(port::quantization)) {
    own.quantization = {encoding.list<float>(quantization::scales), encoding.list<int64_t>(quantization::zero_points),
                        encoding.scalar<int64_t>(quantization::axis)};
  }
  return own;
}

/// The ports must account for just these tensors, and a flag or a sequence's table must have its type.
void check_ports(const std::vector<Port>& ports, const Values& values) {
  size_t next = 0;
  const auto take = [&](const Port& own) -> const Type& {
    require(next < values.size(), "the program lacks a tensor for {}", own.name);
    return values[next++]->type;
  };
  for (const Port& own : ports) {
    const Type& first = take(own);
    if (own.kind == Port::Kind::sequence) {
      const Type& rows = take(own);
      require(first.rank() == 1 && rows.dtype == DType::int64 && rows.rank() == 2 &&
                  may_equal(rows.shape[1], kSequenceColumns),
              "{} is not laid out as a sequence", own.name);
    }
    require(!own.optional || take(own) == Type{DType::boolean, {}}, "{} has no flag", own.name);
  }
  require(next == values.size(), "the program has tensors that no input or output accounts for");
}

InputSize read_input_size(const flat::Table& table) {
  const auto size = table.scalar<int64_t>(input_size::size);
  return {read_string(table, input_size::input), table.scalar<uint64_t>(input_size::axis),
          size < 0 ? std::nullopt : std::optional(size)};
}

bool is_fixed(const InputSize& size) { return size.size.has_value(); }

/// Whether what is compiled for the sizes `made` takes inputs that need those `needed`, and unties none in vain.
bool takes(const InputSizes& made, const InputSizes& needed) {
  const bool unties = !std::ranges::all_of(needed, is_fixed);
  const auto is_needed = [&](const InputSize& size) {
    return size.size ? std::ranges::count(needed, size) > 0 : unties;
  };
  const auto is_made = [&](const InputSize& size) { return size.size || std::ranges::count(made, size) > 0; };
  return std::ranges::all_of(made, is_needed) && std::ranges::all_of(needed, is_made);
}

}  // namespace

bool is_compiled(std::string_view bytes) { return bytes.starts_with(std::string_view(kMagic.data(), kMagic.size())); }

File::File(SharedBytes bytes)
    : header_(read_header(bytes.view)),
      bytes_(aligned_bytes({bytes.view.substr(0, header_.file_size), std::move(bytes.owner)})),
      root_(flat::Table::root(bytes_.view.substr(sizeof(Header), header_.program_size))),
      weights_(read_each(root_, file::weights, [&](const flat::Table& table) { return read_weights(table); })) {}

SharedBytes File::read_range(const flat::Table& table) const {
  const std::string_view data = bytes_.view.substr(header_.data_start());
  const auto offset = table.scalar<uint64_t>(range::offset);
  const auto size = table.scalar<uint64_t>(range::size);
  require(offset % kAlignment == 0 && offset <= data.size() && size <= data.size() - offset,
          "the file is damaged: {} bytes at {} are not among its data", size, offset);
  return {data.substr(offset, size), bytes_.owner};
}

std::shared_ptr<StoredTensor> File::read_weights(const flat::Table& table) const {
  const auto dtype = static_cast<DType>(find_name(kDTypeNames, table.bytes(weights::dtype), "element type"));
  const int64_t size = element_count(Ints{table.scalar<int64_t>(weights::size)});
  Tensor plain;
  if (table.has(weights::plain)) {
    const SharedBytes bytes = read_range(table.table(weights::plain));
    require(bytes.view.size() == byte_size(dtype, size), "the file is damaged: {} bytes are not {} elements of {}",
            bytes.view.size(), size, to_string(dtype));
    plain = Tensor::view(dtype, {size}, bytes.view.data(), bytes.owner);
  }
  const auto packings = read_each(table, weights::packings, [&](const flat::Table& own) {
    return std::pair(read_string(own, packing::key),
                     Packing{read_range(own.table(packing::weights)), read_range(own.table(packing::index)),
                             read_range(own.table(packing::pieces)), read_range(own.table(packing::rows)),
                             own.scalar<uint8_t>(packing::flip)});
  });
  return std::make_shared<StoredTensor>(dtype, size, plain, StoredTensor::Packings(packings.begin(), packings.end()));
}

Model::Entry File::read_entry(const flat::Table& table) const {
  Model::Entry own{read_string(table, entry::name), read_program(table.table(entry::program), weights_),
                   read_each(table, entry::inputs, read_port), read_each(table, entry::outputs, read_port)};
  own.state = read_each(table, entry::state, [](const flat::Table& link) {
    return Feedback{read_string(link, feedback::output), read_string(link, feedback::input),
                    read_string(link, feedback::variable)};
  });
  Values results;
  for (const GraphOutput& result : own.graph.outputs()) results.push_back(result.value);
  check_ports(own.inputs, own.graph.inputs());
  check_ports(own.outputs, results);
  return own;
}

CompiledInfo File::info() const {
  return {static_cast<int>(header_.version), read_string(root_, file::release), read_string(root_, file::target),
          read_texts(root_, file::delegates)};
}

Model File::model() const {
  const auto variables = read_each(root_, file::variables, [&](const flat::Table& table) {
    return std::pair(read_string(table, tensor::name), read_constant(table, weights_));
  });
  Model own{read_each(root_, file::entries, [&](const flat::Table& table) { return read_entry(table); }),
            {variables.begin(), variables.end()}};
  require(!own.entries.empty(), "the file has no entry");
  return own;
}

std::optional<Model::Entry> File::variant(size_t index, const InputSizes& sizes, size_t choice) const {
  const flat::Tables all = root_.tables(file::entries).at(static_cast<int64_t>(index), "entry").tables(entry::variants);
  std::multimap<int64_t, flat::Table, std::greater<>> by_fixed_sizes;
  for (int64_t i = 0; i < all.size(); ++i) {
    const InputSizes made = read_each(all.at(i, "variant"), entry::sizes, read_input_size);
    if (takes(made, sizes)) by_fixed_sizes.emplace(std::ranges::count_if(made, is_fixed), all.at(i, "variant"));
  }
  if (choice >= by_fixed_sizes.size()) return std::nullopt;
  return read_entry(std::next(by_fixed_sizes.begin(), static_cast<ptrdiff_t>(choice))->second);
}

std::map<std::string, SharedBytes> File::bundles() const {
  const auto all = read_each(root_, file::bundles, [&](const flat::Table& table) {
    return std::pair(read_string(table, bundle::key), read_range(table.table(bundle::bytes)));
  });
  return {all.begin(), all.end()};
}

void File::check_weights() const {
  require(checksum({bytes_.view.substr(header_.program_end())}) == header_.data_checksum,
          "the file is damaged: its weights do not match their checksum");
}

}  // namespace offramp::format

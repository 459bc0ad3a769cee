#include "format/file.h"

#include <cstddef>

#include "base/digest.h"
#include "base/error.h"
#include "base/log.h"
#include "format/fields.h"
#include "format/read_entry.h"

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

}  // namespace

bool is_compiled(std::string_view bytes) { return bytes.starts_with(std::string_view(kMagic.data(), kMagic.size())); }

File::File(SharedBytes bytes)
    : header_(read_header(bytes.view)),
      bytes_(aligned_bytes({bytes.view.substr(0, header_.file_size), std::move(bytes.owner)})),
      weights_(read_weights(reader().root(), data())) {}

flat::Reader File::reader() const {
  // The writer shares no table or list, and none is read more than a few times.
  constexpr size_t kMostReadings = 8;
  return {bytes_.view.substr(sizeof(Header), header_.program_size), kMostReadings * header_.program_size};
}

SharedBytes File::data() const { return {bytes_.view.substr(header_.data_start()), bytes_.owner}; }

CompiledInfo File::info() const {
  flat::Reader program = reader();
  const flat::Table root = program.root();
  return {static_cast<int>(header_.version), read_string(root, file::release), read_string(root, file::target),
          read_texts(root, file::delegates)};
}

Model File::model() const {
  flat::Reader program = reader();
  const flat::Table root = program.root();
  const int64_t count = root.tables(file::entries).size();
  require(count > 0, "the file has no entry");
  if (count > kMostEntries) fail(ErrorCode::limit, "the file has {} entries; the most is {}", count, kMostEntries);
  const auto variables = read_each(root, file::variables, [&](const flat::Table& table) {
    return std::pair(read_string(table, tensor::name), read_constant(table, weights_));
  });
  return {read_each(root, file::entries, [&](const flat::Table& table) { return read_entry(table, weights_); }),
          {variables.begin(), variables.end()}};
}

std::optional<Model::Entry> File::variant(size_t index, const InputSizes& sizes, size_t choice) const {
  return read_variant(reader().root().tables(file::entries).at(static_cast<int64_t>(index), "entry"), weights_, sizes,
                      choice);
}

std::map<std::string, SharedBytes> File::bundles() const { return read_bundles(reader().root(), data()); }

void File::check_weights() const {
  require(checksum({bytes_.view.substr(header_.program_end())}) == header_.data_checksum,
          "the file is damaged: its weights do not match their checksum");
}

}  // namespace offramp::format

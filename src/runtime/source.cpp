#include "runtime/source.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "runtime/translate.h"

namespace offramp {
namespace {

std::string_view as_chars(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string descriptor_name(const FileRange& range) { return fmt::format("file descriptor {}", range.descriptor); }

struct BytesOf {
  SharedBytes operator()(const std::filesystem::path& path) const { return map_file(path); }
  SharedBytes operator()(const FileRange& range) const {
    return map_range(range.descriptor, range.offset, range.size, descriptor_name(range));
  }
  SharedBytes operator()(const BorrowedBytes& model) const { return {as_chars(model.bytes), model.owner}; }
  SharedBytes operator()(std::span<const std::byte> bytes) const { return copy_bytes(as_chars(bytes)); }
};

std::string describe_model(const NamedModel& named) {
  if (const auto* path = std::get_if<std::filesystem::path>(&named.model)) return path->string();
  if (!named.entry.empty()) return "the model for " + quote_if_needed(named.entry);
  const auto* range = std::get_if<FileRange>(&named.model);
  return range ? "the model in " + descriptor_name(*range) : "the model in memory";
}

}  // namespace

Source::Source(const NamedModel& model)
    : name_(model.entry), description_(describe_model(model)), bytes_(std::visit(BytesOf(), model.model)) {
  // The working directory may have changed by the time that a variant reads its external data.
  std::error_code ignored;
  if (const auto* path = std::get_if<std::filesystem::path>(&model.model)) path_ = absolute(*path, ignored);
  if (format::is_compiled(bytes_.view)) opening(description_, [&] { compiled_.emplace(std::exchange(bytes_, {})); });
}

void Source::rename_variables(Model::Entry& entry) const {
  if (name_.empty()) return;
  for (Feedback& link : entry.state) link.variable = name_ + "/" + link.variable;
  for (std::vector<Port>* ports : {&entry.inputs, &entry.outputs}) {
    for (Port& port : *ports) {
      if (port.kind == Port::Kind::variable) port.name = name_ + "/" + port.name;
    }
  }
}

Model Source::read() const {
  if (compiled_) Ration::earn(compiled_->size());
  Model model = compiled_ ? compiled_->model() : translate(bytes_, path_, {});
  if (name_.empty()) return model;
  for (Model::Entry& entry : model.entries) {
    entry.name = model.entries.size() == 1 ? name_ : name_ + "/" + entry.name;
    rename_variables(entry);
  }
  for (auto& [name, value] : std::exchange(model.variables, {})) model.variables[name_ + "/" + name] = value;
  return model;
}

std::optional<Model::Entry> Source::read_variant(size_t index, const std::string& name, const InputSizes& sizes,
                                                 size_t choice) const {
  if (!compiled_ && choice > 0) return std::nullopt;
  std::optional<Model::Entry> entry =
      compiled_ ? compiled_->variant(index, sizes, choice) : std::move(translate(bytes_, path_, sizes).entries[index]);
  if (!entry) return entry;
  entry->name = name;
  rename_variables(*entry);
  return entry;
}

std::vector<Source> sources_of(const std::vector<NamedModel>& models) {
  if (models.empty()) fail(ErrorCode::invalid_input, "no model is given");
  std::vector<Source> sources;
  for (const NamedModel& named : models) {
    if (named.entry.empty()) fail(ErrorCode::invalid_input, "an entry has no name");
    sources.emplace_back(named);
  }
  return sources;
}

std::string describe_sources(const std::vector<Source>& sources) {
  std::vector<std::string> descriptions(sources.size());
  std::ranges::transform(sources, descriptions.begin(), &Source::description);
  return join(descriptions);
}

}  // namespace offramp

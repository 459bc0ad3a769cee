#include "offramp/session.h"

#include <algorithm>
#include <deque>
#include <new>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "import/import.h"
#include "passes/optimise.h"
#include "runtime/variants.h"

namespace offramp {
namespace {

SharedBytes copy_bytes(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<std::string>(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return {*copy, copy};
}

/// Keeps the promise that only Error is thrown.
template <class Action>
auto guarding_memory(const Action& action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::limit, "out of memory");
  }
}

/// A model's bytes.
struct Source {
  SharedBytes bytes;
  /// Empty for a model in memory.
  std::filesystem::path path;
  /// The entry that the caller has made of it, if any.
  std::string name{};
};

Source source_of(const std::filesystem::path& path) { return {map_file(path), path}; }
Source source_of(std::span<const std::byte> bytes) {
  return {guarding_memory([&] { return copy_bytes(bytes); })};
}

Source source_of(const FileRange& range) {
  return {map_range(range.descriptor, range.offset, range.size, fmt::format("descriptor {}", range.descriptor))};
}
Source source_of(const BorrowedBytes& model) {
  return {{{reinterpret_cast<const char*>(model.bytes.data()), model.bytes.size()}, model.owner}};
}

std::vector<Source> sources_of(const std::vector<NamedModel>& models) {
  if (models.empty()) fail(ErrorCode::invalid_input, "no model is given");
  std::vector<Source> sources;
  for (const NamedModel& named : models) {
    if (named.entry.empty()) fail(ErrorCode::invalid_input, "an entry has no name");
    sources.push_back(std::visit([](const auto& model) { return source_of(model); }, named.model));
    sources.back().name = named.entry;
  }
  return sources;
}

/// Names the entries after `source`, and keeps its variables apart from those of other models.
Model read_model(const Source& source, const InputSizes& sizes = {}) {
  Model model = import_model(source.bytes, source.path, passes::fold_on_cpu, sizes);
  if (source.name.empty()) return model;
  for (Model::Entry& entry : model.entries) {
    entry.name = model.entries.size() == 1 ? source.name : source.name + "/" + entry.name;
    for (std::vector<Port>* ports : {&entry.inputs, &entry.outputs}) {
      for (Port& port : *ports) port.name.insert(0, port.kind == Port::Kind::variable ? source.name + "/" : "");
    }
  }
  for (auto& [name, value] : std::exchange(model.variables, {})) model.variables[source.name + "/" + name] = value;
  return model;
}

/// No input has been given yet, so a bad index or size is the model's own.
template <class Action>
void opening(const std::string& what, const Action& action) {
  try {
    guarding_memory(action);
  } catch (const Error& error) {
    const ErrorCode code = error.code() == ErrorCode::invalid_input ? ErrorCode::invalid_model : error.code();
    fail(code, "{}: {}", what, error.what());
  }
}

std::string describe_source(const Source& source) {
  if (!source.path.empty()) return source.path.string();
  return source.name.empty() ? "the model in memory" : "the model for " + quote_if_needed(source.name);
}

}  // namespace

class Session::Impl {
 public:
  struct Function {
    Function(Model::Entry& entry, Machine& machine, Variants::Compile compile)
        : general(entry, machine), variants(general, std::move(compile)) {}

    CompiledEntry general;
    Variants variants;
  };

  Impl(const std::vector<Source>& sources, const SessionOptions& options) : machine(options) {
    std::vector<std::string> names;
    for (const Source& source : sources) {
      opening(names.emplace_back(describe_source(source)), [&] { add_model(source, sources.size() > 1); });
    }
    for (const auto& [output, input] : options.state) feed_back(output, input);
    std::vector<Placements*> placements;
    for (Function& function : functions) {
      const Entry& entry = function.general.interface.entry();
      if (!sources.front().name.empty() && std::ranges::count(entries, entry.name, &Entry::name) > 0) {
        fail(ErrorCode::invalid_input, "two entries are named {}", quote_if_needed(entry.name));
      }
      entries.push_back(entry);
      placements.push_back(&function.general.placements);
    }
    opening(join(names), [&] { Placements::place_fixed(placements, machine); });
    variables = first_variables;
  }

  void add_model(Source source, bool has_company) {
    Model model = read_model(source);
    if (!machine.weights && (has_company || model.entries.size() > 1))
      machine.weights = std::make_unique<SharedWeights>();
    first_variables.merge(model.variables);
    // The working directory may have changed by the time that a variant reads its external data.
    std::error_code ignored;
    source.path = std::filesystem::absolute(source.path, ignored);
    for (size_t index = 0; index < model.entries.size(); ++index) {
      functions.emplace_back(model.entries[index], machine, [this, source, index](const InputSizes& sizes) {
        return std::make_shared<CompiledEntry>(read_model(source, sizes).entries[index], machine);
      });
    }
  }

  void feed_back(const std::string& output, const std::string& input) {
    std::vector<std::string> names;
    bool found = false;
    for (Function& function : functions) {
      Interface& interface = function.general.interface;
      found |= interface.feed_back(output, input);
      for (const TensorInfo& info : interface.entry().outputs) names.push_back(quote_if_needed(info.name));
    }
    if (found) return;
    fail(ErrorCode::invalid_input, "state names the output {}, which is unknown; the model has {}",
         quote_if_needed(output), join(names));
  }

  size_t find(std::string_view name) const {
    const size_t index = name.empty() ? 0 : std::ranges::find(entries, name, &Entry::name) - entries.begin();
    if (index < entries.size()) return index;
    std::vector<std::string> names;
    names.reserve(entries.size());
    for (const Entry& entry : entries) names.push_back(quote_if_needed(entry.name));
    fail(ErrorCode::invalid_input, "the model has no entry {}; it has {}", quote_if_needed(name), join(names));
  }

  /// Calls `action` with what is compiled for these inputs, and with their tensors.
  template <class Action>
  auto with_inputs(const std::vector<NamedTensor>& inputs, const RunOptions& options, const Action& action) {
    Function& function = functions[find(options.entry)];
    const Interface& interface = function.general.interface;
    const auto lock = interface.has_variables() ? std::unique_lock(variables_mutex) : std::unique_lock<std::mutex>();
    return guarding_memory([&] {
      const std::vector<Tensor> tensors = interface.bind(inputs, variables);
      return function.variants.run(tensors, [&](CompiledEntry& entry) { return action(entry, tensors); });
    });
  }

  Machine machine;
  std::deque<Function> functions;
  /// How the caller sees each of them.
  std::vector<Entry> entries;
  Variables first_variables;
  Variables variables;
  std::mutex variables_mutex;
};

std::string_view version() { return OFFRAMP_VERSION; }

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : impl_(std::make_unique<Impl>(std::vector{source_of(model)}, options)) {}

Session::Session(std::span<const std::byte> model, const SessionOptions& options)
    : impl_(std::make_unique<Impl>(std::vector{source_of(model)}, options)) {}

Session::Session(const FileRange& model, const SessionOptions& options)
    : impl_(std::make_unique<Impl>(std::vector{source_of(model)}, options)) {}

Session::Session(const BorrowedBytes& model, const SessionOptions& options)
    : impl_(std::make_unique<Impl>(std::vector{source_of(model)}, options)) {}

Session::Session(const std::vector<NamedModel>& models, const SessionOptions& options)
    : impl_(std::make_unique<Impl>(sources_of(models), options)) {}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const std::vector<Entry>& Session::entries() const { return impl_->entries; }
const std::vector<TensorInfo>& Session::inputs() const { return entries().front().inputs; }
const std::vector<TensorInfo>& Session::outputs() const { return entries().front().outputs; }
int Session::threads() const { return impl_->machine.pool.size(); }
std::string_view Session::instruction_set() const { return impl_->machine.kernels.name; }

std::vector<NamedTensor> Session::run(const std::vector<NamedTensor>& inputs, const RunOptions& options) const {
  return impl_->with_inputs(inputs, options, [&](CompiledEntry& entry, const std::vector<Tensor>& tensors) {
    return entry.interface.collect(entry.placements.run(tensors), impl_->variables);
  });
}

void Session::reset() {
  const std::lock_guard lock(impl_->variables_mutex);
  impl_->variables = impl_->first_variables;
}

Explanation Session::explain(std::string_view entry) const {
  const Impl::Function& function = impl_->functions[impl_->find(entry)];
  const Variants::Variant variant = function.variants.latest();
  return (variant ? *variant : function.general).placements.explain();
}

Explanation Session::profile(const std::vector<NamedTensor>& inputs, const RunOptions& options) const {
  return impl_->with_inputs(inputs, options, [](CompiledEntry& entry, const std::vector<Tensor>& tensors) {
    return entry.placements.profile(tensors);
  });
}

std::string Session::graph_text() const {
  std::string text;
  for (const Impl::Function& function : impl_->functions) {
    const CompiledEntry& entry = function.general;
    if (entries().size() > 1) text += fmt::format("# entry {}\n", quote_if_needed(entry.interface.entry().name));
    text += to_text(entry.program, {.most_elements = 16});
  }
  return text;
}

}  // namespace offramp

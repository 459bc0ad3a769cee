#include "offramp/session.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/log.h"
#include "base/shortage.h"
#include "base/text.h"
#include "runtime/checks/diff.h"
#include "runtime/checks/scans.h"
#include "runtime/output_buffers.h"
#include "runtime/source.h"
#include "runtime/variants.h"

namespace offramp {

class Session::Impl {
 public:
  struct Function {
    Function(Model::Entry entry, Machine& machine, Variants::Compile compile)
        : general(std::move(entry), machine), variants(general, std::move(compile)) {}

    CompiledEntry general;
    Variants variants;
  };

  template <class Models>
  static std::unique_ptr<Impl> open(const Models& models, const SessionOptions& options) {
    return supervise(options, [&](const Supervisor& supervisor) {
      return std::make_unique<Impl>(sources_of(models), options, supervisor);
    });
  }

  Impl(std::vector<Source> given, const SessionOptions& options, Supervisor supervisor)
      : supervisor(std::move(supervisor)), sources(std::move(given)), machine(options) {
    if (machine.delegates) machine.delegates->fall_back_for_absent();
    for (const Source& source : sources) opening(source.description(), [&] { add_model(source); });
    work_ahead = Ration::granted();
    std::vector<Interface*> interfaces;
    std::vector<Placements*> placements;
    for (Function& function : functions) {
      interfaces.push_back(&function.general.interface);
      placements.push_back(&function.general.placements);
    }
    add_feedback(interfaces, options.state);
    for (const Interface* interface : interfaces) {
      const Entry& entry = interface->entry();
      if (sources.front().is_named() && std::ranges::count(entries, entry.name, &Entry::name) > 0) {
        fail(ErrorCode::invalid_input, "two entries are named {}", quote_if_needed(entry.name));
      }
      entries.push_back(entry);
    }
    opening(describe_sources(sources), [&] { Placements::place_fixed(placements, machine); });
    variables = first_variables;
  }

  void add_model(const Source& source) {
    Model model = source.read();
    if (source.compiled()) add_regions(*source.compiled(), source.description());
    if (!machine.weights && (sources.size() > 1 || model.entries.size() > 1))
      machine.weights = std::make_unique<SharedWeights>();
    first_variables.merge(model.variables);
    for (size_t index = 0; index < model.entries.size(); ++index) {
      auto compile = [this, &source, index, name = model.entries[index].name](const InputSizes& sizes, size_t choice) {
        std::optional<Model::Entry> entry = source.read_variant(index, name, sizes, choice);
        return entry ? std::make_shared<CompiledEntry>(std::move(*entry), machine) : nullptr;
      };
      functions.emplace_back(std::move(model.entries[index]), machine, std::move(compile));
    }
  }

  /// A file never loads a driver by itself.
  void add_regions(const format::File& file, const std::string& description) const {
    if (machine.delegates) return machine.delegates->add_saved(file.bundles());
    if (const std::vector<std::string> delegates = file.info().delegates; !delegates.empty()) {
      log_message(LogLevel::warning,
                  fmt::format("{} is compiled for {}, but no delegate is given, so it runs on the CPU", description,
                              join(delegates)));
    }
  }

  size_t find(std::string_view name) const {
    const size_t index = name.empty() ? 0 : std::ranges::find(entries, name, &Entry::name) - entries.begin();
    if (index < entries.size()) return index;
    std::vector<std::string> names;
    names.reserve(entries.size());
    for (const Entry& entry : entries) names.push_back(quote_if_needed(entry.name));
    fail(ErrorCode::invalid_input, "the model has no entry {}; it has {}", quote_if_needed(name), join(names));
  }

  RunControl control_for(const std::vector<NamedTensor>& inputs, const RunOptions& options,
                         const OutputBuffers& buffers) const {
    const auto is_zero = [](const NamedTensor& input) {
      return input.tensor && checks::is_all_zeros(input.tensor.dtype(), input.tensor.data(), input.tensor.size());
    };
    const bool is_on_zeros = machine.policy.verifies && !inputs.empty() && std::ranges::all_of(inputs, is_zero);
    return {.destinations = buffers.destinations(), .warm_up = options.warm_up || is_on_zeros};
  }

  bool shed(Shedding shedding) {
    bool freed = false;
    for (Function& function : functions) freed |= function.variants.shed(shedding);
    return freed;
  }

  /// For a run that is short of memory, it sheds more than was `done` for it before. Says whether to try again.
  bool make_room(std::optional<Shedding>& done, const std::vector<NamedTensor>& inputs, const RunOptions& options) {
    if (done == Shedding::all) return false;
    const bool can_repeat =
        functions[find(options.entry)].general.placements.can_repeat() && !lie_over_inputs(options.outputs, inputs);
    if (!done && can_repeat && shed(done.emplace(Shedding::spare))) return true;
    return shed(done.emplace(Shedding::all)) && can_repeat;
  }

  /// Calls `action` with what is compiled for these inputs, with their tensors, and with the outputs' buffers.
  template <class Action>
  auto with_inputs(const std::vector<NamedTensor>& inputs, const RunOptions& options, const Action& action) {
    const auto bind_and_act = [&] {
      const Ration ration(work_ahead);
      Function& function = functions[find(options.entry)];
      const Interface& interface = function.general.interface;
      std::unique_lock<std::timed_mutex> lock;
      if (interface.has_variables()) lock = lock_unless_stopped(variables_mutex);
      const std::vector<Tensor> tensors = interface.bind(inputs, variables);
      const OutputBuffers buffers(interface, options.outputs, inputs);
      return function.variants.run(tensors, [&](CompiledEntry& entry) { return action(entry, tensors, buffers); });
    };
    const auto act_making_room = [&] {
      for (std::optional<Shedding> done;;) {
        const uint64_t earlier = shortages;
        try {
          return bind_and_act();
        } catch (const Error& error) {
          if (error.code() != ErrorCode::limit || shortages == earlier || !make_room(done, inputs, options)) throw;
        }
      }
    };
    return supervisor.call(act_making_room, options);
  }

  const Supervisor supervisor;
  const std::vector<Source> sources;
  Machine machine;
  std::deque<Function> functions;
  /// How the caller sees each of them.
  std::vector<Entry> entries;
  /// The ration that the files have earned. A run that places or plans has as much.
  double work_ahead = 0;
  Variables first_variables;
  Variables variables;
  std::timed_mutex variables_mutex;
};

std::string_view version() { return OFFRAMP_VERSION; }

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : impl_(Impl::open(model, options)) {}

Session::Session(std::span<const std::byte> model, const SessionOptions& options) : impl_(Impl::open(model, options)) {}

Session::Session(const FileRange& model, const SessionOptions& options) : impl_(Impl::open(model, options)) {}

Session::Session(const BorrowedBytes& model, const SessionOptions& options) : impl_(Impl::open(model, options)) {}

Session::Session(const std::vector<NamedModel>& models, const SessionOptions& options)
    : impl_(Impl::open(models, options)) {}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const std::vector<Entry>& Session::entries() const { return impl_->entries; }
const std::vector<TensorInfo>& Session::inputs() const { return entries().front().inputs; }
const std::vector<TensorInfo>& Session::outputs() const { return entries().front().outputs; }
int Session::threads() const { return impl_->machine.pool.size(); }
std::string_view Session::instruction_set() const { return impl_->machine.kernels.name; }

std::vector<NamedTensor> Session::run(const std::vector<NamedTensor>& inputs, const RunOptions& options) const {
  const auto run = [&](CompiledEntry& entry, const std::vector<Tensor>& tensors, const OutputBuffers& buffers) {
    std::vector<Tensor> outputs = entry.placements.run(tensors, impl_->control_for(inputs, options, buffers));
    return entry.interface.collect(buffers.deliver(std::move(outputs)), impl_->variables);
  };
  return impl_->with_inputs(inputs, options, run);
}

void Session::reset() {
  impl_->supervisor.call([&] {
    Variables first = impl_->first_variables;
    const auto lock = lock_unless_stopped(impl_->variables_mutex);
    impl_->variables.swap(first);
  });
}

Explanation Session::explain(std::string_view entry) const {
  return impl_->supervisor.call([&] {
    const Impl::Function& function = impl_->functions[impl_->find(entry)];
    const Variants::Variant variant = function.variants.latest();
    return (variant ? *variant : function.general).placements.explain();
  });
}

Explanation Session::profile(const std::vector<NamedTensor>& inputs, const RunOptions& options) const {
  const auto profile = [&](CompiledEntry& entry, const std::vector<Tensor>& tensors, const OutputBuffers& buffers) {
    return entry.placements.profile(tensors, impl_->control_for(inputs, options, buffers));
  };
  return impl_->with_inputs(inputs, options, profile);
}

Diff diff(const Session& session, const std::vector<NamedTensor>& inputs, const RunOptions& options) {
  const auto compare = [&](CompiledEntry& entry, const std::vector<Tensor>& tensors, const OutputBuffers&) {
    return checks::diff(entry.interface.entry().name, entry.program, tensors, session.impl_->machine);
  };
  return session.impl_->with_inputs(inputs, options, compare);
}

std::vector<CompiledInfo> Session::compiled_info() const {
  return throwing_only_errors([&] {
    std::vector<CompiledInfo> infos;
    for (const Source& source : impl_->sources) {
      if (source.compiled()) infos.push_back(source.compiled()->info());
    }
    return infos;
  });
}

void Session::check_weights() const {
  impl_->supervisor.call([&] {
    if (compiled_info().empty()) {
      fail(ErrorCode::invalid_input, "only an .ofr file has a checksum, and {} is none",
           describe_sources(impl_->sources));
    }
    for (const Source& source : impl_->sources) {
      if (source.compiled()) opening(source.description(), [&] { source.compiled()->check_weights(); });
    }
  });
}

std::string Session::graph_text() const {
  return impl_->supervisor.call([&] {
    std::string text;
    for (const Impl::Function& function : impl_->functions) {
      const CompiledEntry& entry = function.general;
      if (entries().size() > 1) text += fmt::format("# entry {}\n", quote_if_needed(entry.interface.entry().name));
      text += to_text(entry.program, {.most_elements = 16});
    }
    return text;
  });
}

}  // namespace offramp

#include "offramp/compile.h"

#include <algorithm>
#include <deque>

#include "base/log.h"
#include "base/text.h"
#include "format/write.h"
#include "kernels/targets.h"
#include "offload/specialise.h"
#include "runtime/compile/likely_variants.h"
#include "runtime/compile/shapes.h"
#include "runtime/compile/weight_store.h"
#include "runtime/interface.h"
#include "runtime/placements.h"

namespace offramp {
namespace {

class FileCompiler {
 public:
  explicit FileCompiler(const CompileOptions& options)
      : options_(options),
        machine_(options.session),
        target_(kernels::packing_table(options.target.empty() ? machine_.kernels.name : options.target)),
        shapes_(options),
        contents_{{.release = OFFRAMP_VERSION, .target = std::string(target_.name)}} {
    if (!machine_.delegates) return;
    for (const offload::Delegate& delegate : machine_.delegates->all()) {
      if (!delegate.device) fail(ErrorCode::device, "cannot compile for {}: {}", delegate.name, delegate.problem);
    }
  }

  format::Contents compile(const std::vector<Source>& sources) {
    for (const Source& source : sources) add_model(source);
    shapes_.check_all_used();
    add_state();
    opening(describe_sources(sources), [&] {
      for (const Program& program : place()) weights_.pack(program, target_, machine_.pool);
      weights_.settle();
    });
    return std::move(contents_);
  }

 private:
  format::Contents::Entry stored(Model::Entry entry) {
    return {std::move(entry.name), weights_.store(std::move(entry.graph)), std::move(entry.inputs),
            std::move(entry.outputs), std::move(entry.state)};
  }

  void add_model(const Source& source) {
    Model model = opening(source.description(), [&] { return source.read(); });
    if (source.compiled() && !machine_.delegates && !source.compiled()->info().delegates.empty()) {
      log_message(LogLevel::warning,
                  fmt::format("the regions of {} are not kept; give its delegates again, which were {}",
                              source.description(), join(source.compiled()->info().delegates)));
    }
    for (const auto& [name, value] : model.variables) contents_.variables[name] = weights_.store(value);
    for (size_t index = 0; index < model.entries.size(); ++index) {
      Model::Entry& entry = model.entries[index];
      if (source.is_named() && std::ranges::count(contents_.entries, entry.name, &format::Contents::Entry::name) > 0) {
        fail(ErrorCode::invalid_input, "two entries are named {}", quote_if_needed(entry.name));
      }
      const InputSizes sizes = shapes_.sizes_for(entry);
      if (!sizes.empty()) entry = entry_for_sizes(source, index, entry.name, sizes);
      opening(source.description(), [&] {
        contents_.entries.push_back(stored(std::move(entry)));
        add_variants(source, index, sizes, contents_.entries.back());
      });
    }
  }

  /// The file has no source to make one from when a run needs it.
  void add_variants(const Source& source, size_t index, const InputSizes& fixed, format::Contents::Entry& general) {
    const auto is_fed_back = [&](const Port& port) {
      return options_.session.state.contains(port.name) || options_.session.state.contains(port.alias);
    };
    if (std::ranges::any_of(general.outputs, is_fed_back) || interface_of(general).has_variables()) return;
    for (const InputSizes& sizes : likely_variants(general.program)) {
      InputSizes all = fixed;
      all.insert(all.end(), sizes.begin(), sizes.end());
      try {
        general.variants.push_back(stored(entry_for_sizes(source, index, general.name, all)));
        general.variants.back().sizes = sizes;
      } catch (const Error& error) {
        // A model need not be valid for such sizes.
        if (error.code() == ErrorCode::limit || error.code() == ErrorCode::io) throw;
      }
    }
  }

  static Interface interface_of(const format::Contents::Entry& entry) {
    return {entry.name, entry.program, entry.inputs, entry.outputs, entry.state};
  }

  void add_state() {
    std::deque<Interface> interfaces;
    std::vector<Interface*> all;
    all.reserve(contents_.entries.size());
    for (const format::Contents::Entry& entry : contents_.entries) {
      all.push_back(&interfaces.emplace_back(interface_of(entry)));
    }
    add_feedback(all, options_.session.state);
    for (size_t i = 0; i < all.size(); ++i) contents_.entries[i].state = all[i]->state();
  }

  /// Saves the regions, and returns what the CPU is to run. It places as a Session does, so that one finds them.
  std::vector<Program> place() {
    std::vector<Program> programs;
    std::vector<offload::Request> requests;
    for (const format::Contents::Entry& entry : contents_.entries) {
      const std::optional<std::vector<Ints>> shapes = fixed_shapes(entry.program);
      if (machine_.delegates && shapes) {
        requests.push_back({entry.name, offload::specialise(entry.program, *shapes)});
        continue;
      }
      programs.push_back(entry.program);
      if (!machine_.delegates) continue;
      machine_.delegates->fall_back(
          fmt::format("the entry {} has dynamic shapes, so no region of it is compiled; fix its shapes",
                      quote_if_needed(entry.name)));
    }
    if (requests.empty()) return programs;
    offload::Regions regions;
    for (offload::Placement& placement : offload::Placer(*machine_.delegates).place(requests)) {
      regions.insert(regions.end(), placement.regions.begin(), placement.regions.end());
      programs.push_back(std::move(placement.program));
    }
    contents_.bundles = offload::save_bundles(*machine_.delegates, regions);
    if (!contents_.bundles.empty()) contents_.info.delegates = options_.session.delegates;
    return programs;
  }

  const CompileOptions& options_;
  Machine machine_;
  const kernels::Table& target_;
  GivenShapes shapes_;
  WeightStore weights_;
  format::Contents contents_;
};

void compile_sources(const std::vector<Source>& sources, const std::filesystem::path& output,
                     const CompileOptions& options) {
  std::error_code ignored;
  for (const Source& source : sources) {
    if (!source.compiled() && equivalent(source.path(), output, ignored)) {
      fail(ErrorCode::invalid_input, "the output {} is the model itself", output.string());
    }
    // Its damage would otherwise get a new checksum.
    if (source.compiled()) opening(source.description(), [&] { source.compiled()->check_weights(); });
  }
  // It may be a model, or a model's external data.
  if (weakly_canonical(output, ignored).extension() != ".ofr" && is_regular_file(output, ignored) &&
      file_size(output, ignored) > 0 && !format::is_compiled(map_file(output).view)) {
    fail(ErrorCode::invalid_input, "the output {} exists and is not an .ofr file; remove it, or choose another name",
         output.string());
  }
  format::write(FileCompiler(options).compile(sources), output);
}

template <class Models>
void compile_models(const Models& models, const std::filesystem::path& output, const CompileOptions& options) {
  supervise(options.session, [&](const Supervisor&) { compile_sources(sources_of(models), output, options); });
}

}  // namespace

void compile(const std::filesystem::path& model, const std::filesystem::path& output, const CompileOptions& options) {
  compile_models(model, output, options);
}

void compile(std::span<const std::byte> model, const std::filesystem::path& output, const CompileOptions& options) {
  compile_models(BorrowedBytes{model}, output, options);
}

void compile(const std::vector<NamedModel>& models, const std::filesystem::path& output,
             const CompileOptions& options) {
  compile_models(models, output, options);
}

}  // namespace offramp

#include "offramp/compile.h"

#include <fmt/core.h>

#include <algorithm>

#include "arguments.h"
#include "commands.h"
#include "fail.h"
#include "json.h"
#include "model.h"
#include "print.h"
#include "printable.h"
#include "shapes.h"

namespace offramp::cli {
namespace {

/// Each "[ENTRY=]MODEL". A lone one may go without a name; otherwise its file's name serves.
std::vector<NamedModel> named_models(const std::vector<std::string>& arguments) {
  std::vector<NamedModel> models;
  for (const std::string& argument : arguments) {
    std::error_code ignored;
    const size_t equals = argument.find('=');
    const bool is_named = equals != std::string::npos && !std::filesystem::exists(argument, ignored);
    const std::filesystem::path path = is_named ? argument.substr(equals + 1) : argument;
    const std::string entry = is_named ? argument.substr(0, equals) : "";
    models.push_back({entry.empty() && arguments.size() > 1 ? path.stem().string() : entry, path});
  }
  return models;
}

/// Calls `action` with the path of a lone model that has no name, so that its own entries keep theirs.
auto with_models(const std::vector<NamedModel>& models, const auto& action) {
  return models.front().entry.empty() ? action(std::get<std::filesystem::path>(models.front().model)) : action(models);
}

bool has_input(const Entry& entry, std::string_view name) {
  return std::any_of(entry.inputs.begin(), entry.inputs.end(),
                     [&](const TensorInfo& input) { return is_called(input, name); });
}

/// The entry that "[ENTRY:]NAME" is for, or null for all. A name may hold a colon too, and a whole name goes first.
const Entry* entry_in(const std::string& name, const std::vector<Entry>& entries) {
  const Entry* found = nullptr;
  for (const Entry& entry : entries) {
    if (has_input(entry, name)) return nullptr;
    if (!name.starts_with(entry.name + ":")) continue;
    if (!found || has_input(entry, name.substr(entry.name.size() + 1))) found = &entry;
  }
  return found;
}

void add_shape(InputShapes& shapes, const std::string& name, const std::string& argument) {
  if (!shapes.emplace(name, shape_in(argument).value_or(Shape())).second) {
    bad_input("--shape is given twice for input \"{}\"", name);
  }
}

void add_shapes(const std::vector<std::string>& arguments, const ListEntries& list, CompileOptions& chosen) {
  const bool are_plain = std::all_of(arguments.begin(), arguments.end(), [](const std::string& argument) {
    return argument.find('=') != std::string::npos && argument.find(':') == std::string::npos;
  });
  const std::vector<Entry> entries = are_plain ? std::vector<Entry>() : list();
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.rfind('=');
    const std::string name = argument.substr(0, equals);
    if (equals == std::string::npos) {
      unnamed.push_back(argument);
    } else if (const Entry* entry = entry_in(name, entries)) {
      add_shape(chosen.entry_shapes[entry->name], name.substr(entry->name.size() + 1), argument);
    } else {
      add_shape(chosen.shapes, name, argument);
    }
  }
  for (const std::string& argument : unnamed) {
    const std::vector<TensorInfo>& inputs = entries.front().inputs;
    const auto free = std::find_if(inputs.begin(), inputs.end(), [&](const TensorInfo& input) {
      return !chosen.shapes.contains(input.name) && !chosen.shapes.contains(input.alias);
    });
    if (free == inputs.end()) bad_input("--shape {} is one too many: every input has its shape", argument);
    add_shape(chosen.shapes, free->name, argument);
  }
}

}  // namespace

void compile_models(const Options& options) {
  const std::vector<NamedModel> models = named_models(options.models);
  const auto entries = [&] {
    return with_models(models, [&](const auto& model) { return entries_of(model, options); });
  };
  CompileOptions chosen{.session = session_options(options, entries), .target = options.target};
  add_shapes(options.shapes, entries, chosen);
  with_models(models, [&](const auto& model) { compile(model, options.output_file, chosen); });

  const uintmax_t bytes = std::filesystem::file_size(options.output_file);
  if (options.json) return print_json({{"file", options.output_file}, {"bytes", bytes}});
  const bool is_large = bytes >= 1'000'000;
  print(fmt::format("wrote {}, {:.1f} {}\n", printable(options.output_file), bytes / (is_large ? 1e6 : 1e3),
                    is_large ? "MB" : "kB"));
}

}  // namespace offramp::cli

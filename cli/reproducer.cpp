#include "reproducer.h"

#include <algorithm>
#include <cctype>

#include "fail.h"
#include "files.h"
#include "npy_folder.h"
#include "text.h"

namespace offramp::cli {
namespace {

constexpr std::string_view kReproducerModel = "model.onnx";

std::vector<std::string> command_for(const SavedReproducer& saved, const Options& options) {
  std::vector<std::string> words{"offramp", "diff", saved.model};
  for (const std::string& delegate : options.delegates) words.insert(words.end(), {"-d", delegate});
  // They go by their order, for a name in a model may hold what no command line can.
  for (const std::string& input : saved.inputs) words.insert(words.end(), {"-i", input});
  if (options.tolerance > 0) words.insert(words.end(), {"--tolerance", fmt::format("{}", options.tolerance)});
  if (options.isolate) words.emplace_back("--isolate");
  if (options.driver_timeout > 0)
    words.insert(words.end(), {"--driver-timeout", fmt::format("{}", options.driver_timeout)});
  return words;
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) || std::string_view("+,-./:=_").find(byte) != std::string_view::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain)) return word;
  std::string quoted = "'";
  for (const char byte : word) quoted += byte == '\'' ? std::string("'\\''") : std::string(1, byte);
  return quoted + "'";
}

}  // namespace

void check_reproducer_folder(const std::filesystem::path& folder, const Options& options) {
  std::error_code is_absent;
  if (std::filesystem::equivalent(folder / kReproducerModel, options.model, is_absent)) {
    bad_input("-o {} would replace the model, {}; choose another folder", folder.string(), options.model);
  }
}

SavedReproducer save_reproducer(const Reproducer& reproducer, std::filesystem::path folder, const Options& options) {
  // In the command, such a path would be taken for a flag.
  if (folder.native().starts_with('-')) folder = "." / folder;
  SavedReproducer saved{.model = folder / kReproducerModel,
                        .inputs = save_npy_files(reproducer.inputs, folder / "inputs"),
                        .expected = save_npy_files(reproducer.expected, folder / "cpu"),
                        .found = save_npy_files(reproducer.found, folder / "device")};
  write_file(saved.model, {reinterpret_cast<const char*>(reproducer.model.data()), reproducer.model.size()});
  saved.command = command_for(saved, options);
  return saved;
}

std::string shell_line(const std::vector<std::string>& words) { return joined(words, " ", shell_word); }

}  // namespace offramp::cli

#include "sources.h"

#include <algorithm>

#include "fail.h"
#include "files.h"
#include "npz.h"
#include "parse.h"
#include "printable.h"
#include "text.h"

namespace offramp::cli {
namespace {

constexpr size_t kLargestFileMebibytes = 4096;

/// np.savez calls those that it is given without a name arr_0, arr_1 and so on.
bool is_unnamed(const ZipMember& array) {
  return array.name.starts_with("arr_") && parse_number<size_t>(array.name.substr(4));
}

/// The arrays of a .npz file that are meant for inputs. It may hold others, such as the outputs to expect.
std::vector<Source> arrays_for(const Source& archive, const std::vector<TensorInfo>& inputs) {
  const std::vector<ZipMember> arrays = npz_arrays(*archive.file);
  const bool has_one_place = archive.input || inputs.size() == 1;
  std::vector<Source> sources;
  const auto add = [&](const ZipMember& array, std::optional<size_t> input) {
    const std::string text = fmt::format("{}, array \"{}\"", archive.value, printable(array.name));
    sources.push_back({{text, input, text}, archive.file, array});
  };
  std::vector<std::string> names;
  for (const ZipMember& array : arrays) {
    names.push_back(fmt::format("\"{}\"", printable(array.name)));
    const size_t named =
        std::ranges::find_if(inputs, [&](const TensorInfo& input) { return is_called(input, array.name); }) -
        inputs.begin();
    if (named < inputs.size() && archive.input.value_or(named) == named) {
      add(array, named);
    } else if ((has_one_place && arrays.size() == 1) || (!archive.input && is_unnamed(array))) {
      add(array, archive.input);
    }
  }
  if (!sources.empty()) return sources;
  constexpr size_t kNamesShown = 8;
  bad_input("it holds {}; expected an array that is named for {}", abridged(names, kNamesShown),
            inputs_text(archive.input ? std::vector{inputs[*archive.input]} : inputs));
}

}  // namespace

std::vector<Source> read_sources(const std::vector<std::string>& arguments, const std::vector<TensorInfo>& inputs) {
  std::vector<Source> sources;
  for (const std::string& text : arguments) {
    const Argument argument = parse_argument("-i", text, inputs);
    const Source whole{argument, std::make_shared<std::string>(read_file(argument.value, kLargestFileMebibytes))};
    const std::vector<Source> parts =
        is_zip(*whole.file) ? concerning(whole.value, [&] { return arrays_for(whole, inputs); }) : std::vector{whole};
    sources.insert(sources.end(), parts.begin(), parts.end());
  }
  return sources;
}

}  // namespace offramp::cli

#include "inputs.h"

#include <algorithm>
#include <map>
#include <random>

#include "elements.h"
#include "fail.h"
#include "files.h"
#include "model.h"
#include "npy.h"
#include "picture_input.h"
#include "text.h"

namespace offramp::cli {
namespace {

constexpr size_t kLargestFileMebibytes = 4096;
constexpr int64_t kDefaultLength = 128;

using Infos = std::vector<TensorInfo>;
/// The sizes that dynamic dimensions have been given, by name.
using Sizes = std::map<std::string, int64_t>;

std::string listed(const Infos& inputs) {
  std::string text;
  for (const TensorInfo& input : inputs) {
    text += fmt::format("{}\"{}\" {}", text.empty() ? "" : ", ", input.name, type_text(input));
  }
  return inputs.empty() ? "no inputs" : text;
}

struct Named {
  size_t index;
  size_t value_at;
};

/// The input whose name or alias, and '=', start `argument`. Names and paths may both hold '=', so the longest match
/// wins.
std::optional<Named> named_in(std::string_view argument, const Infos& inputs) {
  std::optional<Named> best;
  for (size_t index = 0; index < inputs.size(); ++index) {
    for (const std::string& name : {inputs[index].name, inputs[index].alias}) {
      if (name.empty() || !argument.starts_with(name + "=") || (best && name.size() < best->value_at)) continue;
      best = {index, name.size() + 1};
    }
  }
  return best;
}

/// For each input, the VALUE of its "[NAME=]VALUE". Arguments without a name go to the remaining inputs, in order.
std::vector<std::optional<std::string>> assign(std::string_view flag, const std::vector<std::string>& arguments,
                                               const Infos& inputs) {
  std::vector<std::optional<std::string>> values(inputs.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    std::error_code ignored;
    if (const std::optional<Named> named = named_in(argument, inputs)) {
      if (values[named->index]) bad_input("{} is given twice for input \"{}\"", flag, inputs[named->index].name);
      values[named->index] = argument.substr(named->value_at);
    } else if (argument.find('=') == std::string::npos || std::filesystem::exists(argument, ignored)) {
      unnamed.push_back(argument);
    } else {
      bad_input("{} {} names no input of the model, which takes {}", flag, argument, listed(inputs));
    }
  }
  for (const std::string& argument : unnamed) {
    const auto free = std::find(values.begin(), values.end(), std::nullopt);
    if (free == values.end()) bad_input("{} {} is one too many: the model takes {}", flag, argument, listed(inputs));
    *free = argument;
  }
  return values;
}

bool fits(const Shape& shape, const TensorInfo& input) {
  return std::equal(shape.begin(), shape.end(), input.shape.begin(), input.shape.end(),
                    [](int64_t size, const Dimension& dimension) {
                      return std::holds_alternative<std::string>(dimension) || std::get<int64_t>(dimension) == size;
                    });
}

/// A dimension keeps the first size that it is given.
void learn(Sizes& sizes, const TensorInfo& input, const Shape& shape) {
  for (size_t axis = 0; axis < std::min(shape.size(), input.shape.size()); ++axis) {
    if (const auto* name = std::get_if<std::string>(&input.shape[axis])) sizes.emplace(*name, shape[axis]);
  }
}

TensorInfo resolved(TensorInfo input, const Sizes& sizes) {
  for (Dimension& dimension : input.shape) {
    const auto* name = std::get_if<std::string>(&dimension);
    if (name && sizes.contains(*name)) dimension = sizes.at(*name);
  }
  return input;
}

/// The model's inputs, as `--shape` and then `-i` have narrowed them.
struct Given {
  Infos infos;
  std::vector<NamedTensor> tensors;  ///< One for each input; some may be empty.
  Sizes sizes;
};

void apply_shapes(const Infos& declared, const Options& options, Given& given) {
  const auto arguments = assign("--shape", options.shapes, declared);
  for (size_t index = 0; index < declared.size(); ++index) {
    if (!arguments[index]) continue;
    const std::optional<Shape> shape = shape_in(*arguments[index]);
    if (!shape || !fits(*shape, declared[index])) {
      bad_input("--shape {} does not fit input {}", *arguments[index], listed({declared[index]}));
    }
    learn(given.sizes, declared[index], *shape);
    given.infos[index].shape.assign(shape->begin(), shape->end());
  }
}

/// What a file that cannot be an input is, as far as its start tells.
std::string other_file_text(std::string_view file) {
  struct Kind {
    size_t offset;
    std::string_view mark;
    std::string_view name;
  };
  using namespace std::string_view_literals;
  constexpr Kind kKinds[] = {
      {0, "version https://git-lfs.", "a Git LFS pointer (`git lfs pull` fetches the file that it stands for)"},
      {0, "PK\3\4", "a zip archive, as a .npz file is (unpack it)"},
      {8, "WEBPVP8", "a WebP picture"},
      {4, "ftypheic", "a HEIC picture"},
      {4, "ftypavif", "an AVIF picture"},
      {0, "II*\0"sv, "a TIFF picture"},
      {0, "MM\0*"sv, "a TIFF picture"},
  };
  for (const Kind& kind : kKinds) {
    if (file.substr(std::min(kind.offset, file.size())).starts_with(kind.mark)) return fmt::format("is {}", kind.name);
  }
  return fmt::format("starts with \"{}\"", printable(file.substr(0, 24)));
}

Tensor decode_array(std::string_view file, const TensorInfo& input) {
  if (file.empty()) bad_input("the file is empty; expected a .npy file or a picture");
  if (!is_npy(file)) {
    bad_input("the file {}; expected a .npy file, or a JPEG, PNG, BMP or GIF picture", other_file_text(file));
  }
  Tensor tensor = decode_npy(file);
  if (tensor.dtype() != input.dtype || !fits(tensor.shape(), input)) {
    bad_input("the file holds {}; expected {} for input \"{}\"", type_text(tensor), type_text(input), input.name);
  }
  return tensor;
}

Given read_given(const Infos& declared, const Options& options) {
  Given given{.infos = declared};
  apply_shapes(declared, options, given);
  const auto paths = assign("-i", options.inputs, declared);
  bool any_picture = false;
  for (size_t index = 0; index < declared.size(); ++index) {
    given.tensors.push_back({declared[index].name, {}});
    if (!paths[index]) continue;
    const std::string file = read_file(*paths[index], kLargestFileMebibytes);
    const TensorInfo& input = given.infos[index];
    const bool is_picture = Picture::recognises(file);
    given.tensors.back().tensor = concerning(*paths[index], [&] {
      return is_picture ? picture_tensor(Picture(file), resolved(input, given.sizes), options.normalisation)
                        : decode_array(file, input);
    });
    learn(given.sizes, declared[index], given.tensors.back().tensor.shape());
    any_picture |= is_picture;
  }
  if (options.normalisation.given() && !any_picture) bad_input("--mean and --std are for pictures, and none is given");
  return given;
}

Shape default_shape(const TensorInfo& input) {
  if (const auto layout = picture_layout(input); layout && layout->batched) return layout->shape();
  Shape shape;
  for (const Dimension& dimension : input.shape) {
    const auto* size = std::get_if<int64_t>(&dimension);
    shape.push_back(size ? *size : shape.empty() ? 1 : kDefaultLength);
  }
  return shape;
}

Tensor make_up(DType dtype, const Shape& shape, int integer) {
  Tensor tensor(dtype, shape);
  std::minstd_rand random;
  std::uniform_real_distribution<float> unit;
  const bool floats = is_float(dtype);
  for (int64_t index = 0; index < tensor.size(); ++index) set_element(tensor, index, floats ? unit(random) : integer);
  return tensor;
}

std::vector<NamedTensor> completed(Given given, int integer) {
  for (size_t index = 0; index < given.tensors.size(); ++index) {
    if (given.tensors[index].tensor) continue;
    const TensorInfo& input = given.infos[index];
    learn(given.sizes, input, default_shape(resolved(input, given.sizes)));
    given.tensors[index].tensor = make_up(input.dtype, default_shape(resolved(input, given.sizes)), integer);
  }
  return given.tensors;
}

}  // namespace

std::optional<Shape> shape_in(std::string_view argument) {
  std::optional<Shape> shape = parse_numbers<int64_t>(argument.substr(argument.rfind('=') + 1), 'x');
  return shape && *std::min_element(shape->begin(), shape->end()) >= 0 ? shape : std::nullopt;
}

std::vector<NamedTensor> read_inputs(const Session& session, const Options& options) {
  const Given given = read_given(chosen_entry(session, options).inputs, options);
  Infos missing;
  for (size_t index = 0; index < given.tensors.size(); ++index) {
    if (!given.tensors[index].tensor) missing.push_back(given.infos[index]);
  }
  if (!missing.empty()) bad_input("a file is missing for {}; give it with -i [NAME=]FILE", listed(missing));
  return given.tensors;
}

std::vector<NamedTensor> try_inputs(const Session& session, const Options& options, const Attempt& attempt) {
  const Given given = read_given(chosen_entry(session, options).inputs, options);
  std::optional<Error> first_error;
  std::vector<NamedTensor> inputs;
  // One suits a mask, a length and a divisor, and any index but into a table of a single row.
  for (const int integer : {1, 0}) {
    inputs = completed(given, integer);
    try {
      attempt(inputs);
      return inputs;
    } catch (const Error& error) {
      if (options.inputs.size() == inputs.size() || error.code() == ErrorCode::device) throw;
      if (!first_error) first_error = error;
    }
  }
  fail(first_error->code(),
       "{}\nThat was with made-up inputs: {}. Choose their shapes with --shape, or give them with -i.",
       first_error->what(), inputs_text(inputs));
}

std::vector<std::string> made_up_names(const Session& session, const Options& options) {
  const Infos& declared = chosen_entry(session, options).inputs;
  const auto paths = assign("-i", options.inputs, declared);
  std::vector<std::string> names;
  for (size_t index = 0; index < declared.size(); ++index) {
    if (!paths[index]) names.push_back(declared[index].name);
  }
  return names;
}

}  // namespace offramp::cli

#include "inputs.h"

#include <optional>

#include "allowance.h"
#include "arguments.h"
#include "array_input.h"
#include "fail.h"
#include "made_up.h"
#include "model.h"
#include "picture_input.h"
#include "shapes.h"
#include "sources.h"
#include "text.h"

namespace offramp::cli {
namespace {

using Infos = std::vector<TensorInfo>;

/// The model's inputs, as `--shape` and then `-i` have narrowed them.
struct Given {
  Infos infos;
  Allowance allowance;
  std::vector<NamedTensor> tensors{};  ///< One for each input; some may be empty.
  Sizes sizes{};
};

void apply_shapes(const Infos& declared, const Options& options, Given& given) {
  std::vector<Argument> arguments;
  arguments.reserve(options.shapes.size());
  for (const std::string& text : options.shapes) arguments.push_back(parse_argument("--shape", text, declared));
  const std::vector<const Argument*> assigned = assign("--shape", arguments, declared);
  for (size_t index = 0; index < declared.size(); ++index) {
    if (!assigned[index]) continue;
    const std::optional<Shape> shape = shape_in(assigned[index]->value);
    if (!shape || !fits(*shape, declared[index])) {
      bad_input("--shape {} does not fit input {}", assigned[index]->value, inputs_text(Infos{declared[index]}));
    }
    learn(given.sizes, declared[index], *shape);
    given.infos[index].shape.assign(shape->begin(), shape->end());
  }
}

Given read_given(const Infos& declared, const Options& options) {
  Given given{declared, Allowance(options)};
  apply_shapes(declared, options, given);
  const std::vector<Source> sources = read_sources(options.inputs, declared);
  const std::vector<const Source*> assigned = assign("-i", sources, declared);
  bool any_picture = false;
  for (size_t index = 0; index < declared.size(); ++index) {
    given.tensors.push_back({declared[index].name, {}});
    if (!assigned[index]) continue;
    const Source& source = *assigned[index];
    const TensorInfo& input = given.infos[index];
    const bool is_picture = Picture::recognises(*source.file);
    given.tensors.back().tensor = concerning(source.value, [&] {
      if (!is_picture) return array_tensor(source, input, given.allowance);
      return picture_tensor(Picture(*source.file), resolved(input, given.sizes), options.normalisation,
                            given.allowance);
    });
    learn(given.sizes, declared[index], given.tensors.back().tensor.shape());
    any_picture |= is_picture;
  }
  if (options.normalisation.given() && !any_picture) bad_input("--mean and --std are for pictures, and none is given");
  return given;
}

Inputs completed(Given given, int integer) {
  Inputs inputs{given.tensors};
  for (size_t index = 0; index < inputs.tensors.size(); ++index) {
    Tensor& tensor = inputs.tensors[index].tensor;
    if (tensor) continue;
    const TensorInfo& input = given.infos[index];
    learn(given.sizes, input, default_shape(resolved(input, given.sizes)));
    concerning(fmt::format("cannot make up input \"{}\"", input.name), [&] {
      tensor = given.allowance.tensor(input.dtype, default_shape(resolved(input, given.sizes)));
      make_up(tensor, integer);
    });
    inputs.made_up.push_back(input.name);
  }
  return inputs;
}

}  // namespace

std::vector<NamedTensor> read_inputs(const Session& session, const Options& options) {
  const Given given = read_given(chosen_entry(session, options).inputs, options);
  Infos missing;
  for (size_t index = 0; index < given.tensors.size(); ++index) {
    if (!given.tensors[index].tensor) missing.push_back(given.infos[index]);
  }
  if (!missing.empty()) bad_input("a file is missing for {}; give it with -i [NAME=]FILE", inputs_text(missing));
  return given.tensors;
}

Inputs try_inputs(const Session& session, const Options& options, const std::function<void(const Inputs&)>& attempt) {
  const Given given = read_given(chosen_entry(session, options).inputs, options);
  std::optional<Error> first_error;
  std::string types;
  // One suits a mask, a length and a divisor, and any index but into a table of a single row.
  for (const int integer : {1, 0}) {
    Inputs inputs = completed(given, integer);
    try {
      attempt(inputs);
      return inputs;
    } catch (const Error& error) {
      if (inputs.made_up.empty() || error.code() == ErrorCode::device) throw;
      if (!first_error) first_error = error;
      types = inputs_text(inputs.tensors);
      if (error.code() == ErrorCode::limit) break;
    }
  }
  fail(first_error->code(),
       "{}\nThat was with made-up inputs: {}. Choose their shapes with --shape, or give them with -i.",
       first_error->what(), types);
}

}  // namespace offramp::cli

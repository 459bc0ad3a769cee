#include "capi/arguments.h"

#include <algorithm>
#include <utility>

#include "base/dtype.h"
#include "base/sizes.h"
#include "base/text.h"
#include "capi/results.h"
#include "capi/sized.h"

namespace offramp::capi {
namespace {

static_assert(static_cast<int>(DType::boolean) == OFFRAMP_DTYPE_BOOL &&
              static_cast<int>(DType::complex64) == OFFRAMP_DTYPE_COMPLEX64 &&
              kDTypeNames.size() == OFFRAMP_DTYPE_COMPLEX64 + 1);

const char* text_or_empty(const char* text) { return text ? text : ""; }

Ints read_shape(const int64_t* shape, size_t rank) {
  const std::span sizes = read_array(shape, rank, "shape");
  return {sizes.begin(), sizes.end()};
}

decltype(NamedModel::model) read_source(const offramp_model& model) {
  const auto bytes = [&] {
    return std::span(static_cast<const std::byte*>(not_null(model.bytes, "bytes")), model.size);
  };
  if (model.offset != 0 && model.source != OFFRAMP_SOURCE_FILE_RANGE) {
    fail(ErrorCode::invalid_input, "a model has an offset, which only OFFRAMP_SOURCE_FILE_RANGE takes");
  }
  switch (model.source) {
    case OFFRAMP_SOURCE_PATH: return std::filesystem::path(not_null(model.path, "a model's path"));
    case OFFRAMP_SOURCE_BYTES: return bytes();
    case OFFRAMP_SOURCE_BORROWED_BYTES: return BorrowedBytes{bytes()};
    case OFFRAMP_SOURCE_FILE_RANGE: return FileRange{model.descriptor, model.offset, model.size};
    default: fail(ErrorCode::invalid_input, "a model's source is {}; expected an OFFRAMP_SOURCE_ value", model.source);
  }
}

Tensor read_tensor(const offramp_input& input) {
  if (input.sequence) fail(ErrorCode::invalid_input, "a sequence holds another; expected tensors");
  if (!is_dtype(input.dtype))
    fail(ErrorCode::invalid_input, "dtype is {}; expected an OFFRAMP_DTYPE_ value", input.dtype);
  const auto dtype = static_cast<DType>(input.dtype);
  Ints shape = read_shape(input.shape, input.rank);
  if (const size_t bytes = byte_size(dtype, element_count(shape)); bytes != input.byte_size) {
    fail(ErrorCode::invalid_input, "byte_size is {}; {}{} takes {}", input.byte_size, to_string(dtype),
         to_string(shape), bytes);
  }
  return Tensor::view(dtype, std::move(shape), input.byte_size > 0 ? not_null(input.data, "data") : nullptr);
}

NamedTensor read_input(const offramp_input& input) {
  NamedTensor named{not_null(input.name, "an input's name")};
  try {
    if (!input.sequence) {
      named.tensor = read_tensor(input);
      return named;
    }
    named.sequence = std::vector<Tensor>();
    for (const offramp_input& item : read_structs(input.items, input.item_count, "items")) {
      named.sequence->push_back(read_tensor(item));
    }
    return named;
  } catch (const Error& error) {
    fail(error.code(), "the input {}: {}", quote_if_needed(named.name), error.what());
  }
}

/// 0 is the default, which C++ spells as no value. 1 and 2 are `first` and `second`.
template <class T>
std::optional<T> read_choice(int32_t choice, T first, T second, std::string_view what) {
  if (choice < 0 || choice > 2) fail(ErrorCode::invalid_input, "{} is {}; expected 0, 1 or 2", what, choice);
  return choice == 0 ? std::nullopt : std::optional(choice == 1 ? first : second);
}

}  // namespace

bool is_dtype(int32_t dtype) { return dtype >= 0 && dtype < std::ssize(kDTypeNames); }

std::vector<std::string> read_delegates(const offramp_strings& delegates) {
  std::vector<std::string> specs;
  for (const char* spec : read_array(delegates.items, delegates.count, "delegates")) {
    specs.emplace_back(not_null(spec, "a delegate"));
  }
  return specs;
}

std::vector<NamedModel> read_models(const offramp_model* models, size_t count) {
  if (count == 0) fail(ErrorCode::invalid_input, "no model is given");
  std::vector<NamedModel> named;
  for (const offramp_model& model : read_structs(models, count, "models")) {
    named.push_back({text_or_empty(model.entry), read_source(model)});
    if (count > 1 && named.back().entry.empty())
      fail(ErrorCode::invalid_input, "one of several models has no entry name");
  }
  return named;
}

SessionOptions read_session_options(const offramp_session_options* given) {
  const offramp_session_options options = read_struct(given, "the session's options");
  if (!std::in_range<int>(options.threads))
    fail(ErrorCode::invalid_input, "threads is {}, out of range", options.threads);
  SessionOptions result{
      .threads = static_cast<int>(options.threads),
      .delegates = read_delegates(options.delegates),
      .fallback = options.no_fallback == 0,
      .cache_dir = text_or_empty(options.cache_dir),
      .placement = read_choice(options.placement, PlacementRule::greedy, PlacementRule::measured, "placement"),
      .verify = read_choice(options.verify, true, false, "verify"),
      .tolerance = options.tolerance,
      .verify_every = options.verify_every,
      .isolate = options.isolate != 0,
      .driver_timeout = options.driver_timeout,
      .memory_limit = static_cast<size_t>(std::min<uint64_t>(options.memory_limit, SIZE_MAX))};
  for (const offramp_state& state : read_structs(options.state, options.state_count, "state")) {
    if (!result.state.emplace(not_null(state.output, "a state's output"), not_null(state.input, "a state's input"))
             .second) {
      fail(ErrorCode::invalid_input, "state names the output {} twice", quote_if_needed(state.output));
    }
  }
  if (options.interrupted) {
    result.interrupted = [ask = options.interrupted, context = options.interrupted_context] {
      return ask(context) != 0;
    };
  }
  if (options.tracer) {
    result.tracer = [tracer = options.tracer, context = options.tracer_context](const DeviceEvent& event) {
      Storage storage;
      tracer(context, storage.keep(show_event(event, storage)));
    };
  }
  return result;
}

std::vector<NamedTensor> read_inputs(const offramp_input* inputs, size_t count) {
  std::vector<NamedTensor> named;
  for (const offramp_input& input : read_structs(inputs, count, "inputs")) named.push_back(read_input(input));
  return named;
}

RunOptions read_run_options(const offramp_run_options* given) {
  const offramp_run_options options = read_struct(given, "the run's options");
  RunOptions result{.entry = text_or_empty(options.entry),
                    .cancel = options.cancel ? &options.cancel->cancelled : nullptr,
                    .warm_up = options.warm_up != 0,
                    .timeout = options.timeout};
  for (const offramp_output_buffer& buffer : read_structs(options.outputs, options.output_count, "outputs")) {
    result.outputs.push_back({not_null(buffer.name, "a buffer's name"),
                              read_array(static_cast<std::byte*>(buffer.data), buffer.byte_size, "a buffer's data")});
  }
  return result;
}

CompileOptions read_compile_options(const offramp_compile_options* given) {
  const offramp_compile_options options = read_struct(given, "the compiler's options");
  CompileOptions result{.session = read_session_options(options.session), .target = text_or_empty(options.target)};
  for (const offramp_input_shape& shape : read_structs(options.shapes, options.shape_count, "shapes")) {
    InputShapes& shapes = shape.entry ? result.entry_shapes[shape.entry] : result.shapes;
    if (!shapes.emplace(not_null(shape.input, "a shape's input"), read_shape(shape.shape, shape.rank)).second) {
      fail(ErrorCode::invalid_input, "the input {} is given two shapes", quote_if_needed(shape.input));
    }
  }
  return result;
}

}  // namespace offramp::capi

// All the fuzzers, in one program: offramp_fuzz --target=NAME [libFuzzer's flags] CORPUS...
// tests/python/fuzz.py makes their seeds and runs them.

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "fuzz/fuzzers.h"
#include "fuzz/mutators.h"

namespace offramp::fuzz {
namespace {

struct Target {
  std::string_view name;
  void (*test)(std::string_view);
  void (*mutate)(std::string&, Choices&) = nullptr;
};

void mutate_model(std::string& file, Choices& choices) {
  (file.find("TFL3") == 4 ? mutate_flatbuffer : mutate_protobuf)(file, choices);
}

constexpr std::array kTargets{Target{"onnx", fuzz_model, mutate_protobuf},
                              Target{"tflite", fuzz_model, mutate_flatbuffer},
                              Target{"ofr", fuzz_compiled, mutate_flatbuffer},
                              Target{"text", fuzz_text, mutate_text},
                              Target{"graph", fuzz_graph},
                              Target{"arrays", fuzz_arrays, mutate_text},
                              Target{"cache", fuzz_cache, mutate_flatbuffer},
                              Target{"options", fuzz_options, mutate_text},
                              Target{"delegated", fuzz_delegated, mutate_model}};

const Target* target = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (const std::string_view argument : std::span(*arguments, *count)) {
    const std::string_view value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("--cache-seeds=")) write_cache_seeds(value), std::exit(0);
    const auto* found = std::ranges::find(kTargets, value, &Target::name);
    if (argument.starts_with("--target=") && found != kTargets.end()) target = found;
  }
  if (target) return 0;
  for (const Target& known : kTargets) fmt::print(stderr, "{} --target={}\n", **arguments, known.name);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    target->test({reinterpret_cast<const char*>(data), size});
  } catch (const Error& error) {
    if (std::getenv("OFFRAMP_FUZZ_ERRORS")) fmt::print(stderr, "{}: {}\n", to_string(error.code()), error.what());
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  Choices choices(seed);
  if (!target->mutate || choices.one_in(4)) return LLVMFuzzerMutate(data, size, most);
  std::string input(reinterpret_cast<const char*>(data), size);
  target->mutate(input, choices);
  return input.copy(reinterpret_cast<char*>(data), most);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace offramp::fuzz

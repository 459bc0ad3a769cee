#include "fuzz/fuzzers.h"
#include "graph/text.h"
#include "npy.h"
#include "npz.h"
#include "runtime/supervisor.h"
#include "support/reseal.h"

namespace offramp::fuzz {
namespace {

size_t seed_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

}  // namespace

void fuzz_model(std::string_view file) {
  run_entries(Session(BorrowedBytes{std::as_bytes(std::span(file))}, confined_options()), seed_of(file));
}

void fuzz_compiled(std::string_view file) {
  const std::string sealed = test::resealed(std::string(file));
  run_entries(Session(std::as_bytes(std::span(sealed)), confined_options()), seed_of(file));
}

void fuzz_text(std::string_view text) {
  run_graph(Supervisor(confined_options()).call([&] { return parse_graph(text); }), seed_of(text));
}

void fuzz_arrays(std::string_view file) {
  Supervisor(confined_options()).call([&] {
    const auto arrays =
        cli::is_npy(file) ? std::vector<NamedTensor>{{"", cli::decode_npy(file)}} : cli::decode_npz(file);
    for (const NamedTensor& array : arrays) cli::encode_npy(array.tensor);
  });
}

}  // namespace offramp::fuzz

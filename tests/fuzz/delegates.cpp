// The fuzzers that need a device. They use the test drivers, since a vendor's own faults are not ours to find.

#include <unistd.h>

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/write_file.h"
#include "fuzz/choices.h"
#include "fuzz/fuzzers.h"
#include "offload/cache.h"
#include "offload/spec.h"
#include "offramp/devices.h"
#include "support/onnx_writer.h"

namespace offramp::fuzz {
namespace {

namespace fs = std::filesystem;

/// Small, since the test drivers are slow. It has two regions on a device that lacks softmax.
Session open_sample(const SessionOptions& options) {
  static const std::string file = test::write_onnx({
      .inputs = {{"x", DType::float32, {1, 1, 2, 2}}},
      .initializers = {{"w", Tensor::from<float>({2, 1, 1, 1}, {0.5, -2})}},
      .nodes =
          {{"Conv", {"x", "w"}, {"c"}}, {"Relu", {"c"}, {"r"}}, {"Softmax", {"r"}, {"s"}}, {"Add", {"s", "s"}, {"y"}}},
      .outputs = {"y"},
  });
  return Session(std::as_bytes(std::span(file)), options);
}

void use_sample(const SessionOptions& options) {
  const Session session = open_sample(options);
  session.run({{"x", Tensor::from<float>({1, 1, 2, 2}, {1, -1, 0.25, 2})}});
  session.explain();
}

std::string driver_path(const std::string& name) { return OFFRAMP_TEST_DRIVERS "/" + name + ".so"; }

std::vector<std::string> test_delegates() {
  std::vector<std::string> specs{driver_path("faulty") + ":keeps=nothing,half=1,channels_first=1,without=softmax"};
  for (const std::string name : {"nnapi", "nnrt", "hiai"}) specs.push_back(name + ":library=" + driver_path(name));
  return specs;
}

/// What each of several Sessions has left in a cache of its own.
class TrueEntries {
 public:
  struct Entry {
    SessionOptions options;
    std::string key;
    std::string bytes;
  };

  TrueEntries() {
    for (const std::string& spec : test_delegates()) add({.delegates = {spec}, .verify = true});
    add({.delegates = {driver_path("faulty") + ":keeps=nothing,wrong=relu"}, .verify = true});
    add({.delegates = {driver_path("faulty") + ":keeps=nothing"}, .placement = PlacementRule::measured});
  }
  ~TrueEntries() { fs::remove_all(root_); }

  std::vector<Entry> entries;

 private:
  void add(SessionOptions options) {
    options.threads = 1;
    options.cache_dir = root_ / std::to_string(folders_++);
    use_sample(options);
    std::set<fs::path> files(fs::directory_iterator(options.cache_dir), {});
    for (const fs::path& file : files) {
      if (file.extension() != ".offramp") continue;
      entries.push_back({options, file.stem(), std::string(offload::Cache(options.cache_dir).read(file.stem())->view)});
    }
  }

  const fs::path root_ = fs::temp_directory_path() / ("offramp-fuzz-" + std::to_string(getpid()));
  int folders_ = 0;
};

const std::vector<TrueEntries::Entry>& true_entries() {
  static const TrueEntries made;
  return made.entries;
}

}  // namespace

void write_cache_seeds(const fs::path& folder) {
  for (size_t i = 0; i < true_entries().size(); ++i) {
    const std::string header{static_cast<char>(i), 0, 0, 0, 0, 0, 0, 0};
    write_file(folder / std::to_string(i), {header, true_entries()[i].bytes});
  }
}

void fuzz_cache(std::string_view entry) {
  constexpr size_t kHeader = 8;
  Choices choices(entry);
  const TrueEntries::Entry& chosen = true_entries()[choices.below(true_entries().size())];
  const offload::Cache cache(chosen.options.cache_dir);
  for (const TrueEntries::Entry& other : true_entries()) {
    if (other.options.cache_dir == cache.folder()) cache.write(other.key, other.bytes);
  }
  entry.remove_prefix(std::min(entry.size(), kHeader));
  if (choices.one_in(16)) {
    write_file(cache.folder() / (chosen.key + ".offramp"), {entry});
  } else {
    cache.write(chosen.key, entry);
  }
  SessionOptions options = chosen.options;
  options.memory_limit = confined_options().memory_limit;
  use_sample(options);
}

void fuzz_options(std::string_view text) {
  const offload::Spec spec = offload::parse_spec(text);
  // Any other name, or these keys, would load a library of the fuzzer's choosing.
  const auto is_named = [&](const offramp_delegate* delegate) { return spec.name == delegate->name; };
  if (std::ranges::none_of(offload::built_in_delegates(), is_named)) return;
  if (spec.options.contains("library") || spec.options.contains("op_package")) return;
  SessionOptions options = confined_options();
  options.delegates = {fmt::format("{}{}library={}", text, spec.options.empty() && !text.ends_with(':') ? ":" : ",",
                                   driver_path(spec.name))};
  devices(options.delegates);
  use_sample(options);
}

void fuzz_delegated(std::string_view file) {
  const size_t seed = std::hash<std::string_view>()(file);
  SessionOptions options = confined_options();
  options.delegates = {test_delegates()[seed % test_delegates().size()]};
  options.verify = seed % 5 == 0;
  run_entries(Session(BorrowedBytes{std::as_bytes(std::span(file))}, options), seed);
}

}  // namespace offramp::fuzz

#include <charconv>
#include <chrono>

#include "base/digest.h"
#include "fuzz/choices.h"
#include "fuzz/fuzzers.h"
#include "passes/optimise.h"
#include "runtime/executor.h"
#include "runtime/supervisor.h"

namespace offramp::fuzz {
namespace {

constexpr size_t kMemory = size_t{48} << 20;
constexpr double kRunSeconds = 0.1;

/// Sizes of one name are equal. The generator names a size after the value that it needs: "n7".
class Sizes {
 public:
  explicit Sizes(Choices& choices) : choices_(choices) {}

  int64_t of(const std::string& name) {
    if (int size = 0; name.starts_with('n') && std::from_chars(&name[1], &name[name.size()], size).ec == std::errc()) {
      return size;
    }
    return known_.try_emplace(name, choices_.of({1, 2, 3, 4, 2, 3, 8, 0, 17})).first->second;
  }

 private:
  Choices& choices_;
  std::map<std::string, int64_t> known_;
};

Tensor input_tensor(DType dtype, const Ints& shape, Choices& choices) {
  const Budget::Scope charged(std::make_shared<Budget>(kMemory / 8));
  return choices.tensor(dtype, shape);
}

NamedTensor input_for(const TensorInfo& info, Sizes& sizes, Choices& choices) {
  if (info.optional && choices.one_in(3)) return {info.name};
  if (info.sequence) {
    std::vector<Tensor> items(choices.below(4));
    for (Tensor& item : items) item = choices.tensor(info.dtype, Ints(choices.below(3), choices.of({2, 1, 0})));
    return {info.name, {}, items};
  }
  Ints shape;
  for (const Dimension& size : info.shape) {
    const auto* name = std::get_if<std::string>(&size);
    shape.push_back(!name ? std::get<int64_t>(size) : choices.one_in(16) ? 5 : sizes.of(*name));
  }
  return {info.name, input_tensor(info.dtype, shape, choices)};
}

void read_all(const Tensor& tensor) {
  if (tensor) Digest().add_bytes(tensor.data(), tensor.byte_size());
}

}  // namespace

SessionOptions confined_options() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  return {.threads = 1, .memory_limit = kMemory, .interrupted = [deadline] {
            return std::chrono::steady_clock::now() > deadline;
          }};
}

void run_entries(const Session& session, size_t seed) {
  constexpr size_t kMostEntries = 4;
  Choices choices(seed);
  for (const Entry& entry : std::span(session.entries()).first(std::min(session.entries().size(), kMostEntries))) {
    Sizes sizes(choices);
    std::vector<NamedTensor> inputs;
    inputs.reserve(entry.inputs.size());
    for (const TensorInfo& info : entry.inputs) inputs.push_back(input_for(info, sizes, choices));
    for (const NamedTensor& output : session.run(inputs, {.entry = entry.name, .timeout = kRunSeconds})) {
      read_all(output.tensor);
      for (const Tensor& item : output.sequence.value_or(std::vector<Tensor>())) read_all(item);
    }
    if (choices.one_in(8)) session.explain(entry.name);
  }
  if (choices.one_in(8)) session.graph_text();
}

void run_graph(Graph graph, size_t seed) {
  static cpu::ThreadPool three(3);
  Choices choices(seed);
  Sizes sizes(choices);
  std::vector<Tensor> inputs;
  for (const Value* input : graph.inputs()) {
    Ints shape;
    for (const Dim& size : input->shape()) shape.push_back(size.is_static() ? size.value() : sizes.of(to_string(size)));
    inputs.push_back(input_tensor(input->dtype(), shape, choices));
  }
  const std::vector<kernels::Table>& tables = kernels::supported_tables();
  const Supervisor supervisor(confined_options());
  std::optional<Executor> executor;
  supervisor.call([&] {
    if (!choices.one_in(4)) passes::optimise(graph);
    executor.emplace(freeze(graph), tables[choices.below(tables.size())],
                     choices.one_in(8) ? three : cpu::ThreadPool::alone());
  });
  for (const Tensor& output : supervisor.call([&] { return executor->run(inputs); }, {.timeout = kRunSeconds})) {
    read_all(output);
  }
}

}  // namespace offramp::fuzz

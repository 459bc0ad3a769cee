// A complete delegate, for the make-believe accelerator in machine.h. docs/writing-a-delegate.md is its manual.
//
//   offramp explain model.onnx -d build/toy.so:memory_mb=16

#include <offramp/delegate/device.h>

#include <chrono>

#include "machine.h"

namespace toy {
namespace {

using namespace offramp::delegate;

/// Gives each tensor its place in a program's memory.
class Builder {
 public:
  explicit Builder(int64_t memory_mb) : memory_mb_(memory_mb) {}

  Place place(const Tensor& tensor) {
    if (const auto found = places_.find(tensor.id); found != places_.end()) return found->second;
    const Place place{static_cast<int64_t>(program.memory.size()), tensor.size()};
    require((place.start + place.size) * sizeof(float) <= static_cast<size_t>(memory_mb_) << 20,
            "it needs more than memory_mb=" + std::to_string(memory_mb_));
    program.memory.resize(place.start + place.size);
    // A constant's elements last only for this call.
    if (tensor.data) std::memcpy(&program.memory[place.start], tensor.data, tensor.bytes());
    if (tensor.id >= 0) places_[tensor.id] = place;
    return place;
  }

  void alias(const Tensor& tensor, const Tensor& original) { places_[tensor.id] = place(original); }

  void add(Opcode opcode, const Tensor& result, const Tensor& a, const Tensor& b = {}, int64_t width = 0) {
    program.instructions.push_back({opcode, place(result), place(a), b ? place(b) : Place{}, width, node_index});
  }

  Program program;
  int64_t node_index = 0;

 private:
  int64_t memory_mb_;
  std::map<int64_t, Place> places_;
};

// The emitters. Each is right for all that it is given, or throws a reason that the user can read.

void emit_relu(Builder& graph, const Node& node) { graph.add(Opcode::relu, node.output(), node.input()); }

void emit_reshape(Builder& graph, const Node& node) { graph.alias(node.output(), node.input()); }

/// Whether broadcasting `part` to `whole` only repeats it from end to end.
bool repeats_to(const Tensor& part, const Tensor& whole) {
  const auto first = std::ranges::find_if(part.shape, [](int64_t size) { return size != 1; });
  return std::equal(first, part.shape.end(), whole.shape.end() - (part.shape.end() - first));
}

template <Opcode opcode>
void emit_commutative(Builder& graph, const Node& node) {
  const size_t larger = node.input(0).size() >= node.input(1).size() ? 0 : 1;
  const Tensor& a = node.input(larger);
  const Tensor& b = node.input(1 - larger);
  require(a.size() == node.output().size() && repeats_to(b, node.output()),
          "it broadcasts only one input, along the leading axes");
  graph.add(opcode, node.output(), a, b);
}

void emit_matmul(Builder& graph, const Node& node) {
  const Tensor& b = node.input(1);
  require(b.rank() == 2, "it takes only one matrix on the right");
  graph.add(Opcode::product, node.output(), node.input(0), node.flag("transpose_b") ? b : transposed(b, {1, 0}),
            node.input(0).shape.back());
  if (const Tensor& bias = node.input(2)) graph.add(Opcode::add, node.output(), node.output(), bias);
}

void emit_softmax(Builder& graph, const Node& node) {
  require(!node.flag("log"), "it has no log softmax");
  require(node.integer("axis") == node.input().rank() - 1, "it takes softmax only along the last axis");
  graph.add(Opcode::softmax, node.output(), node.input(), {}, node.input().shape.back());
}

Program build(const Graph& graph, int64_t memory_mb) {
  static const std::map<std::string, void (*)(Builder&, const Node&)> emitters{
      {"relu", emit_relu},
      {"reshape", emit_reshape},
      {"add", emit_commutative<Opcode::add>},
      {"mul", emit_commutative<Opcode::multiply>},
      {"matmul", emit_matmul},
      {"softmax", emit_softmax},
  };
  Builder builder(memory_mb);
  for (const Tensor& input : graph.inputs) builder.program.inputs.push_back(builder.place(input));
  for (const Node& node : graph.nodes) {
    require(emitters.contains(node.op), "it has no " + node.op);
    emitters.at(node.op)(builder, node);
    ++builder.node_index;
  }
  for (const Tensor& output : graph.outputs) builder.program.outputs.push_back(builder.place(output));
  return std::move(builder.program);
}

/// One for each graph of a bundle.
struct Programs : Compiled {
  void run(size_t graph, Buffers inputs, Buffers outputs, const Host& host) override {
    Program& program = programs.at(graph);
    float* memory = program.memory.data();
    for (size_t i = 0; i < inputs.size(); ++i) {
      std::memcpy(memory + program.inputs[i].start, inputs[i].data, inputs[i].size);
    }
    for (const Instruction& instruction : program.instructions) {
      const auto start = std::chrono::steady_clock::now();
      execute(instruction, memory);
      const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
      if (host.wants_events()) host.add_event("instruction", time.count(), "us", instruction.tag);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      std::memcpy(outputs[i].data, memory + program.outputs[i].start, outputs[i].size);
    }
  }

  std::string save() override {
    std::string bytes;
    for (const Program& program : programs) save_program(program, bytes);
    return bytes;
  }

  std::vector<Program> programs;
};

class Toy : public Device {
 public:
  Toy(const Options& options, const Host& /*host*/) : memory_mb_(options.integer("memory_mb", 1, 4096).value_or(256)) {}

  static std::vector<Listing> list(const Options& /*options*/, const Host& /*host*/) { return {{"toy machine"}}; }

  /// A new identity keeps the programs that older versions have cached from being loaded.
  Traits traits() const override { return {.identity = "toy machine 1", .dtypes = {offramp::DType::float32}}; }

  /// A dry run of the emitters, so that it cannot disagree with them.
  void check(const Graph& graph) override { build(graph, memory_mb_); }

  std::unique_ptr<Compiled> compile(const Bundle& bundle, const Host& /*host*/) override {
    auto compiled = std::make_unique<Programs>();
    for (const Graph& graph : bundle.graphs) compiled->programs.push_back(build(graph, memory_mb_));
    return compiled;
  }

  /// `saved` may come from an .ofr file that anyone has made.
  std::unique_ptr<Compiled> load(const Bundle& bundle, std::string_view saved, const Host& /*host*/) override {
    auto compiled = std::make_unique<Programs>();
    const auto fits = [](Place place, const Tensor& tensor) { return place.size == tensor.size(); };
    for (const Graph& graph : bundle.graphs) {
      const Program& program = compiled->programs.emplace_back(load_program(saved));
      require(std::ranges::equal(program.inputs, graph.inputs, fits) &&
                  std::ranges::equal(program.outputs, graph.outputs, fits),
              "the saved program is for another graph");
    }
    return compiled;
  }

 private:
  int64_t memory_mb_;
};

}  // namespace
}  // namespace toy

const offramp_delegate* offramp_get_delegate() {
  static constexpr offramp_delegate table =
      offramp::delegate::make_table<toy::Toy>("toy", "memory_mb", "An example, which computes with plain loops.");
  return &table;
}

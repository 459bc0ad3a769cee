// A plug-in for testing the host. It is named after its file, so that a copy is a second delegate. Its options:
//   ops, without     the only ops that it takes, and those that it refuses
//   dtypes           the types that it takes; by default, all that it knows
//   channels_first, half   its traits
//   breaks           ops that pass the check, and fail to compile when one graph has them all
//   wrong            an op whose results are wrong; `flaw`, `after` and `from` say how and when, as Flaw has them
//   slow             ops with which a graph takes 10 ms more
//   remembers        a graph that gets the same inputs again gives its last outputs at once, and so is fast
//   times            the unit of its nodes' events, if they are to have any. Node i takes i + 1.
//   keeps            `bytes` saves the weights, which `load` trusts; `folder` writes to the cache folder; `nothing`
//   absent           no device is present
// loops/control.h makes its calls fail, and has the setting `version`, which is part of its identity. It notes each
// bundle as "compile OP+OP|OP" or "load ...", and each run as "run OP+OP". It complains where the host breaks a
// promise.

#include <dlfcn.h>

#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>
#include <thread>

#include "faulty/compute.h"
#include "loops/control.h"

namespace faulty {
namespace {

using delegate::Bundle;
using delegate::Graph;
using delegate::Host;
using delegate::require;
using offramp::DType;
using Names = std::vector<std::string>;

enum class Keeps { bytes, folder, nothing };

bool holds(const Names& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

delegate::Traits traits_of(const delegate::Options& options) {
  delegate::Traits traits{.identity = "version " + control::setting("version", "1"),
                          .channels_first = options.flag("channels_first").value_or(false),
                          .half_precision = options.flag("half").value_or(false)};
  const std::map<std::string, DType> known{
      {"float32", DType::float32}, {"float16", DType::float16}, {"int8", DType::int8},   {"uint8", DType::uint8},
      {"int32", DType::int32},     {"int64", DType::int64},     {"bool", DType::boolean}};
  const Names chosen = options.list("dtypes");
  for (const auto& [name, dtype] : known) {
    if (chosen.empty() || holds(chosen, name)) traits.dtypes.push_back(dtype);
  }
  return traits;
}

Flaw flaw_of(const delegate::Options& options) {
  using enum Flaw::Kind;
  const auto kind =
      options.choice<Flaw::Kind>("flaw", {{"offset", offset}, {"factor", factor}, {"element", element}, {"nan", nan}});
  return {options.text("wrong").value_or(""), kind.value_or(offset), options.text("after").value_or(""),
          static_cast<double>(options.integer("from", 0, 1'000'000).value_or(0))};
}

// What a device shares with all that it has compiled.
struct Driver {
  explicit Driver(const delegate::Options& options)
      : traits(traits_of(options)),
        ops(options.list("ops")),
        without(options.list("without")),
        breaks(options.list("breaks")),
        slow(options.list("slow")),
        flaw(flaw_of(options)),
        remembers(options.flag("remembers").value_or(false)),
        times(options.text("times").value_or("")),
        keeps(options
                  .choice<Keeps>("keeps",
                                 {{"bytes", Keeps::bytes}, {"folder", Keeps::folder}, {"nothing", Keeps::nothing}})
                  .value_or(Keeps::bytes)) {}

  // Each call begins with this, and holds the result.
  std::unique_lock<std::mutex> enter(const std::string& call) {
    std::unique_lock lock(busy, std::try_to_lock);
    if (!lock) control::complain(call + " came during another call");
    if (!remembers) std::this_thread::yield();
    require(!control::fails(call), "the driver failed in " + call);
    return lock;
  }

  delegate::Traits traits;
  Names ops, without, breaks, slow;
  Flaw flaw;
  bool remembers;
  std::string times;
  Keeps keeps;
  std::mutex busy;
};

void expect_promise(bool kept, const std::string& promise) {
  if (!kept) control::complain("the host promises that " + promise);
}

void expect_promises(const Graph& graph, const delegate::Traits& traits) {
  std::set<int64_t> unread;
  for (const delegate::Tensor& input : graph.inputs) unread.insert(input.id);
  std::set<int64_t> defined = unread;
  std::set<int64_t> made;
  for (const delegate::Node& node : graph.nodes) {
    for (const delegate::Tensor& input : node.inputs) {
      if (!input) continue;
      expect_promise(input.data || defined.contains(input.id), "nodes come in order");
      expect_promise(traits.takes(input.dtype) && input.size() > 0, "inputs have elements, of the device's types");
      expect_promise(reinterpret_cast<uintptr_t>(input.data) % delegate::element_bytes(input.dtype) == 0,
                     "constants are aligned");
      unread.erase(input.id);
    }
    for (const delegate::Tensor& output : node.outputs) {
      expect_promise(output && traits.takes(output.dtype), "outputs have an axis, and the device's types");
      expect_promise(defined.insert(output.id).second, "a tensor is made once");
      made.insert(output.id);
    }
  }
  expect_promise(unread.empty(), "some node reads each input");
  for (const delegate::Tensor& output : graph.outputs) {
    expect_promise(made.erase(output.id) == 1, "each output is made by a node, and listed once");
  }
}

std::string ops_text(const Graph& graph) {
  std::string text;
  for (const delegate::Node& node : graph.nodes) text += (text.empty() ? "" : "+") + node.op;
  return text;
}

std::string ops_text(const Bundle& bundle) {
  std::string text;
  for (const Graph& graph : bundle.graphs) text += (text.empty() ? "" : "|") + ops_text(graph);
  return text;
}

void for_each_constant(Bundle& bundle, const std::function<void(delegate::Tensor&)>& visit) {
  for (Graph& graph : bundle.graphs) {
    for (delegate::Node& node : graph.nodes) {
      for (delegate::Tensor& input : node.inputs) {
        if (input.data) visit(input);
      }
    }
  }
}

constexpr std::string_view kMark = "weights:";

std::string weights_of(Bundle bundle) {
  std::string bytes(kMark);
  for_each_constant(bundle, [&](const auto& each) { bytes.append(static_cast<const char*>(each.data), each.bytes()); });
  return bytes;
}

class Compiled : public delegate::Compiled {
 public:
  Compiled(Driver& driver, Bundle bundle, std::string_view weights) : driver_(driver), bundle_(std::move(bundle)) {
    weights.remove_prefix(kMark.size());
    for_each_constant(bundle_, [&](delegate::Tensor& constant) {
      const std::string_view bytes = weights.substr(0, constant.bytes());
      constant = constant.holding(std::vector<char>(bytes.begin(), bytes.end()));
      weights.remove_prefix(bytes.size());
    });
  }

  void run(size_t index, delegate::Buffers inputs, delegate::Buffers outputs, const Host& host) override {
    // A run that fails leaves rubbish behind.
    for (const offramp_buffer& output : outputs) std::memset(output.data, 0xff, output.size);
    const auto call = driver_.enter("run");
    const Graph& graph = bundle_.graphs.at(index);
    control::note("run " + ops_text(graph));
    compute(index, inputs, outputs);
    if (std::ranges::any_of(graph.nodes, [&](const delegate::Node& node) { return holds(driver_.slow, node.op); })) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    host.add_event("nodes run", static_cast<double>(graph.nodes.size()), "nodes");
    for (int64_t i = 0; !driver_.times.empty() && i < graph.nodes.size(); ++i) {
      host.add_event("time of " + graph.nodes[i].op, static_cast<double>(i + 1), driver_.times.c_str(), i);
    }
  }

  std::string save() override {
    const auto call = driver_.enter("save");
    return driver_.keeps == Keeps::bytes ? weights_of(bundle_) : driver_.keeps == Keeps::folder ? "see folder" : "";
  }

 private:
  static Names bytes_of(delegate::Buffers buffers) {
    Names bytes;
    for (const offramp_buffer& buffer : buffers) bytes.emplace_back(static_cast<const char*>(buffer.data), buffer.size);
    return bytes;
  }

  void compute(size_t index, delegate::Buffers inputs, delegate::Buffers outputs) {
    auto& [last_inputs, last_outputs] = last_runs_[index];
    if (!driver_.remembers || last_inputs != bytes_of(inputs)) {
      faulty::run(bundle_.graphs[index], driver_.traits, driver_.flaw, inputs, outputs);
      last_inputs = bytes_of(inputs);
      last_outputs = bytes_of(outputs);
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      last_outputs[i].copy(static_cast<char*>(outputs[i].data), outputs[i].size);
  }

  control::Live live_{"compiled"};
  Driver& driver_;
  Bundle bundle_;
  std::map<size_t, std::pair<Names, Names>> last_runs_;
};

class Device : public delegate::Device {
 public:
  Device(const delegate::Options& options, const Host&) : driver_(options) {
    require(!options.flag("absent").value_or(false), "no device is plugged in");
    const auto call = driver_.enter("open");
  }

  static std::vector<delegate::Listing> list(const delegate::Options& options, const Host&) {
    require(!control::fails("list_devices"), "the driver failed in list_devices");
    return {{"loops", options.flag("absent").value_or(false) ? "no device is plugged in" : ""}};
  }

  delegate::Traits traits() const override { return driver_.traits; }

  void check(const Graph& graph) override {
    const auto call = driver_.enter("check");
    expect_promises(graph, driver_.traits);
    for (const delegate::Node& node : graph.nodes) {
      require((driver_.ops.empty() || holds(driver_.ops, node.op)) && !holds(driver_.without, node.op),
              node.op + " is switched off");
      check_known(node);
    }
  }

  std::unique_ptr<delegate::Compiled> compile(const Bundle& bundle, const Host& host) override {
    const auto call = driver_.enter("compile");
    std::set<std::string> names;
    for (const Graph& graph : bundle.graphs) {
      expect_promises(graph, driver_.traits);
      expect_promise(names.insert(graph.name).second, "the names of a bundle's graphs differ");
      const auto has = [&](const std::string& op) {
        return std::ranges::count(graph.nodes, op, &delegate::Node::op) > 0;
      };
      require(driver_.breaks.empty() || !std::ranges::all_of(driver_.breaks, has), "the compiler gave up");
    }
    control::note("compile " + ops_text(bundle));
    host.add_event("graphs compiled", static_cast<double>(bundle.graphs.size()), "graphs");
    const std::string weights = weights_of(bundle);
    const std::string folder = driver_.keeps == Keeps::folder ? host.cache_folder() : "";
    if (!folder.empty()) std::ofstream(folder + "/weights", std::ios::binary) << weights;
    return std::make_unique<Compiled>(driver_, bundle, weights);
  }

  std::unique_ptr<delegate::Compiled> load(const Bundle& bundle, std::string_view saved, const Host& host) override {
    const auto call = driver_.enter("load");
    std::string weights(saved);
    if (driver_.keeps == Keeps::folder) {
      std::ifstream file(host.cache_folder() + "/weights", std::ios::binary);
      require(file.is_open(), "its own cache is gone");
      weights.assign(std::istreambuf_iterator<char>(file), {});
    }
    expect_promise(weights == weights_of(bundle), "load gets what was saved for the same bundle");
    control::note("load " + ops_text(bundle));
    return std::make_unique<Compiled>(driver_, bundle, weights);
  }

 private:
  control::Live live_{"device"};
  Driver driver_;
};

std::string name_of_this_file() {
  Dl_info info{};
  dladdr(kMark.data(), &info);
  return std::filesystem::path(info.dli_fname).stem();
}

}  // namespace
}  // namespace faulty

const offramp_delegate* offramp_get_delegate() {
  static const std::string name = faulty::name_of_this_file();
  static const offramp_delegate table = offramp::delegate::make_table<faulty::Device>(
      name.c_str(),
      "ops,without,dtypes,channels_first,half,breaks,wrong,flaw,after,from,slow,remembers,times,keeps,absent",
      "It is only for tests.");
  return &table;
}

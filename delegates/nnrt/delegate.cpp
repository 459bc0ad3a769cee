#include "common/fork.h"
#include "common/options.h"
#include "nnrt/emitters.h"
#include "nnrt/program.h"

namespace offramp::delegate::nnrt {
namespace {

constinit Home home{"NNRt"};

struct Choices {
  explicit Choices(const Options& options)
      : frequency(read_frequency(options)),
        fp16(options.flag("fp16").value_or(true)),
        device(options.text("device")),
        library(read_library(options).value_or("libneural_network_runtime.so")) {}

  int32_t frequency;
  bool fp16;
  std::optional<std::string> device;
  std::string library;
};

struct Found {
  size_t id = 0;
  std::string name;
  bool is_accelerator = false;

  std::string problem() const {
    return name.starts_with("HIAI_F") ? "it runs only models that were compiled offline" : "";
  }
  /// Of those that need not be named, the best is the highest.
  int preference() const { return name.starts_with("NPU_") ? 2 : is_accelerator && problem().empty() ? 1 : 0; }
};

std::vector<Found> find_devices(const Api& api) {
  constexpr int32_t accelerator = 3;
  const size_t* ids = nullptr;
  uint32_t count = 0;
  api.device_ids(&ids, &count);
  require(count > 0, "NNRt has no devices");
  std::vector<Found> devices(count);
  for (uint32_t i = 0; i < count; ++i) {
    const char* name = nullptr;
    int32_t type = 0;
    api.device_name(ids[i], &name);
    api.device_type(ids[i], &type);
    devices[i] = {ids[i], name ? name : "", type == accelerator};
  }
  return devices;
}

Found choose_device(const Api& api, const std::optional<std::string>& wanted) {
  const std::vector<Found> devices = find_devices(api);
  const auto chosen = wanted ? std::ranges::find(devices, *wanted, &Found::name)
                             : std::ranges::max_element(devices, {}, &Found::preference);
  if (chosen == devices.end() || (!wanted && chosen->preference() == 0)) {
    std::string names;
    for (const Found& device : devices) names.append(names.empty() ? "" : ", ").append(device.name);
    throw std::runtime_error("NNRt has no " +
                             (wanted ? "device '" + *wanted + "'" : "accelerator that compiles graphs") + "; it has " +
                             names);
  }
  require(chosen->problem().empty(), chosen->name + " cannot be used: " + chosen->problem());
  return *chosen;
}

struct Programs : Compiled {
  void run(size_t graph, Buffers inputs, Buffers outputs, const Host& /*host*/) override {
    programs.at(graph).run(inputs, outputs);
  }

  /// Only a marker, since NNRt writes its own files.
  std::string save() override { return std::ranges::all_of(programs, &Program::is_cached) ? "nnrt" : ""; }

  std::vector<Program> programs;
};

class Npu : public Device {
 public:
  Npu(const Options& options, const Host& /*host*/)
      : choices_(options), api_{home.load(choices_.library)}, device_(choose_device(api_, choices_.device)) {}

  static std::vector<Listing> list(const Options& options, const Host& /*host*/) {
    std::vector<Listing> listings;
    for (const Found& device : find_devices(Api{home.load(Choices(options).library)})) {
      listings.push_back({device.name, device.problem()});
    }
    return listings;
  }

  /// The device's name ends in its driver's version.
  Traits traits() const override {
    using enum DType;
    return {
        .identity = device_.name, .dtypes = {float32, int32, int8, uint8, boolean}, .half_precision = choices_.fp16};
  }

  // OH_NNModel_GetAvailableOperations is not asked: a phone's answer may be empty, or a yes that the build then denies.
  void check(const Graph& graph) override { translate(graph); }

  std::unique_ptr<Compiled> compile(const Bundle& bundle, const Host& host) override {
    return prepare(Program::compile, bundle, host);
  }

  std::unique_ptr<Compiled> load(const Bundle& bundle, std::string_view /*saved*/, const Host& host) override {
    return prepare(Program::load, bundle, host);
  }

 private:
  std::unique_ptr<Compiled> prepare(decltype(Program::compile)* make, const Bundle& bundle, const Host& host) const {
    const Target target{api_, device_.id, choices_.frequency, choices_.fp16};
    const std::string folder = host.cache_folder();
    auto result = std::make_unique<Programs>();
    result->programs.reserve(bundle.graphs.size());
    for (size_t i = 0; i < bundle.graphs.size(); ++i) {
      // NNRt loads whatever it finds in a folder, without looking at the graph.
      const std::string own_folder = folder.empty() ? "" : folder + "/" + std::to_string(i);
      result->programs.push_back(make(target, bundle.graphs[i], own_folder, host));
    }
    return result;
  }

  Choices choices_;
  Api api_;
  Found device_;
};

}  // namespace
}  // namespace offramp::delegate::nnrt

const offramp_delegate* offramp_get_delegate() {
  using namespace offramp::delegate;
  static constexpr offramp_delegate table =
      make_table_at<nnrt::Npu, nnrt::home>("nnrt", "device,fp16,frequency,library", "not verified on hardware");
  return &table;
}

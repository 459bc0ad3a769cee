#include <fmt/core.h>

#include "common/folder.h"
#include "nnapi/emitters.h"
#include "nnapi/program.h"

namespace offramp::delegate::nnapi {
namespace {

bool has_files(const std::string& folder) { return !paths_in(folder).empty(); }

class CompiledBundle : public Compiled {
 public:
  CompiledBundle(const Target& target, const Bundle& bundle, std::string cache_folder)
      : cache_folder_(std::move(cache_folder)) {
    require(bundle.key.size() == abi::kTokenBytes, "the key is not of a token's size");
    programs_.reserve(bundle.graphs.size());
    for (const Graph& graph : bundle.graphs) {
      CacheSlot cache{cache_folder_};
      std::ranges::copy(bundle.key, cache.token.begin());
      // Each graph needs a token of its own. No other key has this folder.
      const auto index = static_cast<uint32_t>(programs_.size());
      for (size_t i = 0; i < sizeof index; ++i) cache.token[i] ^= static_cast<uint8_t>(index >> (8 * i));
      programs_.push_back(std::make_unique<Program>(target, graph, cache));
    }
  }

  void run(size_t graph, Buffers inputs, Buffers outputs, const Host& host) override {
    programs_.at(graph)->run(inputs, outputs, host);
  }

  /// The driver has its own files, if it caches at all.
  std::string save() override { return has_files(cache_folder_) ? "in the driver's files" : ""; }

 private:
  std::string cache_folder_;
  std::vector<std::unique_ptr<Program>> programs_;
};

class NnapiDevice : public Device {
 public:
  NnapiDevice(const Options& options, const Host&) : target_(Settings(options)) {}

  static std::vector<Listing> list(const Options& options, const Host&) {
    const Settings settings(options);
    const Api api(settings.library);
    if (api.level < 29) return {{"any", settings.any_device() ? "" : "below NNAPI level 29 it needs devices=any"}};
    const std::vector<DeviceInfo> devices = find_devices(api);
    const std::string problem = missing_device(devices, settings);
    std::vector<Listing> listings;
    listings.reserve(devices.size());
    for (const DeviceInfo& device : devices) {
      listings.push_back({device.name, problem.empty() ? exclusion(device, settings) : problem});
    }
    return listings;
  }

  Traits traits() const override {
    Traits traits{target_.identity, {DType::uint8, DType::int32}, false, target_.relaxes()};
    if (target_.level >= 29) traits.dtypes.insert(traits.dtypes.end(), {DType::float16, DType::boolean});
    // Offramp converts what is left out here, for devices that take only the other type.
    if (!target_.relaxes() || target_.level < 29 || computes_in(DType::float32) || !computes_in(DType::float16)) {
      traits.dtypes.push_back(DType::float32);
    }
    if (target_.level >= 30 && (computes_in(DType::int8) || !computes_in(DType::uint8))) {
      traits.dtypes.push_back(DType::int8);
    }
    return traits;
  }

  void check(const Graph& graph) override {
    if (const Operation* operation = first_unsupported(target_, translate(graph, target_.level))) {
      throw std::runtime_error(fmt::format("this {} is not supported by {}", operation->name, target_.names));
    }
  }

  std::unique_ptr<Compiled> compile(const Bundle& bundle, const Host& host) override {
    return std::make_unique<CompiledBundle>(target_, bundle, target_.api.level >= 29 ? host.cache_folder() : "");
  }

  std::unique_ptr<Compiled> load(const Bundle& bundle, std::string_view, const Host& host) override {
    require(has_files(host.cache_folder()), "the driver's files are gone");
    return compile(bundle, host);
  }

 private:
  /// Whether the devices take the plainest of convolutions in this type.
  bool computes_in(DType dtype) const {
    Tensor like{-1, dtype, {1, 8, 8, 8}};
    if (!is_float(like)) like.scales = {0.5F}, like.zero_points = {0};
    Network network(target_.level);
    std::vector<Argument> arguments =
        product_arguments(network, network.add_input(like), filled(like.like({8, 1, 1, 8}), 1), 0, {}, like);
    arguments.insert(arguments.end(), {0, 0, 0, 0, 1, 1, abi::Activation::none});
    network.add_output(network.add(CONV_2D, std::move(arguments), like));
    return !first_unsupported(target_, network);
  }

  Target target_;
};

}  // namespace
}  // namespace offramp::delegate::nnapi

const offramp_delegate* offramp_get_delegate() {
  using namespace offramp::delegate;
  static constexpr offramp_delegate table = make_table_at<nnapi::NnapiDevice, nnapi::home>(
      "nnapi", "library,devices,only_accelerators,no_cpu_device,relax_fp16,preference",
      "tested on Android's runtime with its reference device, built for Linux, and not yet on a phone");
  return &table;
}

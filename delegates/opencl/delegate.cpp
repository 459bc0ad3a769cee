#include <fmt/core.h>

#include "common/options.h"
#include "opencl/executable.h"
#include "opencl/saved.h"

namespace offramp::delegate::opencl {
namespace {

struct Choices {
  explicit Choices(const Options& options)
      : library(read_library(options)),
        device(options.text("device")),
        in_halves(options.choice<bool>("precision", {{"fp16", true}, {"fp32", false}})) {
    if (device && device->empty()) throw BadOption("device", "", "an index, or a part of a name");
  }

  std::optional<std::string> library;
  std::optional<std::string> device;
  std::optional<bool> in_halves;
};

Context open_context(const Choices& choices) {
  const Api api = find_api(choices.library);
  const Hardware hardware = choose_hardware(find_hardware(api), choices.device);
  return {api, hardware, choices.in_halves.value_or(hardware.is_gpu)};
}

class Gpu final : public Device {
 public:
  Gpu(const Options& options, const Host& /*host*/) : context_(open_context(Choices(options))) {}

  static std::vector<Listing> list(const Options& options, const Host& /*host*/) {
    const Choices choices(options);
    const std::vector<Hardware> all = find_hardware(find_api(choices.library));
    if (all.empty() || choices.device) return {{choose_hardware(all, choices.device).name}};
    std::vector<Listing> listings;
    for (const Hardware& hardware : all) {
      const bool is_passed_over = hardware.problem.empty() && !hardware.is_gpu;
      listings.push_back({hardware.name, is_passed_over ? fmt::format("it is no GPU, so it is used only with device={}",
                                                                      listings.size())
                                                        : hardware.problem});
    }
    return listings;
  }

  Traits traits() const override {
    using enum DType;
    return {.identity = fmt::format("{} ({}), {}, kernels {:x}", context_.hardware.name, context_.hardware.versions,
                                    context_.in_halves ? "fp16" : "fp32", Context::source_hash()),
            .dtypes = {context_.in_halves ? float16 : float32, int32, int8, uint8, boolean},
            .half_precision = context_.in_halves,
            .identity_has_options = true};
  }

  void check(const Graph& graph) override { make_schedule({&graph, 1}, context_.hardware); }

  std::unique_ptr<Compiled> compile(const Bundle& bundle, const Host& host) override { return load(bundle, "", host); }

  std::unique_ptr<Compiled> load(const Bundle& bundle, std::string_view bytes, const Host& /*host*/) override {
    try {
      const Saved saved = read_saved(bytes);
      for (const auto& [key, binary] : saved.binaries) context_.add_binary(key, binary);
      tuner_.add_known(saved.tilings);
      return std::make_unique<Executable>(context_, make_schedule(bundle.graphs, context_.hardware), tuner_);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(error.what() + context_.take_complaints());
    }
  }

 private:
  Context context_;
  Tuner tuner_{context_};
};

}  // namespace
}  // namespace offramp::delegate::opencl

const offramp_delegate* offramp_get_delegate() {
  using namespace offramp::delegate;
  static constexpr offramp_delegate table =
      make_table_at<opencl::Gpu, opencl::home>("opencl", "device,precision,library", "not verified on a GPU");
  return &table;
}

#include <fmt/core.h>
#include <sys/stat.h>

#include "qnn/context.h"

namespace offramp::delegate::qnn {
namespace {

/// Changes when the file is rebuilt.
std::string file_stamp(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return path;
  return fmt::format("{} {} {}.{}", path, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

class Qnn final : public Device {
 public:
  Qnn(const Options& options, const Host& host) : processor_(Settings(options), host) {}

  static std::vector<Listing> list(const Options& options, const Host& host) {
    const Settings settings(options);
    try {
      return {{Qnn(options, host).name()}};
    } catch (const std::runtime_error& error) {
      return {{backend_name(settings.backend), error.what()}};
    }
  }

  Traits traits() const override {
    using enum DType;
    const Settings& settings = processor_.settings();
    // Given float32 tensors, the HTP still computes in 16 bits, and its own conversion turns 1 into 1.0000001.
    // It has fewer and less reliable kernels for int8 than for uint8.
    return {.identity = identity(),
            .dtypes = {settings.half_precision ? float16 : float32, uint8, int16, uint16, int32, boolean},
            .half_precision = settings.half_precision,
            .identity_has_options = true};
  }

  void check(const Graph& graph) override { validate(processor_, graph); }

  std::unique_ptr<Compiled> compile(const Bundle& bundle, const Host& host) override {
    return std::make_unique<Context>(processor_, bundle, host);
  }

  std::unique_ptr<Compiled> load(const Bundle& bundle, std::string_view saved, const Host& host) override {
    return std::make_unique<Context>(processor_, bundle, saved, host);
  }

 private:
  std::string name() const {
    const std::string kind = backend_name(processor_.backend().kind()), target = processor_.target();
    return fmt::format("{}{}{} (QNN {})", kind, processor_.is_emulated() ? " emulator" : "",
                       target == kind ? "" : " of " + target, processor_.backend().build());
  }

  /// All that a context binary depends on, and no more, so that a phone has the same as its emulator.
  std::string identity() const {
    const Settings& settings = processor_.settings();
    std::string text = fmt::format("{} (QNN {}), precision={}", processor_.target(), processor_.backend().build(),
                                   settings.half_precision ? "fp16" : "fp32");
    if (settings.optimization) text += fmt::format(", optimization={}", *settings.optimization);
    if (settings.vtcm_megabytes) text += fmt::format(", vtcm_mb={}", *settings.vtcm_megabytes);
    // The compiler is given the profile, and may prepare a graph to time its ops.
    if (settings.profile == abi::ProfileLevel::detailed) text += ", profile=detailed";
    for (const OpPackage& package : settings.packages) {
      text += fmt::format(", op_package={}:{}:{}", file_stamp(package.path), package.provider, package.target);
    }
    return text;
  }

  Processor processor_;
};

constexpr offramp_delegate kTable =
    make_table<Qnn>("qnn", Settings::kKeys, "tested on Qualcomm's HTP compiler and emulator, not yet on a phone");

}  // namespace
}  // namespace offramp::delegate::qnn

const offramp_delegate* offramp_get_delegate() { return &offramp::delegate::qnn::kTable; }

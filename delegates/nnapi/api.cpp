#include "nnapi/api.h"

#include <array>

#include <fmt/core.h>

namespace offramp::delegate::nnapi {
namespace {

/// Only from level 31 does the runtime say. Before that, each level has a function that gives it away.
Level runtime_level(const Library& library) {
  if (const auto level = library.find<Level()>("ANeuralNetworks_getRuntimeFeatureLevel")) return level();
  if (library.find<void()>("ANeuralNetworksCompilation_setPriority")) return 30;
  if (library.find<void()>("ANeuralNetworks_getDeviceCount")) return 29;
  return library.find<void()>("ANeuralNetworksModel_relaxComputationFloat32toFloat16") ? 28 : 27;
}

}  // namespace

Api::Api(const std::string& path) : library(home.load(path)), level(runtime_level(library)) {}

void check_status(const char* function, int status) {
  static constexpr std::array meanings{"",
                                       "there is not enough memory",
                                       "the work was left incomplete",
                                       "it was given a null pointer",
                                       "it rejects its arguments or the model",
                                       "the driver failed",
                                       "the object is in the wrong state",
                                       "the memory cannot be mapped",
                                       "an output's buffer is too small",
                                       "the device is not available",
                                       "the driver missed a deadline",
                                       "the driver cannot meet a deadline",
                                       "the driver is short of resources for now",
                                       "the driver lacks the resources",
                                       "the driver has died"};
  if (status == 0) return;
  const char* meaning = status > 0 && status < std::ssize(meanings) ? meanings[status] : "the reason is unknown";
  throw std::runtime_error(fmt::format("{} failed: {} (error {})", function, meaning, status));
}

}  // namespace offramp::delegate::nnapi

#include "opencl/api.h"

#include <map>

#include "offramp/delegate/graph.h"
#include "offramp/delegate/library.h"

namespace offramp::delegate::opencl {
namespace {

// A desktop's loader, what Android lets an app open by name, and the files themselves for a command.
constexpr const char* kUsualPlaces[] = {"libOpenCL.so.1",
                                        "libOpenCL.so",
                                        "libOpenCL-pixel.so",
                                        "libGLES_mali.so",
                                        "libmali.so",
                                        "libPVROCL.so",
                                        "/vendor/lib64/libOpenCL.so",
                                        "/system/vendor/lib64/libOpenCL.so",
                                        "/system/lib64/libOpenCL.so",
                                        "/vendor/lib64/egl/libGLES_mali.so",
                                        "/vendor/lib64/libPVROCL.so"};

}  // namespace

Api::Api(const std::string& path) {
  const Library library = home.load(path);
  // The library of Pixel phones only hands out the driver's functions, and only once it is told to.
  auto* const look_up = library.find<void*(const char*)>("loadOpenCLPointer");
  if (auto* const enable = library.find<void()>("enableOpenCL"); enable && look_up) enable();
  const auto function = [&](const char* name) {
    void* address = look_up ? look_up(name) : library.find<void>(name);
    require(address != nullptr, library.path() + " has no function " + name);
    return address;
  };
#define LOAD(name, ...) name = reinterpret_cast<decltype(name)>(function("cl" #name));
  OFFRAMP_OPENCL_FUNCTIONS(LOAD)
#undef LOAD
}

Api find_api(const std::optional<std::string>& library) {
  home.require_here();
  if (library) return Api(*library);
  // One that is linked or preloaded, as a debugger's is, must be the only one.
  if (Dl_info loaded{}; dladdr(dlsym(RTLD_DEFAULT, "clGetPlatformIDs"), &loaded)) return Api(loaded.dli_fname);
  std::string problem = "there is no libOpenCL.so in the usual places; name one with library=PATH";
  for (const char* path : kUsualPlaces) {
    if (!dlopen(path, RTLD_NOW | RTLD_LOCAL)) continue;
    try {
      const Api api(path);
      if (uint32_t count = 0; api.GetPlatformIDs(0, nullptr, &count) == 0 && count > 0) return api;
      problem = std::string(path) + " finds no driver";
    } catch (const std::runtime_error& error) {
      problem = error.what();
    }
  }
  throw std::runtime_error(problem);
}

void expect_success(Status status, const char* call) {
  if (status == 0) return;
  static const std::map<Status, const char*> meanings{{-2, "the device is not available"},
                                                      {-4, "the device is out of memory"},
                                                      {-5, "the device is out of resources"},
                                                      {-6, "the host is out of memory"},
                                                      {-11, "the compiler gave up"},
                                                      {-12, "memory could not be mapped"},
                                                      {-42, "the binary is not for this driver"},
                                                      {-54, "the work-group is too large"},
                                                      {-61, "the buffer is too large"}};
  const std::string meaning = meanings.contains(status) ? meanings.at(status) : "see OpenCL's error codes";
  throw std::runtime_error(std::string(call) + " failed: " + meaning + " (" + std::to_string(status) + ")");
}

}  // namespace offramp::delegate::opencl

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

// What the delegate uses of OpenCL 1.2, in its own names. Every object is a pointer.

#include "common/fork.h"

namespace offramp::delegate::opencl {

using Status = int32_t;
using Object = void*;

namespace info {
constexpr uint32_t kDeviceType = 0x1000;
constexpr uint32_t kMostGroupItems = 0x1004;
constexpr uint32_t kMostItemsByDimension = 0x1005;
constexpr uint32_t kLargestBuffer = 0x1010;
constexpr uint32_t kFloatAbilities = 0x101B;
constexpr uint32_t kGlobalMemory = 0x101F;
constexpr uint32_t kLocalMemory = 0x1023;
constexpr uint32_t kLittleEndian = 0x1026;
constexpr uint32_t kAvailable = 0x1027;
constexpr uint32_t kHasCompiler = 0x1028;
constexpr uint32_t kDeviceName = 0x102B;
constexpr uint32_t kDriverVersion = 0x102D;
constexpr uint32_t kDeviceVersion = 0x102F;
constexpr uint32_t kUnifiedMemory = 0x1035;
constexpr uint32_t kBinarySizes = 0x1165;
constexpr uint32_t kBinaries = 0x1166;
constexpr uint32_t kBuildLog = 0x1183;
constexpr uint32_t kKernelGroupItems = 0x11B0;
constexpr uint32_t kCommandStart = 0x1282;
constexpr uint32_t kCommandEnd = 0x1283;
}  // namespace info

constexpr uint64_t kCpuType = 2, kGpuType = 4, kAllTypes = 0xFFFFFFFF;
constexpr uint64_t kHasInfinityAndNan = 2, kExactDivision = 128;
constexpr intptr_t kContextPlatform = 0x1084;
constexpr uint64_t kProfilingQueue = 2;
constexpr uint64_t kReadWrite = 1, kReadOnly = 4, kHostVisible = 16, kCopyFromHost = 32;
constexpr uint64_t kMapToRead = 1, kMapToOverwrite = 4;

#define OFFRAMP_OPENCL_FUNCTIONS(EACH)                                                                               \
  EACH(GetPlatformIDs, Status(uint32_t, Object*, uint32_t*))                                                         \
  EACH(GetDeviceIDs, Status(Object, uint64_t, uint32_t, Object*, uint32_t*))                                         \
  EACH(GetDeviceInfo, Status(Object, uint32_t, size_t, void*, size_t*))                                              \
  EACH(CreateContext, Object(const intptr_t*, uint32_t, const Object*,                                               \
                             void (*)(const char*, const void*, size_t, void*), void*, Status*))                     \
  EACH(CreateCommandQueue, Object(Object, Object, uint64_t, Status*))                                                \
  EACH(CreateBuffer, Object(Object, uint64_t, size_t, const void*, Status*))                                         \
  EACH(CreateProgramWithSource, Object(Object, uint32_t, const char* const*, const size_t*, Status*))                \
  EACH(CreateProgramWithBinary,                                                                                      \
       Object(Object, uint32_t, const Object*, const size_t*, const char* const*, Status*, Status*))                 \
  EACH(BuildProgram, Status(Object, uint32_t, const Object*, const char*, void*, void*))                             \
  EACH(GetProgramBuildInfo, Status(Object, Object, uint32_t, size_t, void*, size_t*))                                \
  EACH(GetProgramInfo, Status(Object, uint32_t, size_t, void*, size_t*))                                             \
  EACH(CreateKernel, Object(Object, const char*, Status*))                                                           \
  EACH(GetKernelWorkGroupInfo, Status(Object, Object, uint32_t, size_t, void*, size_t*))                             \
  EACH(SetKernelArg, Status(Object, uint32_t, size_t, const void*))                                                  \
  EACH(EnqueueNDRangeKernel, Status(Object, Object, uint32_t, const size_t*, const size_t*, const size_t*, uint32_t, \
                                    const Object*, Object*))                                                         \
  EACH(EnqueueWriteBuffer,                                                                                           \
       Status(Object, Object, uint32_t, size_t, size_t, const void*, uint32_t, const Object*, Object*))              \
  EACH(EnqueueReadBuffer, Status(Object, Object, uint32_t, size_t, size_t, void*, uint32_t, const Object*, Object*)) \
  EACH(EnqueueFillBuffer,                                                                                            \
       Status(Object, Object, const void*, size_t, size_t, size_t, uint32_t, const Object*, Object*))                \
  EACH(EnqueueMapBuffer,                                                                                             \
       void*(Object, Object, uint32_t, uint64_t, size_t, size_t, uint32_t, const Object*, Object*, Status*))         \
  EACH(EnqueueUnmapMemObject, Status(Object, Object, void*, uint32_t, const Object*, Object*))                       \
  EACH(Flush, Status(Object))                                                                                        \
  EACH(Finish, Status(Object))                                                                                       \
  EACH(GetEventProfilingInfo, Status(Object, uint32_t, size_t, void*, size_t*))                                      \
  EACH(ReleaseContext, Status(Object))                                                                               \
  EACH(ReleaseCommandQueue, Status(Object))                                                                          \
  EACH(ReleaseMemObject, Status(Object))                                                                             \
  EACH(ReleaseProgram, Status(Object))                                                                               \
  EACH(ReleaseKernel, Status(Object))                                                                                \
  EACH(ReleaseEvent, Status(Object))

struct Api {
  explicit Api(const std::string& library);

#define DECLARE(name, ...) std::add_pointer_t<__VA_ARGS__> name;
  OFFRAMP_OPENCL_FUNCTIONS(DECLARE)
#undef DECLARE
};

/// From `library`, or else from the first of the usual places that has a driver.
Api find_api(const std::optional<std::string>& library);

/// Throws unless the call has succeeded, with what its status means.
void expect_success(Status status, const char* call);

inline constinit Home home{"OpenCL"};

struct Releaser {
  Status (*release)(Object);

  void operator()(Object object) const { release(object); }
};
using Handle = std::unique_ptr<void, Releaser>;

/// Calls a function whose last argument receives its status.
template <class Function, class... Arguments>
Handle create(const char* call, Status (*release)(Object), Function function, Arguments... arguments) {
  Status status = 0;
  Object object = function(arguments..., &status);
  expect_success(status, call);
  return {object, {release}};
}

template <class T, class Function, class... Arguments>
T query(Function function, Arguments... arguments) {
  T value{};
  expect_success(function(arguments..., sizeof(T), &value, nullptr), "a query");
  return value;
}

/// For an answer of any length.
template <class Function, class... Arguments>
std::string query_bytes(Function function, Arguments... arguments) {
  size_t size = 0;
  expect_success(function(arguments..., 0, nullptr, &size), "a query");
  std::string bytes(size, '\0');
  expect_success(function(arguments..., size, bytes.data(), nullptr), "a query");
  return bytes;
}

template <class Function, class... Arguments>
std::string query_text(Function function, Arguments... arguments) {
  const std::string bytes = query_bytes(function, arguments...);
  return bytes.substr(0, bytes.find('\0'));
}

}  // namespace offramp::delegate::opencl

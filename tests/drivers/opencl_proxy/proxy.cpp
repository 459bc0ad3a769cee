// Stands between Offramp and the system's OpenCL, to note and fail its calls, and to pass for another device.
//
// Settings, besides those of control.h:
//   info_N   what a device or a kernel answers to the query with the hexadecimal number N, in each word of its answer
//   source   a line to put before each program's text
// It notes each launch as "launch X Y Z" with the sizes of its work-group, and each buffer as "buffer BYTES".

#include <dlfcn.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <mutex>
#include <sstream>
#include <vector>

#include "loops/control.h"

namespace {

using Word = uintptr_t;
constexpr int32_t kOutOfResources = -5;

// Every argument is an integer or a pointer, and so is passed as a word is.
template <class Result, class... Arguments>
Result forward(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

template <class... Arguments>
int32_t call(const char* name, Arguments... arguments) {
  return control::fails(name) ? kOutOfResources : forward<int32_t>(name, arguments...);
}

std::mutex mutex;

std::map<void*, control::Live>& objects() {
  static auto* const all = new std::map<void*, control::Live>;
  return *all;
}

void* keep(void* object, const char* kind) {
  const std::lock_guard lock(mutex);
  if (object) objects().try_emplace(object, kind);
  return object;
}

template <class... Arguments>
void* create(const char* name, int32_t* status, Arguments... arguments) {
  if (!control::fails(name)) return keep(forward<void*>(name, arguments..., status), name);
  *status = kOutOfResources;
  return nullptr;
}

int32_t release(const char* name, void* object) {
  const std::lock_guard lock(mutex);
  if (objects().erase(object) == 0) control::complain(std::string(name) + " was given what is not alive");
  return forward<int32_t>(name, object);
}

int32_t answer(int32_t status, uint32_t key, size_t size, void* value) {
  std::ostringstream name;
  name << "info_" << std::hex << key;
  const std::string setting = control::setting(name.str());
  if (status != 0 || setting.empty() || !value) return status;
  const uint64_t number = std::stoull(setting);
  for (size_t at = 0; at < size; at += sizeof(number)) {
    std::memcpy(static_cast<char*>(value) + at, &number, std::min(size - at, sizeof(number)));
  }
  return status;
}

}  // namespace

#define EXPORT TEST_DRIVER_EXPORT

EXPORT int32_t clGetPlatformIDs(Word a, Word b, Word c) { return call(__func__, a, b, c); }
EXPORT int32_t clGetDeviceIDs(Word a, Word b, Word c, Word d, Word e) { return call(__func__, a, b, c, d, e); }
EXPORT int32_t clGetDeviceInfo(Word device, uint32_t key, size_t size, void* value, Word length) {
  return answer(call(__func__, device, key, size, value, length), key, size, value);
}
EXPORT int32_t clGetKernelWorkGroupInfo(Word kernel, Word device, uint32_t key, size_t size, void* value, Word length) {
  return answer(call(__func__, kernel, device, key, size, value, length), key, size, value);
}
EXPORT int32_t clGetProgramInfo(Word a, Word b, Word c, Word d, Word e) { return call(__func__, a, b, c, d, e); }
EXPORT int32_t clGetProgramBuildInfo(Word a, Word b, Word c, Word d, Word e, Word f) {
  return forward<int32_t>(__func__, a, b, c, d, e, f);
}
EXPORT int32_t clGetEventProfilingInfo(Word a, Word b, Word c, Word d, Word e) { return call(__func__, a, b, c, d, e); }

EXPORT void* clCreateContext(Word a, Word b, Word c, Word d, Word e, int32_t* status) {
  return create(__func__, status, a, b, c, d, e);
}
EXPORT void* clCreateCommandQueue(Word a, Word b, Word c, int32_t* status) { return create(__func__, status, a, b, c); }
EXPORT void* clCreateKernel(Word a, Word b, int32_t* status) { return create(__func__, status, a, b); }
EXPORT void* clCreateBuffer(Word context, Word flags, size_t size, Word data, int32_t* status) {
  control::note("buffer " + std::to_string(size));
  return create(__func__, status, context, flags, size, data);
}
EXPORT void* clCreateProgramWithSource(Word context, uint32_t count, const char** texts, Word lengths,
                                       int32_t* status) {
  const std::string line = control::setting("source") + "\n";
  std::vector<const char*> all{line.c_str()};
  all.insert(all.end(), texts, texts + count);
  return create(__func__, status, context, count + 1, all.data(), lengths);
}
EXPORT void* clCreateProgramWithBinary(Word a, Word b, Word c, Word d, Word e, Word f, int32_t* status) {
  return create(__func__, status, a, b, c, d, e, f);
}

EXPORT int32_t clBuildProgram(Word a, Word b, Word c, Word d, Word e, Word f) {
  return call(__func__, a, b, c, d, e, f);
}
EXPORT int32_t clSetKernelArg(Word a, Word b, Word c, Word d) { return call(__func__, a, b, c, d); }
EXPORT int32_t clEnqueueNDRangeKernel(Word a, Word b, Word c, Word d, Word e, const size_t* group, Word f, Word g,
                                      void** event) {
  control::note("launch " + std::to_string(group[0]) + " " + std::to_string(group[1]) + " " + std::to_string(group[2]));
  const int32_t status = call(__func__, a, b, c, d, e, group, f, g, event);
  if (status == 0 && event) keep(*event, "event");
  return status;
}
EXPORT int32_t clEnqueueWriteBuffer(Word a, Word b, uint32_t blocks, Word c, Word d, Word e, Word f, Word g, Word h) {
  if (blocks) control::note("wait");
  return call(__func__, a, b, blocks, c, d, e, f, g, h);
}
EXPORT int32_t clEnqueueReadBuffer(Word a, Word b, uint32_t blocks, Word c, Word d, Word e, Word f, Word g, Word h) {
  if (blocks) control::note("wait");
  return call(__func__, a, b, blocks, c, d, e, f, g, h);
}
EXPORT int32_t clEnqueueFillBuffer(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i) {
  return call(__func__, a, b, c, d, e, f, g, h, i);
}
EXPORT void* clEnqueueMapBuffer(Word a, Word b, uint32_t blocks, Word c, Word d, Word e, Word f, Word g, Word h,
                                int32_t* status) {
  if (blocks) control::note("wait");
  *status = kOutOfResources;
  return control::fails(__func__) ? nullptr : forward<void*>(__func__, a, b, blocks, c, d, e, f, g, h, status);
}
EXPORT int32_t clEnqueueUnmapMemObject(Word a, Word b, Word c, Word d, Word e, Word f) {
  return call(__func__, a, b, c, d, e, f);
}
EXPORT int32_t clFlush(Word queue) { return call(__func__, queue); }
// A queue that fails has still ended.
EXPORT int32_t clFinish(Word queue) {
  control::note("wait");
  const auto status = forward<int32_t>(__func__, queue);
  return control::fails(__func__) ? kOutOfResources : status;
}

EXPORT int32_t clReleaseContext(void* object) { return release(__func__, object); }
EXPORT int32_t clReleaseCommandQueue(void* object) { return release(__func__, object); }
EXPORT int32_t clReleaseMemObject(void* object) { return release(__func__, object); }
EXPORT int32_t clReleaseProgram(void* object) { return release(__func__, object); }
EXPORT int32_t clReleaseKernel(void* object) { return release(__func__, object); }
EXPORT int32_t clReleaseEvent(void* object) { return release(__func__, object); }

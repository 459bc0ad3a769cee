#include "opencl/context.h"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace offramp::delegate::opencl {
namespace {

constexpr size_t kLongestLog = 2000;

const std::map<std::string_view, const char*>& kernel_sources() {
  static const std::map<std::string_view, const char*> sources{
#include "kernel_sources.inc"
  };
  return sources;
}

}  // namespace

Context::Context(const Api& api, Hardware hardware, bool in_halves)
    : api(api), hardware(std::move(hardware)), in_halves(in_halves) {
  const intptr_t properties[] = {kContextPlatform, reinterpret_cast<intptr_t>(this->hardware.platform), 0};
  const auto complain = [](const char* text, const void*, size_t, void* self) {
    Context& context = *static_cast<Context*>(self);
    const std::lock_guard lock(context.mutex_);
    if (context.complaints_.size() < kLongestLog) context.complaints_.append("; ").append(text ? text : "");
  };
  Object device = this->hardware.device;
  context_ = create("clCreateContext", api.ReleaseContext, api.CreateContext, properties, 1, &device, +complain, this);
  const auto make_queue = [&](uint64_t flags) {
    return create("clCreateCommandQueue", api.ReleaseCommandQueue, api.CreateCommandQueue, context_.get(), device,
                  flags);
  };
  queue_ = make_queue(0);
  timed_queue_ = make_queue(kProfilingQueue);
}

Buffer Context::buffer(uint64_t flags, size_t bytes, const void* elements) {
  if (allocated_ + bytes > hardware.global_bytes) {
    throw std::runtime_error(fmt::format("it needs more than the device's {} bytes", hardware.global_bytes));
  }
  if (elements) flags |= kCopyFromHost;
  Handle handle =
      create("clCreateBuffer", api.ReleaseMemObject, api.CreateBuffer, context_.get(), flags, bytes, elements);
  allocated_ += bytes;
  return {handle.release(), [this, bytes](Object object) {
            allocated_ -= bytes;
            Releaser{api.ReleaseMemObject}(object);
          }};
}

Buffer Context::shared(const std::string& key, const std::function<Buffer()>& make) {
  if (Buffer known = weights_[key].lock()) return known;
  Buffer made = make();
  weights_[key] = made;
  return made;
}

void Context::forget_released() {
  std::erase_if(weights_, [](const auto& entry) { return entry.second.expired(); });
}

void Context::build(const std::string& key, Handle program, const std::string& options) {
  try {
    expect_success(api.BuildProgram(program.get(), 1, &hardware.device, options.c_str(), nullptr, nullptr),
                   "clBuildProgram");
  } catch (const std::runtime_error& error) {
    const std::string log = query_text(api.GetProgramBuildInfo, program.get(), hardware.device, info::kBuildLog);
    throw std::runtime_error(fmt::format("{}, on {}: {}", error.what(), key, log.substr(0, kLongestLog)));
  }
  programs_[key] = std::move(program);
}

Object Context::program(const Variant& variant) {
  if (!programs_.contains(variant.key())) {
    const char* const parts[] = {kernel_sources().at("common"), kernel_sources().at(variant.file)};
    // Otherwise 6 / 3 may be a little under 2, which a floor or a cast would show.
    const char* division =
        hardware.can_divide_exactly && variant.file == "map" ? " -cl-fp32-correctly-rounded-divide-sqrt" : "";
    // No fast maths: NaN and infinity must come out as they do on the CPU.
    build(variant.key(),
          create("clCreateProgramWithSource", api.ReleaseProgram, api.CreateProgramWithSource, context_.get(), 2, parts,
                 nullptr),
          fmt::format("-cl-std=CL1.2 -w -DHALF={:d} -DIS_CPU={:d}{}{}", in_halves, hardware.is_cpu, variant.macros,
                      division));
  }
  return programs_[variant.key()].get();
}

void Context::add_binary(const std::string& key, std::string_view binary) {
  if (programs_.contains(key)) return;
  const size_t size = binary.size();
  const char* bytes = binary.data();
  build(key,
        create("clCreateProgramWithBinary", api.ReleaseProgram, api.CreateProgramWithBinary, context_.get(), 1,
               &hardware.device, &size, &bytes, nullptr),
        "");
}

std::string Context::binary_of(const std::string& key) const {
  Object program = programs_.at(key).get();
  std::string binary(query<size_t>(api.GetProgramInfo, program, info::kBinarySizes), '\0');
  char* bytes = binary.data();
  expect_success(api.GetProgramInfo(program, info::kBinaries, sizeof(char*), static_cast<void*>(&bytes), nullptr),
                 "clGetProgramInfo");
  return binary;
}

std::string Context::take_complaints() {
  const std::lock_guard lock(mutex_);
  return std::exchange(complaints_, "");
}

size_t Context::source_hash() {
  size_t hash = 0;
  for (const auto& [name, text] : kernel_sources()) hash = 31 * hash + std::hash<std::string_view>()(text);
  return hash;
}

}  // namespace offramp::delegate::opencl

#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "common/fork.h"
#include "offramp/delegate/library.h"

// The part of libneuralnetworks.so that we call. It is declared here so that no NDK is needed, and so that one build
// serves every version of Android.

namespace offramp::delegate::nnapi {

/// A feature level. The first five are the API levels of the Android releases that brought them.
using Level = int64_t;
constexpr Level kLevel6 = 1000006;
constexpr Level kLevel7 = 1000007;

namespace abi {

struct Device;
struct Memory;
struct Model;
struct Compilation;
struct Execution;
struct Event;
struct Burst;

enum class Type : int32_t {
  float32 = 0,
  int32 = 1,
  tensor_float32 = 3,
  tensor_int32 = 4,
  tensor_uint8 = 5,
  boolean = 6,
  tensor_float16 = 8,
  tensor_bool = 9,
  float16 = 10,
  tensor_int8_per_channel = 11,
  tensor_int8 = 14,
};

enum class Activation : int32_t { none, relu, relu1, relu6 };
enum class Preference : int32_t { low_power, fast_single_answer, sustained_speed };
enum class DeviceType : int32_t { unknown, other, cpu, gpu, accelerator };
enum class Duration : int32_t { on_hardware, in_driver };

struct OperandType {
  Type type;
  uint32_t rank;
  const uint32_t* shape;
  float scale;
  int32_t zero_point;
};

struct ChannelScales {
  uint32_t axis;
  uint32_t count;
  const float* scales;
};

/// `setOperandValue` copies a value up to this size, and only points to a larger one.
constexpr size_t kMostCopiedBytes = 128;
constexpr size_t kTokenBytes = 32;
constexpr uint64_t kNoDuration = UINT64_MAX;

}  // namespace abi

/// Throws, in words, unless `status` is success.
void check_status(const char* function, int status);

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

/// Frees one kind of object.
template <class Object>
class Owner {
 public:
  Owner(const Library& library, const char* name, bool present = true)
      : free_(present ? library.get<void(Object*)>(name) : nullptr) {}

  Owned<Object> none() const { return {nullptr, free_}; }

  /// Calls a function that gives a new object through its last parameter.
  template <class Create, class... Arguments>
  Owned<Object> make(const Create& create, Arguments... arguments) const {
    Object* object = nullptr;
    const int status = create.unchecked(arguments..., &object);
    // Some functions give an object even where they fail.
    Owned<Object> owned(object, free_);
    check_status(create.name, status);
    return owned;
  }

 private:
  void (*free_)(Object*);
};

/// A function whose status cannot be ignored.
template <class... Parameters>
struct Function {
  Function(const Library& library, const char* symbol, bool present = true)
      : name(symbol), unchecked(present ? library.get<int(Parameters...)>(symbol) : nullptr) {}

  void operator()(Parameters... arguments) const { check_status(name, unchecked(arguments...)); }

  const char* name;
  int (*unchecked)(Parameters...);
};

/// A function that is newer than `level` must not be called.
inline constinit Home home{"NNAPI"};

struct Api {
  explicit Api(const std::string& path);

  Library library;
  /// Of the runtime. A device's may be lower.
  Level level;

  Function<uint32_t*> count_devices{library, "ANeuralNetworks_getDeviceCount", level >= 29};
  Function<uint32_t, abi::Device**> get_device{library, "ANeuralNetworks_getDevice", level >= 29};
  Function<const abi::Device*, const char**> device_name{library, "ANeuralNetworksDevice_getName", level >= 29};
  Function<const abi::Device*, const char**> device_version{library, "ANeuralNetworksDevice_getVersion", level >= 29};
  Function<const abi::Device*, abi::DeviceType*> device_type{library, "ANeuralNetworksDevice_getType", level >= 29};
  Function<const abi::Device*, Level*> device_level{library, "ANeuralNetworksDevice_getFeatureLevel", level >= 29};

  Owner<abi::Memory> memories{library, "ANeuralNetworksMemory_free"};
  Function<size_t, int, int, size_t, abi::Memory**> create_memory{library, "ANeuralNetworksMemory_createFromFd"};

  Owner<abi::Model> models{library, "ANeuralNetworksModel_free"};
  Function<abi::Model**> create_model{library, "ANeuralNetworksModel_create"};
  Function<abi::Model*, const abi::OperandType*> add_operand{library, "ANeuralNetworksModel_addOperand"};
  Function<abi::Model*, int32_t, const void*, size_t> set_value{library, "ANeuralNetworksModel_setOperandValue"};
  Function<abi::Model*, int32_t, const abi::Memory*, size_t, size_t> set_shared_value{
      library, "ANeuralNetworksModel_setOperandValueFromMemory"};
  Function<abi::Model*, int32_t, const abi::ChannelScales*> set_channel_scales{
      library, "ANeuralNetworksModel_setOperandSymmPerChannelQuantParams", level >= 29};
  Function<abi::Model*, int32_t, uint32_t, const uint32_t*, uint32_t, const uint32_t*> add_operation{
      library, "ANeuralNetworksModel_addOperation"};
  Function<abi::Model*, uint32_t, const uint32_t*, uint32_t, const uint32_t*> identify_inputs_and_outputs{
      library, "ANeuralNetworksModel_identifyInputsAndOutputs"};
  Function<abi::Model*, bool> relax{library, "ANeuralNetworksModel_relaxComputationFloat32toFloat16", level >= 28};
  Function<abi::Model*> finish_model{library, "ANeuralNetworksModel_finish"};
  Function<const abi::Model*, const abi::Device* const*, uint32_t, bool*> supported_operations{
      library, "ANeuralNetworksModel_getSupportedOperationsForDevices", level >= 29};

  Owner<abi::Compilation> compilations{library, "ANeuralNetworksCompilation_free"};
  Function<abi::Model*, abi::Compilation**> create_compilation{library, "ANeuralNetworksCompilation_create"};
  Function<abi::Model*, const abi::Device* const*, uint32_t, abi::Compilation**> create_compilation_for{
      library, "ANeuralNetworksCompilation_createForDevices", level >= 29};
  Function<abi::Compilation*, abi::Preference> set_preference{library, "ANeuralNetworksCompilation_setPreference"};
  Function<abi::Compilation*, const char*, const uint8_t*> set_caching{library, "ANeuralNetworksCompilation_setCaching",
                                                                       level >= 29};
  Function<abi::Compilation*> finish_compilation{library, "ANeuralNetworksCompilation_finish"};

  Owner<abi::Execution> executions{library, "ANeuralNetworksExecution_free"};
  Function<abi::Compilation*, abi::Execution**> create_execution{library, "ANeuralNetworksExecution_create"};
  using SetBuffer = Function<abi::Execution*, int32_t, const abi::OperandType*, const abi::Memory*, size_t, size_t>;
  SetBuffer set_input{library, "ANeuralNetworksExecution_setInputFromMemory"};
  SetBuffer set_output{library, "ANeuralNetworksExecution_setOutputFromMemory"};
  Function<abi::Execution*, bool> set_reusable{library, "ANeuralNetworksExecution_setReusable", level >= 31};
  Function<abi::Execution*, bool> measure{library, "ANeuralNetworksExecution_setMeasureTiming", level >= 29};
  Function<const abi::Execution*, abi::Duration, uint64_t*> duration{library, "ANeuralNetworksExecution_getDuration",
                                                                     level >= 29};

  Owner<abi::Event> events{library, "ANeuralNetworksEvent_free"};
  Function<abi::Execution*, abi::Event**> start_compute{library, "ANeuralNetworksExecution_startCompute"};
  Function<abi::Event*> wait{library, "ANeuralNetworksEvent_wait"};

  Owner<abi::Burst> bursts{library, "ANeuralNetworksBurst_free", level >= 29};
  Function<abi::Compilation*, abi::Burst**> create_burst{library, "ANeuralNetworksBurst_create", level >= 29};
  Function<abi::Execution*, abi::Burst*> burst_compute{library, "ANeuralNetworksExecution_burstCompute", level >= 29};
};

}  // namespace offramp::delegate::nnapi

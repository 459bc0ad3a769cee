// Stands between Offramp and a real QNN backend, to note what the backend is told and to fail as a phone's can.
//
// Settings, besides those of control.h:
//   backend   the real library
//   kind      the backend's number that it reports; for any but the HTP's, it has no devices
//   core      the minor version of the interface that it reports
//   build     the release that it reports
//   code      what a call that fails returns; "skeleton" also logs what a phone without one does

#include <dlfcn.h>

#include <cstdarg>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>

#include "loops/control.h"

namespace {

using Status = uint64_t;
using Log = void (*)(const char*, uint32_t, uint64_t, va_list);

struct Provider {
  uint32_t kind;
  const char* name;
  uint32_t versions[6];
  void* slots[44];
};
enum Slot {
  kBuild = 4,
  kRegister = 5,
  kListOps = 6,
  kValidate = 7,
  kCreateContext = 9,
  kLoadContext = 13,
  kFreeContext = 14,
  kCreateGraph = 15,
  kAddOp = 18,
  kFinalize = 19,
  kRun = 21,
  kCreateLog = 25,
  kPower = 39,
  kCreateDevice = 40,
  kFreeDevice = 43
};
constexpr uint32_t kHtp = 6;

struct Config {
  uint32_t kind;
  const uint32_t* words;
};

struct Op {
  uint32_t version;
  const char *name, *package, *type;
  uint64_t rest[6];
};

const Provider* real;
Provider shown;
Log logger;
bool has_package;
std::map<void*, std::unique_ptr<control::Live>> contexts, devices;

template <class... Arguments>
Status forward(Slot slot, Arguments... arguments) {
  return reinterpret_cast<Status (*)(Arguments...)>(real->slots[slot])(arguments...);
}

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): the callback needs a va_list
void log_error(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  logger(format, 1, 0, arguments);
  va_end(arguments);
}

Status failure() {
  const std::string code = control::setting("code", "1002");
  if (code != "skeleton") return std::stoul(code);
  log_error("QnnDsp <E> Failed to load skel, error: %d", 4000);
  return 14001;
}

Status get_build(const char** build) {
  static const std::string shown_build = control::setting("build");
  *build = shown_build.c_str();
  return shown_build.empty() ? forward(kBuild, build) : 0;
}

Status create_log(Log callback, uint32_t level, void** log) {
  return forward(kCreateLog, logger = callback, level, log);
}

Status create_device(void* log, const Config* const* configs, void** device) {
  if (shown.kind != kHtp) return 1000;
  if (control::fails(__func__)) return failure();
  control::note("soc " + std::to_string(configs[0]->words[1]) + " " + std::to_string(configs[0]->words[2]));
  const Status status = forward(kCreateDevice, log, configs, device);
  if (!status) devices[*device] = std::make_unique<control::Live>("device");
  return status;
}

Status free_device(void* device) {
  devices.erase(device);
  return forward(kFreeDevice, device);
}

Status create_context(void* backend, void* device, void* configs, void** context) {
  if (control::fails(__func__)) return failure();
  const Status status = forward(kCreateContext, backend, device, configs, context);
  if (!status) contexts[*context] = std::make_unique<control::Live>("context");
  return status;
}

Status load_context(void* backend, void* device, void* configs, void* bytes, uint64_t size, void** context,
                    void* profile) {
  if (control::fails(__func__)) return failure();
  const Status status = forward(kLoadContext, backend, device, configs, bytes, size, context, profile);
  if (!status) contexts[*context] = std::make_unique<control::Live>("context");
  return status;
}

Status free_context(void* context, void* profile) {
  contexts.erase(context);
  return forward(kFreeContext, context, profile);
}

Status create_graph(void* context, const char* name, const Config* const* configs, void** graph) {
  if (control::fails(__func__)) return failure();
  for (const Config* const* config = configs; config && *config; ++config) {
    const uint32_t* words = (*config)->words;
    std::string note = "graph config " + std::to_string(words[0]);
    if (shown.kind == kHtp) {
      float amount = 0;
      std::memcpy(&amount, &words[3], sizeof amount);
      note += " " + std::to_string(words[2]) + " " + std::to_string(static_cast<int>(amount));
    }
    control::note(note);
  }
  return forward(kCreateGraph, context, name, shown.kind == kHtp ? configs : nullptr, graph);
}

Status register_package(void* /*backend*/, const char* path, const char* provider, const char* target) {
  control::note(std::string("package ") + path + " " + provider + " " + (target ? target : "-"));
  has_package = true;
  return 0;
}

Status list_ops(void* /*backend*/, uint32_t* count, const char* const** names) {
  static const char* const ops[] = {"qti.aisw", "Relu", "", "Mine", "Relu", ""};
  *count = has_package ? 2 : 1;
  *names = ops;
  return 0;
}

Op built_in(Op op) {
  op.package = "qti.aisw";
  return op;
}

Status validate_op(void* backend, Op op) { return forward(kValidate, backend, built_in(op)); }

Status add_op(void* graph, Op op) {
  if (control::fails(__func__)) return failure();
  control::note(std::string("op ") + op.package + " " + op.type);
  return forward(kAddOp, graph, built_in(op));
}

Status finalize(void* graph, void* profile, void* signal) {
  return control::fails(__func__) ? failure() : forward(kFinalize, graph, profile, signal);
}

Status run(void* graph, void* inputs, uint32_t input_count, void* outputs, uint32_t output_count, void* profile,
           void* signal) {
  if (control::fails(__func__)) return failure();
  return forward(kRun, graph, inputs, input_count, outputs, output_count, profile, signal);
}

Status create_voter(uint32_t /*device*/, uint32_t /*core*/, uint32_t* voter) {
  *voter = 77;
  return 0;
}

Status free_voter(uint32_t voter) {
  control::note("withdrew " + std::to_string(voter));
  return 0;
}

Status vote(uint32_t /*voter*/, const uint32_t* const* votes) {
  std::string note = "vote";
  for (int i = 0; i < 17; ++i) note += " " + std::to_string(votes[0][i]);
  control::note(note);
  return 0;
}

template <class Function>
void* erased(Function* function) {
  return reinterpret_cast<void*>(function);
}

Status get_power(void* const** power) {
  static void* const table[] = {nullptr, erased(create_voter), erased(free_voter), erased(vote)};
  *power = table;
  return 0;
}

// What the backend prints as it loads should come as this library loads.
__attribute__((constructor)) void load_early() {
  if (const char* path = std::getenv("TEST_DRIVER_BACKEND")) dlopen(path, RTLD_NOW);
}

}  // namespace

TEST_DRIVER_EXPORT Status QnnInterface_getProviders(const Provider* const** providers, uint32_t* count) {
  void* library = dlopen(control::setting("backend").c_str(), RTLD_NOW);
  if (!library) return 1009;
  reinterpret_cast<decltype(&QnnInterface_getProviders)>(dlsym(library, __func__))(providers, count);
  real = **providers;
  shown = *real;
  shown.kind = std::stoul(control::setting("kind", std::to_string(real->kind)));
  shown.versions[1] = std::stoul(control::setting("core", std::to_string(real->versions[1])));
  shown.slots[kBuild] = erased(get_build);
  shown.slots[kRegister] = erased(register_package);
  shown.slots[kListOps] = erased(list_ops);
  shown.slots[kValidate] = erased(validate_op);
  shown.slots[kCreateContext] = erased(create_context);
  shown.slots[kLoadContext] = erased(load_context);
  shown.slots[kFreeContext] = erased(free_context);
  shown.slots[kCreateGraph] = erased(create_graph);
  shown.slots[kAddOp] = erased(add_op);
  shown.slots[kFinalize] = erased(finalize);
  shown.slots[kRun] = erased(run);
  shown.slots[kCreateLog] = erased(create_log);
  shown.slots[kPower] = erased(get_power);
  shown.slots[kCreateDevice] = erased(create_device);
  shown.slots[kFreeDevice] = erased(free_device);
  static const Provider* const list[] = {&shown};
  *providers = list;
  *count = 1;
  return 0;
}

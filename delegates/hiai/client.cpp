#include "hiai/client.h"

#include <fmt/core.h>

#include "hiai/model.h"

namespace offramp::delegate::hiai {
namespace {

Library open_library(const std::optional<std::string>& path) {
  if (path) return home.load(*path);
  for (const char* place : {"/vendor/lib64/libai_client.so", "/system/lib64/libhiai_foundation.huawei.so"}) {
    if (dlopen(place, RTLD_NOW | RTLD_LOCAL)) return home.load(place);
  }
  return home.load("libai_client.so");
}

std::string supported_rom(const Library& library) {
  const char* version = library.get<const char*()>("HIAI_GetVersion")();
  std::string rom = version ? version : "";
  require(!rom.empty() && !rom.starts_with("000."), "HiAI says that this device has no NPU");
  // These take the current dialect, but are outside the numbering by which the reference says when each op came.
  require(!rom.starts_with("100.100.") && !rom.starts_with("100.151.") && !rom.starts_with("100.211."),
          fmt::format("HiAI's ROM {} is a third party's, and Huawei does not say which ops it has", rom));
  require(
      rom >= "100.333" && !rom.starts_with("100.500"),
      fmt::format("HiAI's ROM {} takes only an older dialect of ops; 100.333, or 100.510 or later, is needed", rom));
  return rom;
}

std::optional<TypesApi> find_types_api(const Library& library) {
  try {
    return TypesApi{library};
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

void require_success(bool succeeded, const char* what, int status) {
  if (!succeeded) throw std::runtime_error(fmt::format("HiAI could not {} (status {})", what, status));
}

bool sizes_match(const std::vector<Tensor>& tensors, int count, const int* shapes) {
  if (static_cast<size_t>(count) != tensors.size()) return false;
  return std::ranges::all_of(tensors, [&](const Tensor& tensor) {
    shapes += 4;
    return tensor.shape == Ints(shapes - 4, shapes);
  });
}

bool types_match(const std::vector<Tensor>& tensors, const TypesApi& api, void* info, Side side) {
  if (static_cast<size_t>(api.count(info, side)) != tensors.size()) return false;
  int index = 0;
  return std::ranges::all_of(tensors, [&](const Tensor& tensor) {
    const TensorDescription* description = api.tensor(info, side, index++);
    return description && description->type == type_code(tensor.dtype);
  });
}

}  // namespace

Client::Client(const std::optional<std::string>& path) : Client(open_library(path)) {}

Client::Client(const Library& library) : rom_(supported_rom(library)), api_{library}, types_(find_types_api(library)) {}

Handle Client::create_manager() const {
  // Without a listener, each call returns when its work is done.
  return api_.new_manager(nullptr);
}

std::string Client::build(std::string encoded) const {
  constexpr int ir_framework = 7;
  require(encoded.size() <= 2 * greatest_model, "a HiAI model holds at most 200 MB of 16-bit weights");
  // Nothing tells the size beforehand. Pages that stay untouched cost nothing.
  const std::unique_ptr<char[]> room(new char[greatest_model]);
  MemBuffer source{static_cast<unsigned>(encoded.size()), encoded.data()}, target{greatest_model, room.get()};
  MemBuffer* sources = &source;
  unsigned size = 0;
  const Handle manager = create_manager();
  const int status = api_.build(manager.get(), ir_framework, &sources, 1U, &target, &size);
  require_success(status == 0 && size > 0 && size <= greatest_model, "build the model", status);
  return {room.get(), size};
}

bool Client::is_compatible(std::string& built) const {
  const Handle manager = create_manager();
  return api_.is_compatible(manager.get(), built.data(), static_cast<uint32_t>(built.size()));
}

TensorBuffer::TensorBuffer(const Client& client, const Ints& shape, size_t bytes)
    : handle_(client.api_.new_tensor(static_cast<int>(shape[0]), static_cast<int>(shape[1]), static_cast<int>(shape[2]),
                                     static_cast<int>(shape[3]), static_cast<int>(bytes))) {
  void* data = client.api_.tensor_data(handle());
  require(data && client.api_.tensor_size(handle()) >= static_cast<int>(bytes), "HiAI gave no memory for a tensor");
  bytes_ = {static_cast<std::byte*>(data), bytes};
}

Manager::Manager(const Client& client, std::span<BuiltModel> models, int32_t frequency)
    : manager_(client.create_manager()), loaded_(nullptr, client.api_.unload.function), client_(&client) {
  constexpr int32_t high = 3;
  if (client.rom() < "100.500.010") frequency = std::min(frequency, high);
  std::vector<Handle> owners;
  std::vector<void*> buffers;
  for (BuiltModel& model : models) {
    owners.push_back(
        client.api_.new_model(model.name.c_str(), model.bytes.data(), static_cast<int>(model.bytes.size()), frequency));
    buffers.push_back(owners.back().get());
  }
  const int status = client.api_.load(manager_.get(), buffers.data(), static_cast<int>(buffers.size()));
  require_success(status >= 0, "load the model", status);
  loaded_.reset(manager_.get());
  for (const BuiltModel& model : models) {
    require_shapes(model);
    require_types(model);
  }
}

// The ROM infers all shapes itself. Where it reads an op otherwise than we meant it, they are the likeliest sign.
void Manager::require_shapes(const BuiltModel& model) const {
  const Handle handle = client_->api_.describe(manager_.get(), model.name.c_str());
  const auto& info = *static_cast<const ModelTensorInfo*>(handle.get());
  require(sizes_match(model.inputs, info.input_count, info.input_shapes) &&
              sizes_match(model.outputs, info.output_count, info.output_shapes),
          "HiAI built a model whose inputs or outputs have other shapes");
}

// Floats and int32 have one size, so nothing else would show that the ROM took one for the other.
void Manager::require_types(const BuiltModel& model) const {
  const std::optional<TypesApi>& api = client_->types_;
  if (!api) return;
  const Handle info = api->describe.or_null(manager_.get(), model.name.c_str());
  // The DDK, too, goes on without them.
  if (!info) return;
  require(types_match(model.inputs, *api, info.get(), Side::inputs) &&
              types_match(model.outputs, *api, info.get(), Side::outputs),
          "HiAI built a model whose inputs or outputs have other element types");
}

void Manager::run(const std::string& name, std::vector<void*>& inputs, std::vector<void*>& outputs) const {
  constexpr int no_timeout = 0;
  const int status = client_->api_.run(manager_.get(), inputs.data(), static_cast<int>(inputs.size()), outputs.data(),
                                       static_cast<int>(outputs.size()), no_timeout, name.c_str());
  require_success(status >= 0, "run the model", status);
}

}  // namespace offramp::delegate::hiai

#pragma once

#include <optional>

#include "common/fork.h"
#include "hiai/api.h"

namespace offramp::delegate::hiai {

inline constinit Home home{"HiAI"};

/// In bytes, once it is built.
constexpr size_t greatest_model = size_t{200} << 20;

class Client {
 public:
  /// Throws where there is no library, where it lacks a function, or where there is no NPU that takes our models.
  explicit Client(const std::optional<std::string>& path);

  /// Such as "100.600.020.100". Later versions compare as greater.
  const std::string& rom() const { return rom_; }

  /// Compiles an encoded model for this device.
  std::string build(std::string encoded) const;
  bool is_compatible(std::string& built) const;

 private:
  friend class Manager;
  friend class TensorBuffer;

  explicit Client(const Library& library);

  Handle create_manager() const;

  // First, since its age is the better reason to decline a ROM that also lacks functions.
  std::string rom_;
  Api api_;
  std::optional<TypesApi> types_;
};

/// Memory that the NPU shares, for one input or output.
class TensorBuffer {
 public:
  /// The shape has four axes.
  TensorBuffer(const Client& client, const Ints& shape, size_t bytes);

  void* handle() const { return handle_.get(); }
  std::span<std::byte> bytes() const { return bytes_; }

 private:
  Handle handle_;
  std::span<std::byte> bytes_;
};

struct BuiltModel {
  std::string name;
  std::string bytes;
  /// Of four axes each.
  std::vector<Tensor> inputs{};
  std::vector<Tensor> outputs{};
};

/// Models that are loaded together, and run by name.
class Manager {
 public:
  static constexpr size_t most_models = 20;

  /// The models' bytes must outlive it.
  Manager(const Client& client, std::span<BuiltModel> models, int32_t frequency);

  void run(const std::string& name, std::vector<void*>& inputs, std::vector<void*>& outputs) const;

 private:
  void require_shapes(const BuiltModel& model) const;
  void require_types(const BuiltModel& model) const;

  Handle manager_;
  /// Unloads the models, before the manager goes.
  std::unique_ptr<void, int (*)(void*)> loaded_;
  const Client* client_;
};

}  // namespace offramp::delegate::hiai

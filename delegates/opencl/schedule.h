#pragma once

#include "offramp/delegate/graph.h"
#include "opencl/context.h"

// What the emitters make of graphs. It is plain data, so that checking a node never calls the driver.

namespace offramp::delegate::opencl {

/// A place in `Schedule::storages`. A negative one is a null pointer.
struct Slot {
  int index = -1;
};

struct Storage {
  enum class Kind {
    scratch,   ///< Lives from its first launch to its last, in the arena.
    constant,  ///< Has `elements`.
    prepared,  ///< Is written once, by one of `Schedule::preparations`.
    input,
    output,
  };

  Kind kind;
  size_t bytes;
  const void* elements = nullptr;
  std::shared_ptr<const void> owner{};
};

/// A buffer, or the bytes of a scalar or a vector.
using Argument = std::variant<Slot, std::string>;

template <class T, size_t kCount>
Argument vector_of(const std::array<T, kCount>& values) {
  return std::string(reinterpret_cast<const char*>(values.data()), sizeof(values));
}

/// An int, or a vector of them.
template <class... Numbers>
Argument ints(Numbers... numbers) {
  return vector_of(std::array{static_cast<int32_t>(numbers)...});
}

template <class... Numbers>
Argument floats(Numbers... numbers) {
  return vector_of(std::array{static_cast<float>(numbers)...});
}

struct Launch {
  Variant variant;
  const char* kernel;
  /// Its work-items along each dimension or, for a product, its result's columns, rows and planes.
  std::array<int64_t, 3> extent;
  std::vector<Argument> arguments;
  /// The size of work-group that it counts on. 0 for any.
  size_t group = 0;
  /// Of a product, which is tiled and tuned. 0 for any other.
  int64_t multiplications = 0;
  /// Of a product: the same for those that take about the same time.
  std::string sizes{};
  bool is_depthwise = false;
  /// Its place in its graph.
  int64_t node = -1;
};

/// The places of its buffers in `Schedule::storages`.
inline std::vector<int> storages_of(const Launch& launch) {
  std::vector<int> storages;
  for (const Argument& argument : launch.arguments) {
    if (const Slot* slot = std::get_if<Slot>(&argument); slot && slot->index >= 0) storages.push_back(slot->index);
  }
  return storages;
}

/// The bytes of its arguments, but for buffers.
inline std::string values_of(const Launch& launch) {
  std::string bytes;
  for (const Argument& argument : launch.arguments) {
    if (const auto* value = std::get_if<std::string>(&argument)) bytes += *value;
  }
  return bytes;
}

/// One graph.
struct Routine {
  std::vector<Launch> launches;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
};

struct Schedule {
  std::vector<Storage> storages;
  std::vector<Launch> preparations;
  std::vector<Routine> routines;
};

/// Throws, with the reason, for a node that the device cannot be given.
Schedule make_schedule(std::span<const Graph> graphs, const Hardware& hardware);

inline int64_t parts_of(int64_t count, int64_t size) { return (count + size - 1) / size; }

}  // namespace offramp::delegate::opencl

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// A make-believe accelerator, with one memory of floats and five instructions. It stands where a vendor's library
// would, and knows nothing of Offramp.

namespace toy {

/// A stretch of the memory.
struct Place {
  int64_t start = 0;
  int64_t size = 0;
};

enum class Opcode : int64_t {
  relu,
  add,       ///< `b` is repeated until it is as long as `a`
  multiply,  ///< likewise
  product,   ///< of a[rows][width] and the transpose of b[columns][width]
  softmax,   ///< of each `width` elements
};

struct Instruction {
  Opcode opcode;
  Place result;
  Place a;
  Place b{};
  int64_t width = 0;
  /// For the caller's own use.
  int64_t tag = 0;
};

struct Program {
  std::vector<Instruction> instructions;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  std::vector<float> memory;
};

inline void softmax(const float* x, int64_t width, float* y) {
  const float greatest = *std::max_element(x, x + width);
  std::transform(x, x + width, y, [&](float value) { return std::exp(value - greatest); });
  const float sum = std::accumulate(y, y + width, 0.0F);
  std::transform(y, y + width, y, [&](float value) { return value / sum; });
}

inline void execute(const Instruction& instruction, float* memory) {
  const float* a = memory + instruction.a.start;
  const float* b = memory + instruction.b.start;
  float* result = memory + instruction.result.start;
  const int64_t size = instruction.result.size;
  const int64_t width = instruction.width;
  switch (instruction.opcode) {
    case Opcode::relu:
      for (int64_t i = 0; i < size; ++i) result[i] = std::max(a[i], 0.0F);
      break;
    case Opcode::add:
      for (int64_t i = 0; i < size; ++i) result[i] = a[i] + b[i % instruction.b.size];
      break;
    case Opcode::multiply:
      for (int64_t i = 0; i < size; ++i) result[i] = a[i] * b[i % instruction.b.size];
      break;
    case Opcode::product:
      for (int64_t i = 0, columns = instruction.b.size / width; i < size; ++i) {
        const float* row = a + i / columns * width;
        result[i] = std::inner_product(row, row + width, b + i % columns * width, 0.0F);
      }
      break;
    case Opcode::softmax:
      for (int64_t i = 0; i < size; i += width) softmax(a + i, width, result + i);
      break;
  }
}

template <class T>
void write(const std::vector<T>& items, std::string& bytes) {
  const uint64_t count = items.size();
  bytes.append(reinterpret_cast<const char*>(&count), sizeof(count));
  bytes.append(reinterpret_cast<const char*>(items.data()), count * sizeof(T));
}

template <class T>
std::vector<T> read(std::string_view& bytes) {
  uint64_t count = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&count), sizeof(count)));
  if (count > bytes.size() / sizeof(T)) throw std::runtime_error("the saved program is cut short");
  std::vector<T> items(count);
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(items.data()), count * sizeof(T)));
  return items;
}

/// Appends to `bytes`.
inline void save_program(const Program& program, std::string& bytes) {
  write(program.instructions, bytes);
  write(program.inputs, bytes);
  write(program.outputs, bytes);
  write(program.memory, bytes);
}

/// Whether `execute` stays within the memory.
inline bool is_sound(const Program& program) {
  const auto is_within = [&](Place place) {
    return place.start >= 0 && place.size >= 0 && place.size <= std::ssize(program.memory) - place.start;
  };
  const auto can_run = [&](const Instruction& instruction) {
    const auto& [opcode, result, a, b, width, tag] = instruction;
    if (!is_within(result) || !is_within(a) || !is_within(b)) return false;
    if (opcode == Opcode::product) {
      return width > 0 && b.size >= width && result.size / (b.size / width) == a.size / width &&
             result.size % (b.size / width) == 0;
    }
    if (a.size != result.size) return false;
    if (opcode == Opcode::softmax) return width > 0 && a.size % width == 0;
    return opcode == Opcode::relu || b.size > 0;
  };
  return std::ranges::all_of(program.instructions, can_run) && std::ranges::all_of(program.inputs, is_within) &&
         std::ranges::all_of(program.outputs, is_within);
}

/// Takes one from the front of `bytes`, which may hold anything.
inline Program load_program(std::string_view& bytes) {
  Program program{read<Instruction>(bytes), read<Place>(bytes), read<Place>(bytes), read<float>(bytes)};
  if (!is_sound(program)) throw std::runtime_error("the saved program is damaged");
  return program;
}

}  // namespace toy

#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "base/memory.h"
#include "base/sizes.h"

namespace offramp::format {

constexpr uint32_t kVersion = 1;

constexpr int64_t kMostEntries = 4096;

/// As in PNG, the line ends and the high bit show when a file has been copied as text.
constexpr std::array<char, 8> kMagic{'\x89', 'O', 'F', 'R', '\r', '\n', '\x1a', '\n'};

/// The program follows it, and the data follows that from the next multiple of `kAlignment`.
struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kVersion;
  uint32_t program_size = 0;
  /// Of all from the next field to the program's end.
  uint64_t program_checksum = 0;
  uint64_t file_size = 0;
  /// Of all after the program.
  uint64_t data_checksum = 0;

  size_t program_end() const { return sizeof(Header) + program_size; }
  size_t data_start() const { return round_up(static_cast<int64_t>(program_end()), kAlignment); }
};
static_assert(sizeof(Header) == 40 && std::endian::native == std::endian::little);

constexpr std::array<std::string_view, 3> kPortKinds{"tensor", "sequence", "variable"};

// The places of the fields in ofr.fbs.
// clang-format off
namespace range { enum : uint8_t { offset, size }; }
namespace packing { enum : uint8_t { key, weights, index, pieces, rows, flip }; }
namespace weights { enum : uint8_t { dtype, size, plain, packings }; }
namespace tensor { enum : uint8_t { name, type, weights, shape }; }
namespace attribute { enum : uint8_t { name, integer, real, integers, text }; }
namespace step { enum : uint8_t { op, attributes, inputs, outputs, sources, bodies }; }
namespace text { enum : uint8_t { text }; }
namespace output { enum : uint8_t { name, tensor, axis_names }; }
namespace program { enum : uint8_t { tensors, inputs, steps, outputs }; }
namespace quantization { enum : uint8_t { scales, zero_points, axis }; }
namespace port { enum : uint8_t { name, kind, optional, alias, quantization, squeezed }; }
namespace feedback { enum : uint8_t { output, input, variable }; }
namespace input_size { enum : uint8_t { input, axis, size }; }
namespace entry { enum : uint8_t { name, program, inputs, outputs, state, variants, sizes }; }
namespace bundle { enum : uint8_t { key, bytes }; }
namespace file { enum : uint8_t { release, target, delegates, weights, entries, variables, bundles }; }
// clang-format on

}  // namespace offramp::format

// The file is a magic string, two version bytes, the header's length, the header, and the elements.
// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }

#include "npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "fail.h"
#include "options.h"
#include "parse.h"
#include "printable.h"
#include "text.h"

namespace offramp::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMostAxes = 64;  // as in NumPy

/// NumPy has no bfloat16 of its own, and saves that of ml_dtypes as two plain bytes.
constexpr std::array<std::pair<std::string_view, DType>, 13> kTypeCodes{{
    {"f4", DType::float32},
    {"f8", DType::float64},
    {"f2", DType::float16},
    {"V2", DType::bfloat16},
    {"i1", DType::int8},
    {"i2", DType::int16},
    {"i4", DType::int32},
    {"i8", DType::int64},
    {"u1", DType::uint8},
    {"u2", DType::uint16},
    {"u4", DType::uint32},
    {"u8", DType::uint64},
    {"b1", DType::boolean},
}};

struct Header {
  DType dtype = DType::float32;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

std::string_view take(std::string_view& file, size_t count) {
  if (count > file.size()) bad_input("the .npy file is truncated: it ends within its header");
  const std::string_view taken = file.substr(0, count);
  file.remove_prefix(count);
  return taken;
}

std::string_view take_header_text(std::string_view& file) {
  if (!is_npy(file)) bad_input("it starts with \"{}\"; expected a .npy file", printable(file.substr(0, 24)));
  const std::string_view start = take(file, kMagic.size() + 2);
  const int major = static_cast<unsigned char>(start[kMagic.size()]);
  if (major < 1 || major > 3) fail(ErrorCode::unsupported, "the .npy version is {}; expected 1, 2 or 3", major);
  const std::string_view length_bytes = take(file, major == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > kLongestNpyHeader) {
    fail(ErrorCode::limit, "the .npy header has {} bytes; the limit is {}", length, kLongestNpyHeader);
  }
  return take(file, length);
}

[[noreturn]] void bad_header(std::string_view header, std::string_view expected) {
  bad_input("the .npy header is \"{}\"; expected {} in it", printable(trim(header.substr(0, 200))), expected);
}

/// The header from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) bad_header(header, key);
  return trim(header.substr(colon + 1));
}

Shape parse_shape(std::string_view header) {
  const std::string_view value = value_of(header, "shape");
  const size_t end = value.find(')');
  if (!value.starts_with('(') || end == std::string_view::npos) bad_header(header, "a shape such as (1, 3)");
  std::string sizes(trim(value.substr(1, end - 1)));
  std::erase(sizes, 'L');  // Python 2's mark of a long integer
  if (sizes.empty()) return {};
  if (sizes.ends_with(',')) sizes.pop_back();
  const std::optional<Shape> shape = parse_numbers<int64_t>(sizes, ',');
  if (!shape || *std::min_element(shape->begin(), shape->end()) < 0) bad_header(header, "a shape such as (1, 3)");
  if (shape->size() > kMostAxes)
    fail(ErrorCode::limit, "the array has {} axes; the limit is {}", shape->size(), kMostAxes);
  return *shape;
}

Header parse_header(std::string_view text) {
  const std::string_view type = value_of(text, "descr");  // '<f4', with its quotes
  if (type.starts_with("'|O")) {
    bad_input("the array holds pickled Python objects; expected numbers. Are its rows of different lengths?");
  }
  const auto* known = std::find_if(kTypeCodes.begin(), kTypeCodes.end(), [&](const auto& entry) {
    return type.size() >= 5 && type[4] == type[0] && type.substr(2, 2) == entry.first;
  });
  if (known == kTypeCodes.end()) bad_header(text, "a type of floats, integers or booleans");
  const std::string_view order = value_of(text, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) bad_header(text, "a fortran_order of True or False");
  return {known->second, type[1] == '>', order.starts_with("True"), parse_shape(text)};
}

/// Copies elements of `width` bytes that lie with the first axis fastest, so that the last is.
void copy_transposed(std::string_view from, Tensor& to, size_t width) {
  const Shape& shape = to.shape();
  auto* elements = static_cast<char*>(to.mutable_data());
  for (int64_t source = 0; source < to.size(); ++source) {
    int64_t target = 0;
    int64_t rest = source;
    for (const int64_t size : shape) {
      target = target * size + rest % size;
      rest /= size;
    }
    std::memcpy(elements + target * width, &from[source * width], width);
  }
}

}  // namespace

bool is_npy(std::string_view file) { return file.starts_with(kMagic); }

Tensor decode_npy(std::string_view file) {
  const Header header = parse_header(take_header_text(file));
  const Tensor stored = Tensor::view(header.dtype, header.shape, file.data());
  if (file.size() < stored.byte_size()) {
    bad_input("the .npy file is truncated: it has {} bytes of elements; expected {} for {}", file.size(),
              stored.byte_size(), type_text(stored));
  }
  Tensor tensor = stored.clone();
  const size_t width = bit_width(header.dtype) / 8;
  if (header.fortran_order) copy_transposed(file, tensor, width);

  const std::span bytes(static_cast<char*>(tensor.mutable_data()), tensor.byte_size());
  if (header.big_endian) {
    for (auto first = bytes.begin(); first != bytes.end(); first += width) std::reverse(first, first + width);
  }
  if (header.dtype == DType::boolean) {
    for (char& byte : bytes) byte = static_cast<char>(byte != 0);
  }
  return tensor;
}

std::string encode_npy(const Tensor& tensor) {
  const auto* known = std::find_if(kTypeCodes.begin(), kTypeCodes.end(),
                                   [&](const auto& entry) { return entry.second == tensor.dtype(); });
  if (known == kTypeCodes.end()) {
    fail(ErrorCode::unsupported, "the command line does not write {} elements; use Python or C++",
         to_string(tensor.dtype()));
  }
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += fmt::format("{}, ", size);
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", known->first, sizes);
  // Spaces and a line feed bring the elements to a multiple of 64 bytes.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ').push_back('\n');

  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  file += header;
  return file.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
}

}  // namespace offramp::cli

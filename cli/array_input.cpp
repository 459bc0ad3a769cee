#include "array_input.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "fail.h"
#include "npy.h"
#include "npz.h"
#include "printable.h"
#include "shapes.h"
#include "text.h"

namespace offramp::cli {
namespace {

/// What a file that cannot be an input is, as far as its start tells.
std::string other_file_text(std::string_view file) {
  struct Kind {
    size_t offset;
    std::string_view mark;
    std::string_view name;
  };
  using namespace std::string_view_literals;
  constexpr Kind kKinds[] = {
      {0, "version https://git-lfs.", "a Git LFS pointer (`git lfs pull` fetches the file that it stands for)"},
      {8, "WEBPVP8", "a WebP picture"},
      {4, "ftypheic", "a HEIC picture"},
      {4, "ftypavif", "an AVIF picture"},
      {0, "II*\0"sv, "a TIFF picture"},
      {0, "MM\0*"sv, "a TIFF picture"},
  };
  for (const Kind& kind : kKinds) {
    if (file.substr(std::min(kind.offset, file.size())).starts_with(kind.mark)) return fmt::format("is {}", kind.name);
  }
  return fmt::format("starts with \"{}\"", printable(file.substr(0, 24)));
}

Tensor decode_file(std::string_view file) {
  if (is_npy(file)) return decode_npy(file);
  bad_input("the file {}; expected a .npy or .npz file, or a JPEG, PNG, BMP or GIF picture",
            file.empty() ? "is empty" : other_file_text(file));
}

Tensor unpack_for(const TensorInfo& input, const ZipMember& array, Allowance& allowance) {
  if (const std::optional<Shape> shape = fixed_shape(input)) {
    double most = sizeof(double);
    for (const int64_t size : *shape) most *= size;
    if (array.size > most + 2 * kLongestNpyHeader) {
      bad_input("it unpacks to {} bytes, far too many for input {}", array.size, inputs_text(std::vector{input}));
    }
  }
  allowance.take(array.size, "unpacking it");
  return decode_npz_array(array);
}

Tensor as_float32(const Tensor& wide) {
  Tensor narrow(DType::float32, wide.shape());
  std::ranges::transform(wide.values<double>(), narrow.mutable_values<float>().begin(), [](double value) {
    if (std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max()) {
      bad_input("the file holds {}, which is too large for float32", value);
    }
    return static_cast<float>(value);
  });
  return narrow;
}

}  // namespace

Tensor array_tensor(const Source& source, const TensorInfo& input, Allowance& allowance) {
  const Tensor tensor = source.array ? unpack_for(input, *source.array, allowance) : decode_file(*source.file);
  const bool narrows = tensor.dtype() == DType::float64 && input.dtype == DType::float32;
  if ((tensor.dtype() != input.dtype && !narrows) || !fits(tensor.shape(), input)) {
    bad_input("the file holds {}; expected {} for input \"{}\"", type_text(tensor), type_text(input), input.name);
  }
  return narrows ? as_float32(tensor) : tensor;
}

}  // namespace offramp::cli

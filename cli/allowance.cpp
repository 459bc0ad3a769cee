#include "allowance.h"

#include "fail.h"
#include "text.h"

namespace offramp::cli {

void Allowance::take(size_t bytes, std::string_view what) {
  if (bytes > limit_ - taken_) {
    fail(ErrorCode::limit, "{} needs {} bytes{}, and the inputs may have {}; --memory-limit sets that", what, bytes,
         taken_ > 0 ? fmt::format(" beside the others' {}", taken_) : "", limit_);
  }
  taken_ += bytes;
}

Tensor Allowance::tensor(DType dtype, const Shape& shape) {
  const Tensor measure = Tensor::view(dtype, shape, this);  // never read
  take(measure.byte_size(), type_text(measure));
  return {dtype, shape};
}

}  // namespace offramp::cli

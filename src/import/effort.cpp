#include "import/effort.h"

#include "base/budget.h"
#include "base/error.h"
#include "base/watch.h"

namespace offramp {

void Effort::spend(size_t things, size_t bytes) {
  // Room for about kMostNodes ordinary nodes.
  constexpr size_t kMostEffort = size_t{2} << 30;
  constexpr size_t kBytesOfAThing = 128;
  stop_if_asked();
  spent_ += things * kBytesOfAThing + bytes;
  if (spent_ > kMostEffort) {
    fail(ErrorCode::limit,
         "with its functions and control flow written out, the model's nodes, names and attributes come to more than "
         "{} GiB",
         kMostEffort >> 30);
  }
  check_fits_in_memory(spent_);
}

}  // namespace offramp

#include "offload/isolation/descriptor.h"

#include <fcntl.h>

#include <cerrno>

#include "base/error.h"
#include "offload/isolation/channel.h"

namespace offramp::offload::isolation {

Descriptor lift(int number) {
  const Descriptor low(number);
  // Above the child's own too, so that handing one over cannot overwrite the next.
  Descriptor high(number < 0 ? -1 : fcntl(number, F_DUPFD_CLOEXEC, static_cast<int>(kDescriptorCount)));
  if (high.get() < 0) fail(ErrorCode::io, "{}", std::strerror(errno));
  return high;
}

}  // namespace offramp::offload::isolation

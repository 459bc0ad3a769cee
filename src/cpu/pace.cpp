#include "cpu/pace.h"

#include "base/watch.h"

namespace offramp::cpu {

void Pace::pause() {
  left_ = kWorkBetweenStops;
  stop_if_asked();
}

}  // namespace offramp::cpu

#include "base/progress.h"

namespace offramp {

Progress::Progress(std::string) {}
Progress::~Progress() = default;
void Progress::advance(size_t, size_t) {}

}  // namespace offramp

#pragma once

#include "offramp/delegate/options.h"

namespace offramp::delegate {

/// The `library` option, which every built-in delegate has.
inline std::optional<std::string> read_library(const Options& options) {
  std::optional<std::string> path = options.text("library");
  // To dlopen, that is the program itself.
  if (path && path->empty()) throw BadOption("library", "", "the path of a library");
  return path;
}

/// The `frequency` option of Kirin's NPU. NNRt and HiAI both number its four levels from 1.
inline int32_t read_frequency(const Options& options) {
  constexpr int32_t low = 1, medium = 2, high = 3, extreme = 4;
  return options
      .choice<int32_t>("frequency", {{"low", low},
                                     {"medium", medium},
                                     {"high", high},
                                     {"extreme", extreme},
                                     {"1", low},
                                     {"2", medium},
                                     {"3", high},
                                     {"4", extreme}})
      .value_or(high);
}

}  // namespace offramp::delegate

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "arguments.h"
#include "zip.h"

namespace offramp::cli {

/// What gives one input: a file that `-i` names, or one array of a .npz file.
struct Source : Argument {
  std::shared_ptr<const std::string> file;
  std::optional<ZipMember> array{};
};

/// Reads each file once, for it may be a pipe, and decodes none.
std::vector<Source> read_sources(const std::vector<std::string>& arguments, const std::vector<TensorInfo>& inputs);

}  // namespace offramp::cli

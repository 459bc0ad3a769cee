#pragma once

#include <filesystem>
#include <map>

#include "base/mapped_file.h"
#include "import/onnx/proto.h"

namespace offramp::onnx {

/// The files beside a model that hold its weights. Each is mapped once.
class ExternalData {
 public:
  /// `model` is empty for a model in memory.
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  /// The `size` bytes that a tensor's entries refer to.
  SharedBytes find(const std::vector<Entry>& entries, size_t size);

 private:
  /// The file that `location` names, with every link followed. Throws for one that the model may not read.
  std::filesystem::path resolve(std::string_view location) const;
  const SharedBytes& open(std::string_view location);

  std::filesystem::path model_;
  std::map<std::string_view, std::filesystem::path> locations_;
  /// By real path, for one file has any number of locations.
  std::map<std::filesystem::path, SharedBytes> files_;
};

}  // namespace offramp::onnx

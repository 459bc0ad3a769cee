#pragma once

#include <filesystem>

#include "base/mapped_file.h"
#include "graph/model.h"

namespace offramp {

/// Imports an ONNX or TFLite model, and optimises its graphs. The arguments are those of `import_model`.
Model translate(const SharedBytes& bytes, const std::filesystem::path& path, const InputSizes& sizes);

}  // namespace offramp

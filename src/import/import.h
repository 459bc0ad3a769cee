#pragma once

#include <filesystem>

#include "base/mapped_file.h"
#include "graph/model.h"

namespace offramp {

/// Reads a model, telling its format by its content. Constants may point into `bytes`, and keep them alive.
/// `path` is where the bytes came from, for finding external data; it is empty for a model in memory.
/// The graphs have `folder` set, and may hold dead nodes. Messages leave it to the caller to name the file.
Model import_model(const SharedBytes& bytes, const std::filesystem::path& path, Folder folder,
                   const InputSizes& sizes = {});

}  // namespace offramp

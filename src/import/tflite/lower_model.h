#pragma once

#include "base/mapped_file.h"
#include "graph/model.h"

namespace offramp::tflite {

/// Each signature becomes an entry. Constants may point into `bytes`.
Model lower_model(const SharedBytes& bytes, const Folder& folder, const InputSizes& sizes);

}  // namespace offramp::tflite

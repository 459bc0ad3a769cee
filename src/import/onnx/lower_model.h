#pragma once

#include "graph/model.h"
#include "import/onnx/tensors.h"

namespace offramp::onnx {

/// One `unsupported` error lists all that the model needs and Offramp lacks.
Model lower_model(const ModelProto& model, TensorLoader& tensors, Folder folder, const InputSizes& sizes);

}  // namespace offramp::onnx

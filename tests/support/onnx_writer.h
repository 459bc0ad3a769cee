#pragma once

#include "export/onnx_file.h"

// What gives a test its model. A Session takes `std::as_bytes(std::span(file))`.

namespace offramp::test {

using exporter::OnnxModel;
using exporter::OnnxNode;
using exporter::write_onnx;

}  // namespace offramp::test

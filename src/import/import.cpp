#include "import/import.h"

#include "base/error.h"
#include "import/identify.h"
#include "import/onnx/lower_model.h"
#include "import/tflite/lower_model.h"

namespace offramp {
namespace {

/// ONNX has no signature, so a file is taken for something else only once it has failed to parse.
onnx::ModelProto read_onnx(std::string_view bytes) {
  try {
    return onnx::read_model(bytes);
  } catch (const Error& error) {
    if (const auto other = identify_other_file(bytes)) {
      fail(ErrorCode::invalid_model, "the file is {}; expected an ONNX, TFLite or .ofr model", *other);
    }
    if (onnx::starts_like_a_model(bytes)) throw;
    fail(ErrorCode::invalid_model, "the file has {} bytes and starts with {}; expected an ONNX, TFLite or .ofr model",
         bytes.size(), describe_start(bytes));
  }
}

}  // namespace

Model import_model(const SharedBytes& bytes, const std::filesystem::path& path, Folder folder,
                   const InputSizes& sizes) {
  require(!bytes.view.empty(), "the file is empty; expected an ONNX, TFLite or .ofr model");
  if (is_tflite(bytes.view)) return tflite::lower_model(bytes, folder, sizes);
  onnx::TensorLoader tensors(bytes.owner, path);
  return onnx::lower_model(read_onnx(bytes.view), tensors, std::move(folder), sizes);
}

}  // namespace offramp

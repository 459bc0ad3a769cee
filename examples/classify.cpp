// Names what a picture shows, with a classifier that takes float32 [1, 3, height, width] in 0..1:
//
//   classify examples/demo/shapes.onnx examples/demo/star.png examples/demo/labels.txt

#include <offramp/session.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>

#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STB_IMAGE_IMPLEMENTATION
#include <stb_image.h>

namespace {

int64_t fixed_size(const offramp::TensorInfo& input, size_t axis) {
  const int64_t* size = input.shape.size() == 4 ? std::get_if<int64_t>(&input.shape[axis]) : nullptr;
  if (!size) throw std::runtime_error("expected a model whose input is [1, 3, height, width], of a fixed size");
  return *size;
}

/// The picture stretched to `height` by `width`, by taking the nearest pixel. It ignores transparency and EXIF
/// orientation, which `offramp run` honours.
offramp::Tensor read_picture(const std::string& path, int64_t height, int64_t width) {
  int columns = 0;
  int rows = 0;
  const std::shared_ptr<stbi_uc> rgb(stbi_load(path.c_str(), &columns, &rows, nullptr, 3), stbi_image_free);
  if (!rgb) throw std::runtime_error("cannot read " + path + " as a JPEG or PNG picture");

  offramp::Tensor image(offramp::DType::float32, {1, 3, height, width});
  auto value = image.mutable_values<float>().begin();
  for (int channel = 0; channel < 3; ++channel) {
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < width; ++x) {
        const int64_t pixel = y * rows / height * columns + x * columns / width;
        *value++ = rgb.get()[3 * pixel + channel] / 255.0F;
      }
    }
  }
  return image;
}

std::string read_line(const std::string& path, int64_t index) {
  std::ifstream file(path);
  std::string line;
  for (int64_t read = 0; read <= index; ++read) {
    if (!std::getline(file, line)) throw std::runtime_error(path + " has no line " + std::to_string(index + 1));
  }
  return line;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) {
    std::fputs("usage: classify MODEL PICTURE LABELS\n", stderr);
    return 2;
  }
  try {
    const offramp::Session session(arguments[1]);
    const offramp::TensorInfo& input = session.inputs().at(0);
    const offramp::Tensor image = read_picture(arguments[2], fixed_size(input, 2), fixed_size(input, 3));

    const std::vector<offramp::NamedTensor> outputs = session.run({{input.name, image}});

    const std::span<const float> scores = outputs.at(0).tensor.values<float>();
    const int64_t best = std::max_element(scores.begin(), scores.end()) - scores.begin();
    std::puts(read_line(arguments[3], best).c_str());
    return 0;
  } catch (const std::exception& error) {  // offramp::Error is one
    std::fprintf(stderr, "classify: %s\n", error.what());
    return 1;
  }
}

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace offramp::cli {

/// Red, green and blue, in 0..1.
using Colour = std::array<float, 3>;

/// A decoded JPEG, PNG, BMP or GIF file, as a viewer shows it: upright, and on a white ground.
class Picture {
 public:
  /// A little over the 200 megapixels of the largest phone cameras.
  static constexpr int64_t kMostPixels = int64_t{1} << 28;

  static bool recognises(std::string_view file);
  explicit Picture(std::string_view file);

  int64_t width() const { return width_; }
  int64_t height() const { return height_; }

  /// The largest centred part that has the proportions of `width` by `height`, scaled to that size, row by row.
  std::vector<Colour> fitted(int64_t width, int64_t height) const;

 private:
  Colour at(int64_t x, int64_t y) const;

  /// Four channels a pixel, of 16 bits if `deep_` and otherwise of 8.
  std::shared_ptr<const void> rgba_;
  bool deep_ = false;
  int64_t width_ = 0;
  int64_t height_ = 0;
  /// The stored pixel that is shown at (x, y) is `origin_ + x * x_step_ + y * y_step_`.
  int64_t origin_ = 0;
  int64_t x_step_ = 1;
  int64_t y_step_ = 0;
};

}  // namespace offramp::cli

#include "picture.h"

#include <stb_image.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "exif.h"
#include "fail.h"

namespace offramp::cli {
namespace {

/// The decoder fills in what a truncated file lacks, so it reads through this, which notices.
struct Reader {
  std::string_view rest;
  bool ran_out = false;

  static int read(void* self, char* to, int count) {
    auto& reader = *static_cast<Reader*>(self);
    reader.ran_out |= reader.rest.empty();
    const size_t copied = reader.rest.copy(to, count);
    reader.rest.remove_prefix(copied);
    return static_cast<int>(copied);
  }

  static void skip(void* self, int count) {
    std::string_view& rest = static_cast<Reader*>(self)->rest;
    rest.remove_prefix(std::min<size_t>(count, rest.size()));
  }

  static int at_end(void* self) { return static_cast<Reader*>(self)->rest.empty(); }
};

constexpr stbi_io_callbacks kReading{Reader::read, Reader::skip, Reader::at_end};

/// The source pixels, from `first` on, that make one pixel of the result.
struct Taps {
  int64_t first = 0;
  std::vector<float> weights;
};

/// A triangle filter that widens when it shrinks, as Pillow's and torchvision's "bilinear" does: most vision models
/// were trained on that. It makes `count` pixels, each `scale` pixels wide, from the middle of `source_count`.
std::vector<Taps> filter(int64_t source_count, int64_t count, double scale) {
  const double radius = std::max(scale, 1.0);
  std::vector<Taps> result(count);
  for (int64_t index = 0; index < count; ++index) {
    const double centre = (source_count + (2 * index + 1 - count) * scale) / 2;
    Taps& taps = result[index];
    taps.first = std::max<int64_t>(std::llround(centre - radius), 0);
    const int64_t end = std::min<int64_t>(std::llround(centre + radius), source_count);
    double total = 0;
    for (int64_t source = taps.first; source < end; ++source) {
      total += taps.weights.emplace_back(std::max(1 - std::abs(source + 0.5 - centre) / radius, 0.0));
    }
    for (float& weight : taps.weights) weight /= total;
  }
  return result;
}

Colour blend(const Taps& taps, auto colour_at) {
  Colour sum{};
  for (size_t tap = 0; tap < taps.weights.size(); ++tap) {
    const Colour colour = colour_at(taps.first + tap);
    for (size_t channel = 0; channel < sum.size(); ++channel) sum[channel] += taps.weights[tap] * colour[channel];
  }
  return sum;
}

template <class Channel>
Colour on_white(const Channel* rgba) {
  constexpr int64_t kFull = std::numeric_limits<Channel>::max();
  const int64_t opacity = rgba[3];
  const auto shown = [=](int64_t value) {
    return static_cast<float>(value * opacity + kFull * (kFull - opacity)) / static_cast<float>(kFull * kFull);
  };
  return {shown(rgba[0]), shown(rgba[1]), shown(rgba[2])};
}

void check_size(int64_t width, int64_t height) {
  if (width <= Picture::kMostPixels / std::max<int64_t>(height, 1)) return;
  fail(ErrorCode::limit, "a picture of {} by {} is past the limit of {} pixels", width, height, Picture::kMostPixels);
}

}  // namespace

bool Picture::recognises(std::string_view file) {
  return file.starts_with("\xff\xd8") || file.starts_with("\x89PNG") || file.starts_with("BM") ||
         file.starts_with("GIF8");
}

Picture::Picture(std::string_view file) {
  int width = 0;
  int height = 0;
  int channels = 0;
  // A BMP file that is stored from the top down has a negative height here.
  if (Reader header{file}; stbi_info_from_callbacks(&kReading, &header, &width, &height, &channels)) {
    check_size(width, std::abs(int64_t{height}));
  }
  Reader probe{file};
  deep_ = stbi_is_16_bit_from_callbacks(&kReading, &probe) != 0;
  Reader reader{file};
  stbi_convert_iphone_png_to_rgb(1);
  if (deep_) {
    rgba_.reset(stbi_load_16_from_callbacks(&kReading, &reader, &width, &height, &channels, 4), stbi_image_free);
  } else {
    rgba_.reset(stbi_load_from_callbacks(&kReading, &reader, &width, &height, &channels, 4), stbi_image_free);
  }
  if (reader.ran_out) bad_input("the picture is truncated: the file ends after {} bytes", file.size());
  if (!rgba_) {
    bad_input("the picture is truncated, damaged or of a rare kind, and cannot be decoded: {}",
              stbi_failure_reason() ? stbi_failure_reason() : "no reason given");
  }
  if (width <= 0 || height <= 0) bad_input("the picture is {} by {} pixels; expected at least one", width, height);

  width_ = width;
  height_ = height;
  y_step_ = width;
  const Orientation orientation = exif_orientation(file);
  if (orientation.transposed) {
    std::swap(width_, height_);
    std::swap(x_step_, y_step_);
  }
  if (orientation.mirrored_across) {
    origin_ += (width_ - 1) * x_step_;
    x_step_ = -x_step_;
  }
  if (orientation.mirrored_down) {
    origin_ += (height_ - 1) * y_step_;
    y_step_ = -y_step_;
  }
}

Colour Picture::at(int64_t x, int64_t y) const {
  const int64_t first = 4 * (origin_ + x * x_step_ + y * y_step_);
  return deep_ ? on_white(static_cast<const uint16_t*>(rgba_.get()) + first)
               : on_white(static_cast<const uint8_t*>(rgba_.get()) + first);
}

std::vector<Colour> Picture::fitted(int64_t width, int64_t height) const {
  check_size(width, height);
  if (width == 0 || height == 0) return {};
  const double scale = std::min(static_cast<double>(width_) / width, static_cast<double>(height_) / height);
  const std::vector<Taps> columns = filter(width_, width, scale);
  const std::vector<Taps> rows = filter(height_, height, scale);

  const int64_t top = rows.front().first;
  const int64_t bottom = rows.back().first + static_cast<int64_t>(rows.back().weights.size());
  std::vector<Colour> narrowed;
  narrowed.reserve((bottom - top) * width);
  for (int64_t y = top; y < bottom; ++y) {
    for (const Taps& column : columns) narrowed.push_back(blend(column, [&](int64_t x) { return at(x, y); }));
  }
  std::vector<Colour> result;
  result.reserve(height * width);
  for (const Taps& row : rows) {
    for (int64_t x = 0; x < width; ++x) {
      result.push_back(blend(row, [&](int64_t y) { return narrowed[(y - top) * width + x]; }));
    }
  }
  return result;
}

}  // namespace offramp::cli

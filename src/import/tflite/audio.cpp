#include <bit>
#include <cmath>
#include <numbers>

#include "base/budget.h"
#include "import/tflite/flexbuffer.h"
#include "import/tflite/lowerings.h"

// Spectra, and the complex numbers in them.

namespace offramp::tflite {
namespace {

/// The tables that these ops make grow with numbers in their options.
std::vector<double> new_table(const Call& call, int64_t rows, int64_t columns = 1) {
  constexpr int64_t kLargest = 1 << 24;
  const int64_t size = element_count(Ints{rows, columns});
  if (size > kLargest) fail(ErrorCode::limit, "it needs a table of {} numbers; the most is {}", size, kLargest);
  call.imply(size, sizeof(double) + sizeof(float));
  check_fits_in_memory(size * sizeof(double));
  return std::vector<double>(size);
}

/// Cuts the last axes to these sizes, or fills them up with zeros.
Value* fitted(const Call& call, Value* x, const Dims& sizes) {
  Dims pads(2 * x->rank(), 0);
  for (int64_t i = 1; i <= std::ssize(sizes); ++i) pads.end()[-i] = sizes.end()[-i] - x->shape().end()[-i];
  return call.emit(ops::Pad{}, {x, nullptr, call.dims(pads)});
}

/// The first half of the last axis's spectrum, with a new last axis for the two parts.
Value* real_spectrum(const Call& call, Value* x) {
  Value* whole = call.emit(ops::DFT{}, {call.with_trailing_axes(x, 1)});
  return call.slice(whole, x->rank() - 1, 0, floor_div(x->shape().back(), 2) + 1);
}

Value* part(const Call& call, Value* pairs, int64_t index) {
  return call.gather(pairs, call.dim(index), pairs->rank() - 1);
}

Value* squared_magnitude(const Call& call, Value* pairs) {
  const Values parts{part(call, pairs, 0), part(call, pairs, 1)};
  return call.emit(ops::Binary{BinaryKind::add}, {call.mul(parts[0], parts[0]), call.mul(parts[1], parts[1])});
}

Value* pairs_of(const Call& call) {
  Value* x = call.stored(0);
  require(x->dtype() == DType::complex64, "its input is {}; expected complex64", to_string(x->dtype()));
  return call.emit(ops::Bitcast{DType::float32}, {x});
}

Values rfft2d(const Call& call) {
  const Dims lengths = call.sizes(call.list(1));
  require(lengths.size() == 2, "it has {} lengths; expected 2", lengths.size());
  Value* y = real_spectrum(call, fitted(call, call.input(0, 2), lengths));
  if (lengths[0] != 1) {
    Ints order = iota(y->rank());
    std::swap(order.end()[-2], order.end()[-3]);
    y = call.transpose(call.emit(ops::DFT{}, {call.transpose(y, order)}), order);
  }
  return {call.emit(ops::Bitcast{DType::complex64}, {y})};
}

template <int64_t index>
Values complex_part(const Call& call) {
  return {part(call, pairs_of(call), index)};
}

/// In float64, where the squares neither overflow nor vanish.
Values complex_abs(const Call& call) {
  return {call.unary(UnaryKind::sqrt, squared_magnitude(call, call.cast(pairs_of(call), DType::float64)))};
}

/// [samples, channels] -> [channels, frames, frequencies], under a periodic Hann window.
Values audio_spectrogram(const Call& call) {
  const FlexNumbers options(call.custom_options());
  const int64_t size = options.count("window_size");
  const int64_t stride = options.count("stride");
  std::vector<double> window = new_table(call, size);
  for (int64_t i = 0; i < size; ++i) window[i] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / size);

  Value* x = reorder(call, call.input(0, 2, 2), {1, 0});
  const Dim count = max(floor_div(x->shape()[1] - size, stride) + 1, 0);
  Value* starts = call.mul(call.positions(call.dim(count), 1), call.dim(stride));
  Value* frames = call.gather(x, call.add(starts, call.positions(call.dim(size))), 1);
  frames = call.mul(frames, call.floats({size}, window));
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  Value* power = squared_magnitude(call, real_spectrum(call, fitted(call, frames, {length})));
  return {options.real("magnitude_squared") != 0 ? power : call.unary(UnaryKind::sqrt, power)};
}

/// [bins, bands]: triangles that are evenly spaced on the mel scale, and overlap by half.
std::vector<double> mel_filters(const Call& call, int64_t bins, int64_t bands, double rate, double low, double high) {
  require(rate > 0 && bins > 1 && low >= 0 && low < high && high <= rate / 2,
          "{} to {} Hz does not fit {} bins at {} samples a second", low, high, bins, rate);
  const auto mel = [](double hertz) { return 1127 * std::log1p(hertz / 700); };
  const double bin_width = rate / 2 / static_cast<double>(bins - 1);
  const double spacing = (mel(high) - mel(low)) / static_cast<double>(bands + 1);
  std::vector<double> filters = new_table(call, bins, bands);
  for (auto bin = static_cast<int64_t>(low / bin_width + 1.5); bin < bins && bin <= high / bin_width; ++bin) {
    const double place = (mel(bin * bin_width) - mel(low)) / spacing - 1;
    for (int64_t band = 0; band < bands; ++band)
      filters[bin * bands + band] = std::max(1 - std::abs(place - band), 0.0);
  }
  return filters;
}

Values mfcc(const Call& call) {
  constexpr double kLeastEnergy = 1e-12;
  const FlexNumbers options(call.custom_options());
  const int64_t bands = options.count("filterbank_channel_count");
  const int64_t coefficients = options.count("dct_coefficient_count");
  Value* power = call.input(0, 3, 3);
  require_supported(power->shape()[2].is_static(), "its number of frequencies is known only when the model runs");
  const int64_t bins = power->shape()[2].value();
  const std::vector<double> filters =
      mel_filters(call, bins, bands, static_cast<double>(call.constant_integer(1)),
                  std::trunc(options.real("lower_frequency_limit")), std::trunc(options.real("upper_frequency_limit")));
  std::vector<double> cosines = new_table(call, bands, coefficients);
  for (int64_t i = 0; i < bands * coefficients; ++i) {
    const int64_t band = i / coefficients;
    cosines[i] = std::sqrt(2.0 / bands) * std::cos(std::numbers::pi / bands * (i % coefficients) * (band + 0.5));
  }
  Value* energies = call.emit(ops::MatMul{}, {call.unary(UnaryKind::sqrt, power), call.floats({bins, bands}, filters)});
  Value* logarithms =
      call.unary(UnaryKind::log, call.binary(BinaryKind::max, energies, call.like(power, kLeastEnergy)));
  return {call.emit(ops::MatMul{}, {logarithms, call.floats({bands, coefficients}, cosines)})};
}

}  // namespace

Lowerings audio_lowerings() {
  return {
      {"AudioSpectrogram", audio_spectrogram},
      {"COMPLEX_ABS", complex_abs},
      {"IMAG", complex_part<1>},
      {"Mfcc", mfcc, 2},
      {"REAL", complex_part<0>},
      {"RFFT2D", rfft2d, 2},
  };
}

}  // namespace offramp::tflite

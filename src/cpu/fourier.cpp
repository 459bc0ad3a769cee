#include <numbers>

#include "base/budget.h"
#include "cpu/pace.h"
#include "cpu/prepare.h"
#include "cpu/scratch.h"
#include "cpu/traits.h"

// Transforms are computed in double, whatever the tensor's type.

namespace offramp::cpu {
namespace {

/// std::complex would check each product for infinities.
struct Complex {
  double re = 0;
  double im = 0;

  Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
  Complex operator-(Complex other) const { return {re - other.re, im - other.im}; }
  Complex operator*(Complex other) const { return {re * other.re - im * other.im, re * other.im + im * other.re}; }
  Complex conjugate() const { return {re, -im}; }
};

/// exp(-2 pi i * step / steps)
Complex turn(int64_t step, int64_t steps) {
  const double angle = -2 * std::numbers::pi * static_cast<double>(step) / static_cast<double>(steps);
  return 4 * step == steps ? Complex{0, -1} : Complex{std::cos(angle), std::sin(angle)};
}

/// The forward transform of one length. A length that is no power of two becomes a convolution with a chirp, as
/// Bluestein showed, and that is done by transforms of a longer length which is.
class Transform {
 public:
  explicit Transform(int64_t length)
      : length_(length),
        size_(std::has_single_bit<uint64_t>(length) ? length
                                                    : static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length))),
        tables_((size_ / 2 + (size_ == length ? 0 : length + size_)) * sizeof(Complex)) {
    check_fits_in_memory(workspace() * sizeof(Complex));
    constexpr int64_t kTurnCost = 32;
    Pace pace;
    twiddles_.resize(size_ / 2);
    for (int64_t i = 0; i < size_ / 2; ++i) {
      pace.add(kTurnCost);
      twiddles_[i] = turn(i, size_);
    }
    if (size_ == length) return;
    chirp_.resize(length);
    std::vector<Complex> filter(workspace());
    for (int64_t i = 0, square = 0; i < length; square = (square + 2 * i + 1) % (2 * length), ++i) {
      pace.add(kTurnCost);
      chirp_[i] = turn(square, 2 * length);
      filter[i] = filter[(size_ - i) % size_] = chirp_[i].conjugate() * Complex{1 / static_cast<double>(size_)};
    }
    const Complex* spectrum = butterflies(filter.data());
    filter_.assign(spectrum, spectrum + size_);
  }

  int64_t workspace() const { return 2 * size_; }

  /// The signal starts the workspace. Returns where in it the result is.
  const Complex* apply(Complex* data) const {
    if (size_ == length_) return butterflies(data);
    for (int64_t i = 0; i < size_; ++i) data[i] = i < length_ ? data[i] * chirp_[i] : Complex{};
    const Complex* spectrum = butterflies(data);
    for (int64_t i = 0; i < size_; ++i) data[i] = (spectrum[i] * filter_[i]).conjugate();
    const Complex* convolved = butterflies(data);
    for (int64_t i = 0; i < length_; ++i) data[i] = convolved[i].conjugate() * chirp_[i];
    return data;
  }

 private:
  /// Stockham's form, which goes back and forth between the halves of the workspace and needs no reordering.
  const Complex* butterflies(Complex* from) const {
    Complex* to = from + size_;
    const int64_t half = size_ / 2;
    Pace pace;
    for (int64_t run = 1; run < size_; run *= 2, std::swap(from, to)) {
      pace.add(4 * size_);
      for (int64_t start = 0; start < half; start += run) {
        const Complex twiddle = twiddles_[start];
        for (int64_t i = start; i < start + run; ++i) {
          const Complex a = from[i];
          const Complex b = from[i + half];
          to[start + i] = a + b;
          to[start + i + run] = (a - b) * twiddle;
        }
      }
    }
    return from;
  }

  int64_t length_;
  int64_t size_;
  Claim tables_;
  std::vector<Complex> twiddles_;
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

/// The inverse is the forward transform between two conjugations.
template <class T>
void transform_signal(const Transform& transform, bool inverse, const Around& sizes, const T* x, T* y, Complex* data) {
  const double sign = inverse ? -1 : 1;
  const double scale = inverse ? 1 / static_cast<double>(sizes.length) : 1;
  for (int64_t i = 0; i < sizes.length; ++i) data[i] = {x[i * sizes.inner], sizes.inner == 2 ? sign * x[2 * i + 1] : 0};
  const Complex* result = transform.apply(data);
  for (int64_t i = 0; i < sizes.length; ++i) {
    y[2 * i] = static_cast<T>(result[i].re * scale);
    y[2 * i + 1] = static_cast<T>(result[i].im * scale * sign);
  }
  // Rounding must not give these real values an imaginary part, whose sign would flip their phase.
  if (sizes.inner == 1) y[1] = y[sizes.length % 2 == 0 ? sizes.length + 1 : 1] = 0;
}

}  // namespace

Kernel prepare(const ops::DFT& op, const Signature& signature) {
  const Slot& input = signature.inputs[0];
  const Around sizes = around_axis(input.shape, input.rank() - 2);
  const auto transform = std::make_shared<const Transform>(sizes.length);
  Kernel kernel{typed_name("fft", signature)};
  const WorkerArrays<Complex> workspaces(kernel, signature, transform->workspace());
  kernel.run = [=, is_double = input.dtype == DType::float64](const Call& call) {
    call.pool.run_ranges(sizes.outer, 8 * transform->workspace(), [&](int64_t begin, int64_t end, int worker) {
      const auto transform_all = [&]<class T>(T) {
        for (int64_t i = begin; i < end; ++i) {
          transform_signal(*transform, op.inverse, sizes, call.input<T>(0) + i * sizes.length * sizes.inner,
                           call.output<T>() + i * sizes.length * 2, workspaces.of(call, worker));
        }
      };
      is_double ? transform_all(double{}) : transform_all(float{});
    });
  };
  return kernel;
}

}  // namespace offramp::cpu

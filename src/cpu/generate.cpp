#include <numbers>
#include <random>

#include "base/elements.h"
#include "cpu/prepare.h"
#include "cpu/scalar.h"
#include "cpu/traits.h"

namespace offramp::cpu {
namespace {

/// SplitMix64's output function, which makes neighbouring numbers look unrelated.
uint64_t scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// An endless sequence of draws, any of which can be had from its number. Each run takes the next stretch.
struct Stream {
  uint64_t key = 0;
  std::atomic<uint64_t> drawn{0};

  /// Two floats, uniform in [0, 1).
  std::array<float, 2> uniform(uint64_t number) const {
    const uint64_t bits = scramble(key + number * 0x9e3779b97f4a7c15);
    return {static_cast<float>(bits >> 40) * 0x1p-24F, static_cast<float>(bits & 0xffffff) * 0x1p-24F};
  }

  /// Two standard normal floats, by Box and Muller's transform.
  std::array<float, 2> normal(uint64_t number) const {
    const auto [first, second] = uniform(number);
    const float radius = std::sqrt(-2 * std::log(1 - first));
    const float angle = 2 * std::numbers::pi_v<float> * second;
    return {radius * std::cos(angle), radius * std::sin(angle)};
  }
};

}  // namespace

Kernel prepare(const ops::Range&, const Signature& signature) {
  const int64_t count = signature.outputs[0].size();
  return visit_compute_type(signature.outputs[0].dtype, [&]<class T>(T) -> Kernel {
    using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
    const Wide start = load_unaligned<T>(signature.inputs[0].value.data(), 0);
    const Wide step = load_unaligned<T>(signature.inputs[2].value.data(), 0);
    const auto run = [=](const Call& call) {
      T* y = call.output<T>();
      call.pool.run_ranges(count, 1, [&](int64_t begin, int64_t end, int) {
        for (int64_t i = begin; i < end; ++i) y[i] = static_cast<T>(add(start, multiply(static_cast<Wide>(i), step)));
      });
    };
    return {.name = typed_name("range", signature), .run = run, .takes_unaligned = every_input(signature)};
  });
}

Kernel prepare(const ops::Random& op, const Signature& signature) {
  const auto stream = signature.memo.get<Stream>("stream", [&] {
    auto made = std::make_shared<Stream>();
    std::random_device device;
    made->key = scramble(op.seeded ? op.seed : uint64_t{device()} << 32 | device());
    return made;
  });
  const auto run = [op, stream, count = signature.outputs[0].size()](const Call& call) {
    const int64_t pairs = ceil_div(count, 2);
    const uint64_t first = stream->drawn.fetch_add(pairs, std::memory_order_relaxed);
    auto* y = call.output<float>();
    call.pool.run_ranges(pairs, 32, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const auto pair = op.kind == ops::Random::Kind::normal ? stream->normal(first + i) : stream->uniform(first + i);
        y[2 * i] = pair[0];
        if (2 * i + 1 < count) y[2 * i + 1] = pair[1];
      }
    });
  };
  return {.name = "random float32", .run = run, .takes_unaligned = {0}};
}

}  // namespace offramp::cpu

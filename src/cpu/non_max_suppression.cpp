#include <algorithm>
#include <array>

#include "cpu/pace.h"
#include "cpu/prepare.h"
#include "cpu/scalar.h"
#include "cpu/scratch.h"

namespace offramp::cpu {
namespace {

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  explicit Box(const float* corners)
      : top(std::min(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])),
        right(std::max(corners[1], corners[3])) {}

  float area() const { return (bottom - top) * (right - left); }

  bool overlaps(const Box& other, float limit) const {
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    const float width = std::min(right, other.right) - std::max(left, other.left);
    return height > 0 && width > 0 && height * width / (area() + other.area() - height * width) > limit;
  }
};

}  // namespace

Kernel prepare(const ops::NonMaxSuppression&, const Signature& signature) {
  const Ints& shape = signature.inputs[1].shape;
  const int64_t lists = shape[0] * shape[1];
  const int64_t capacity = signature.outputs[0].shape[0];
  Kernel kernel{.name = "greedy float32", .takes_unaligned = {4}};
  const WorkerArrays<int64_t> heaps(kernel, signature, shape[2]);
  kernel.run = [=, classes = shape[1], count = shape[2]](const Call& call) {
    const float overlap = *call.input<float>(2);
    const auto* threshold = call.input<float>(3);
    int64_t* const heap = heaps.of(call, 0);
    auto* picks = call.output<int64_t>();
    int64_t total = 0;
    Pace pace;
    for (int64_t list = 0; list < lists && capacity > 0; ++list) {
      const float* boxes = call.input<float>(0) + list / classes * count * 4;
      const float* scores = call.input<float>(1) + list * count;
      const auto worse = [=](int64_t a, int64_t b) { return scores[a] == scores[b] ? a > b : scores[a] < scores[b]; };
      int64_t* end = heap;
      for (int64_t i = 0; i < count; ++i) {
        if (threshold ? scores[i] > *threshold : !is_nan(scores[i])) *end++ = i;
      }
      std::make_heap(heap, end, worse);
      pace.add(8 * count);
      for (const int64_t first = total; end != heap && total - first < capacity / lists;) {
        std::pop_heap(heap, end--, worse);
        const Box box(boxes + *end * 4);
        int64_t rival = first;
        while (rival < total && !box.overlaps(Box(boxes + picks[rival * 3 + 2] * 4), overlap)) ++rival;
        pace.add(4 * (rival - first) + 64);
        if (rival == total) std::ranges::copy(std::array{list / classes, list % classes, *end}, picks + 3 * total++);
      }
    }
    std::fill(picks + total * 3, picks + capacity * 3, 0);
    *call.output<int64_t>(1) = total;
  };
  return kernel;
}

}  // namespace offramp::cpu

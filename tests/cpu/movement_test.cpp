#include <algorithm>

#include "support/plain.h"
#include "support/run_op.h"

namespace offramp::test {
namespace {

using PadMode = ops::Pad::Mode;

constexpr std::array kEachSize{DType::uint8, DType::int16, DType::float32, DType::int64};

void check_transpose(const Ints& shape, const Ints& order, DType dtype) {
  const Tensor x = counting(shape, dtype);
  const Elements at(x);
  const Ints back = inverse_permutation(order);
  const Tensor expected = tabulate(dtype, permuted(shape, order), [&](const Ints& i) { return at(permuted(i, back)); });
  EXPECT_TRUE(identical(run_op(ops::Transpose{order}, {x})[0], expected)) << to_string(shape) << to_string(order);
}

Tensor slice(const Tensor& x, const Ints& starts, const Ints& ends, const Ints& steps) {
  return run_op(ops::Slice{}, {x, int_list(starts), int_list(ends), int_list(steps)})[0];
}

Ints padded(PadMode mode, const Ints& shape, const Ints& pads) {
  return to_ints(run_op(ops::Pad{mode}, {counting(shape), {}, int_list(pads)})[0]);
}

TEST(Transpose, EveryOrderOfFourAxes) {
  Ints order = iota(4);
  do {
    for (const DType dtype : kEachSize) check_transpose({2, 5, 3, 7}, order, dtype);
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST(Transpose, PicturesAndLargeMatrices) {
  check_transpose({1, 3, 75, 77}, {0, 2, 3, 1}, DType::float32);
  check_transpose({2, 3, 15, 17}, {0, 2, 3, 1}, DType::uint8);
  check_transpose({1, 75, 77, 3}, {0, 3, 1, 2}, DType::float32);
  check_transpose({2, 67, 131}, {0, 2, 1}, DType::float32);
  check_transpose({131, 133}, {1, 0}, DType::int16);
}

TEST(Movement, WhatMovesNothingIsAView) {
  const Tensor x = counting({4, 1, 3});
  EXPECT_EQ(kernel_name(ops::Reshape{}, {x, int_list({-1})}), "view");
  EXPECT_EQ(kernel_name(ops::Transpose{{1, 0, 2}}, {x}), "view");
  EXPECT_EQ(kernel_name(ops::Expand{}, {x, int_list({1, 4, 1, 1})}), "view");
  EXPECT_EQ(kernel_name(ops::Slice{}, {x, int_list({1, 0, 0}), int_list({3, 1, 3}), int_list({1, 1, 1})}), "view");
  EXPECT_EQ(kernel_name(ops::Pad{}, {x, {}, int_list({-1, 0, 0, 0, 0, 0})}), "view");
  EXPECT_EQ(kernel_name(ops::Concat{0}, {x, counting({0, 1, 3})}), "view");
  EXPECT_EQ(kernel_name(ops::Cast{DType::float32}, {x}), "view");
}

TEST(Slice, StepsAndBounds) {
  for (const DType dtype : kEachSize) {
    const Tensor x = counting({3, 4}, dtype);
    EXPECT_EQ(to_ints(slice(x, {1, 0}, {99, 99}, {1, 1})), Ints({5, 6, 7, 8, 9, 10, 11, 12}));
    EXPECT_EQ(to_ints(slice(x, {0, 1}, {3, -1}, {2, 1})), Ints({2, 3, 10, 11}));
    EXPECT_EQ(to_ints(slice(x, {-1, 99}, {0, INT64_MIN}, {-1, -2})), Ints({12, 10, 8, 6}));
    EXPECT_EQ(to_ints(slice(x, {0, 2}, {3, 3}, {1, 1})), Ints({3, 7, 11}));
    EXPECT_EQ(to_ints(slice(x, {1, 2}, {3, -9}, {INT64_MAX, INT64_MIN})), Ints({7}));
    EXPECT_EQ(slice(x, {2, 0}, {1, 4}, {1, 1}).shape(), Ints({0, 4}));
  }
}

TEST(Expand, RepeatsAlongAnyAxes) {
  for (const DType dtype : kEachSize) {
    for (const Ints& shape : std::vector<Ints>{{}, {5}, {3, 1}, {2, 1, 5}, {2, 1, 1}}) {
      const Tensor x = counting(shape, dtype);
      EXPECT_TRUE(
          identical(run_op(ops::Expand{}, {x, int_list({2, 3, 5})})[0], tabulate(dtype, {2, 3, 5}, Elements(x))));
    }
  }
}

TEST(Concat, JoinsOnEachAxisAndSkipsEmptyParts) {
  for (const DType dtype : kEachSize) {
    for (int64_t axis = 0; axis < 3; ++axis) {
      const auto sized = [&](int64_t size) {
        Ints shape{2, 3, 4};
        shape[axis] = size;
        return shape;
      };
      const Tensor a = counting(sized(1), dtype), b = counting(sized(3), dtype);
      const Tensor expected =
          tabulate(dtype, sized(4), [&](Ints i) { return i[axis]-- == 0 ? Elements(a)(i) : Elements(b)(i); });
      EXPECT_TRUE(identical(run_op(ops::Concat{axis}, {counting(sized(0), dtype), a, b})[0], expected));
    }
  }
}

TEST(Pad, EachModeBeyondTheInputsOwnLength) {
  EXPECT_EQ(padded(PadMode::constant, {3}, {2, 1}), Ints({0, 0, 1, 2, 3, 0}));
  EXPECT_EQ(padded(PadMode::edge, {3}, {2, 1}), Ints({1, 1, 1, 2, 3, 3}));
  EXPECT_EQ(padded(PadMode::reflect, {3}, {5, 3}), Ints({2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2}));
  EXPECT_EQ(padded(PadMode::reflect, {1}, {2, 1}), Ints({1, 1, 1, 1}));
  EXPECT_EQ(padded(PadMode::wrap, {3}, {4, 1}), Ints({3, 1, 2, 3, 1, 2, 3, 1}));
  EXPECT_EQ(padded(PadMode::reflect, {2, 2}, {1, 0, 0, 1}), Ints({3, 4, 3, 1, 2, 1, 3, 4, 3}));
}

TEST(Pad, NegativePadsCropFirst) {
  EXPECT_EQ(padded(PadMode::wrap, {4}, {-1, 2}), Ints({2, 3, 4, 2, 3}));
  EXPECT_EQ(padded(PadMode::constant, {2, 3}, {0, -1, -1, 0}), Ints({2, 3}));
  EXPECT_EQ(padded(PadMode::constant, {2, 3}, {0, 0, 0, -1}), Ints({1, 2, 4, 5}));
  EXPECT_EQ(padded(PadMode::constant, {2}, {-5, 6}), Ints({0, 0, 0}));
  EXPECT_EQ(padded(PadMode::constant, {0, 2}, {1, 0, 0, 1}), Ints({0, 0, 0}));
}

TEST(Pad, FillsAroundAPictureWithItsValue) {
  for (const DType dtype : kEachSize) {
    const Tensor x = counting({1, 70, 77, 3}, dtype);
    const Elements at(x);
    const Tensor expected = tabulate(dtype, {1, 73, 79, 3}, [&](const Ints& i) {
      return i[1] < 1 || i[1] > 70 || i[2] < 2 ? 9 : at({0, i[1] - 1, i[2] - 2, i[3]});
    });
    const Tensor nine = tensor_from_ints(dtype, {}, {9});
    EXPECT_TRUE(identical(run_op(ops::Pad{}, {x, nine, int_list({0, 1, 2, 0, 0, 2, 0, 0})})[0], expected));
  }
}

}  // namespace
}  // namespace offramp::test

// The algebra of views, against counting offsets one by one.
#include "graph/views.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "graph/build.h"

namespace omnifer {
namespace {

// Where each element lies in its buffer, in row-major order.
Ints offsets_of(const Value& x, const Ints& symbols) {
  Ints offsets = {x.offset.evaluate(symbols)};
  for (int axis = 0; axis < x.rank(); ++axis) {
    Ints inner;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < x.shape[axis].evaluate(symbols); ++i)
        inner.push_back(offset + i * x.strides[axis].evaluate(symbols));
    }
    offsets = inner;
  }
  return offsets;
}

class RandomViews : public testing::Test {
 protected:
  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }

  // Joins two neighbouring axes, or splits one.
  Shape regrouped(Shape shape) {
    const int64_t axis = below(std::ssize(shape));
    if (axis > 0 && below(2) == 0) {
      shape[axis - 1] = shape[axis - 1] * shape[axis];
      shape.erase(shape.begin() + axis);
    } else if (const std::optional<Dim> half = exact_div(shape[axis], 2)) {
      shape[axis] = *half;
      shape.insert(shape.begin() + axis + below(2), 2);
    }
    return shape;
  }

  Value changed(Value x) {
    for (int64_t steps = below(4); steps > 0; --steps) {
      const int64_t axis = below(x.rank());
      const Dim size = x.shape[axis];
      switch (below(6)) {
        case 0: x = move_axis(x, axis, below(x.rank())); break;
        case 1: x = flip(x, axis); break;
        case 2: x = size.lower() > 1 ? slice(x, axis, below(2), size - 1) : x; break;
        case 3: x = slice(x, axis, 0, ceil_div(size, 2), 2); break;
        case 4: x = move_axis(broadcast_to(x, Shape{2} + x.shape), 0, axis); break;
        default: x = reshape_view(x, regrouped(x.shape)).value_or(x);
      }
    }
    return x;
  }

  Value buffer(Shape shape) { return graph_.input(Type::tensor(DType::kFloat32, std::move(shape))); }

  std::mt19937 random_{2};
  Graph graph_{nullptr};
  const Dim free_ = graph_.input_symbol();
};

TEST_F(RandomViews, AReshapedViewHasTheSameElements) {
  int found = 0;
  for (int round = 0; round < 2000; ++round) {
    const Value x = changed(buffer({2, free_, 4, 3}));
    const std::optional<Value> reshaped = reshape_view(x, regrouped(regrouped(x.shape)));
    if (!reshaped) continue;
    ++found;
    for (const int64_t size : {1, 2, 5}) ASSERT_EQ(offsets_of(*reshaped, {size}), offsets_of(x, {size}));
  }
  EXPECT_GT(found, 1000);
}

TEST_F(RandomViews, AComposedViewReadsWhatTheCopyWouldHold) {
  int found = 0;
  for (int round = 0; round < 2000; ++round) {
    const Value source = changed(buffer({2, free_, 4, 3}));
    const Value view = changed(buffer(source.shape));
    const std::optional<Value> direct = compose(view, source);
    if (!direct) continue;
    ++found;
    for (const int64_t size : {1, 2, 5}) {
      const Ints copied = offsets_of(source, {size});
      Ints expected = offsets_of(view, {size});
      for (int64_t& offset : expected) offset = copied.at(offset);
      ASSERT_EQ(offsets_of(*direct, {size}), expected);
    }
  }
  EXPECT_GT(found, 1000);
}

}  // namespace
}  // namespace omnifer

// Symbolic sizes, and the graph's questions about them.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "graph/build.h"

namespace omnifer {
namespace {

// An expression, with the value that plain arithmetic gives it.
struct Sample {
  Dim dim;
  int64_t value;
};

Sample random_expression(std::mt19937& random, const Ints& symbols, int depth) {
  if (depth == 0) {
    const int number = static_cast<int>(random() % 8);
    return number < 3 ? Sample{Dim::symbol(number, number == 2), symbols[number]} : Sample{number - 4, number - 4};
  }
  const auto [a, x] = random_expression(random, symbols, depth - 1);
  const auto [b, y] = random_expression(random, symbols, static_cast<int>(random() % depth));
  const double quotient = static_cast<double>(x) / static_cast<double>(y);
  switch (random() % 10) {
    case 0: return {a - b, x - y};
    case 1: return {a * b, x * y};
    case 2: return y != 0 ? Sample{floor_div(a, b), static_cast<int64_t>(std::floor(quotient))} : Sample{a, x};
    case 3: return y != 0 ? Sample{ceil_div(a, b), static_cast<int64_t>(std::ceil(quotient))} : Sample{a, x};
    case 4: return {min_of(a, b), std::min(x, y)};
    case 5: return {max_of(a, b), std::max(x, y)};
    case 6: return {is_equal(a, b), x == y ? 1 : 0};
    case 7: return {is_less(a, b), x < y ? 1 : 0};
    default: return {a + b, x + y};
  }
}

TEST(Dim, SimplifyingKeepsTheValueAndTheBoundsHold) {
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    const Ints symbols = {static_cast<int64_t>(random() % 9), static_cast<int64_t>(random() % 9),
                          static_cast<int64_t>(random() % 9) - 4};
    const auto [dim, value] = random_expression(random, symbols, 4);
    ASSERT_EQ(dim.evaluate(symbols), value) << cat(dim, " at ", symbols);
    ASSERT_TRUE(dim.lower() <= value && value <= dim.upper()) << cat(dim, " at ", symbols);
  }
}

TEST(Dim, EqualSizesAreWrittenAlike) {
  const Dim a = Dim::symbol(0);
  const Dim b = Dim::symbol(1);
  EXPECT_TRUE((a + b) * (a - b) == a * a - b * b);
  EXPECT_TRUE(floor_div(a * (a + b) * 768, (b + a) * a * 64) == 12);
  EXPECT_TRUE(floor_div(floor_div(a, 2), 4) == floor_div(a, 8));
  EXPECT_TRUE(min_of(a, INT64_MAX) == a);
  EXPECT_TRUE(is_equal(a, -1) == 0);
  EXPECT_FALSE(exact_div(a * b + 1, a));
}

TEST(Questions, AnUncertainAnswerBecomesAGuard) {
  Graph graph(nullptr);
  const Dim a = graph.input_symbol();
  const Dim b = graph.input_symbol();
  EXPECT_TRUE(broadcast_shapes(graph, {a}, {b}) == Shape{a});
  ASSERT_EQ(graph.guards.size(), 1);
  EXPECT_EQ(graph.guards[0].evaluate(Ints{5, 5}), 1);
  EXPECT_EQ(graph.guards[0].evaluate(Ints{1, 5}), 0);
  EXPECT_THROW(graph.pin(a), Postponed);
}

TEST(Questions, HintsOverruleWhatIsUsual) {
  Graph graph(nullptr);
  const Dim one = graph.input_symbol(1);
  const Dim five = graph.input_symbol(5);
  const Dim seven = graph.input_symbol(7);
  EXPECT_TRUE(broadcast_shapes(graph, {one}, {five}) == Shape{five});
  try {
    broadcast_shapes(graph, {2, five}, {seven});
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "cannot broadcast [2, 5] with [7]");
  }
}

TEST(Questions, ALateSizePostponesAQuestionButNotARequirement) {
  Graph graph(nullptr);
  const Dim late = graph.late_symbol();
  EXPECT_THROW(graph.decide(is_equal(late, 1), true), Postponed);
  graph.require(is_less(late, 9), "too long");
  EXPECT_EQ(graph.requirements.size(), 1);
}

TEST(KnownSizes, AShapeChainNeedsNoKernel) {
  Graph graph(nullptr);
  const Dim batch = graph.input_symbol();
  const Value shape = size_vector(graph, {batch, 12, 64});
  const Value count = reduce(Reduction::kProduct, slice(shape, 0, 0, 2), {0});
  const Value wanted = concat({count, size_vector(graph, {-1})}, 0);
  EXPECT_TRUE(known_sizes(where(equal(wanted, -1), 1 + pick(shape, 0, 2), wanted)) == Shape({batch * 12, 65}));
  for (const Node& node : graph.nodes) EXPECT_FALSE(is_kernel(node.kind()));
}

}  // namespace
}  // namespace omnifer

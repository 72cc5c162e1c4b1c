// Which products may run in TF32: the large hidden layers of networks, and no product that decides something.
#include <gtest/gtest.h>

#include "passes/passes.h"
#include "support/scene.h"

namespace omnifer::test {
namespace {

using enum DType;

struct Row {
  const char* name;
  std::function<Value(Scene&)> build;
  const char* products;  // in order: T for TF32, and F for float32
  bool classical = false;
};

Value rows(Scene& s) { return s.input(kFloat32, {s.size({4, 2}), 128}); }
Value layer(Scene& s, const Value& x, int64_t width = 128) {
  return matmul(x, s.weight(kFloat32, {x.dim(-1).constant(), width}));
}
Value relu(const Value& x) { return maximum(x, 0); }
Value normalised(const Value& x) { return x / sqrt(reduce(Reduction::kMean, x * x, {-1})); }
Value hidden(Scene& s) { return relu(layer(s, normalised(rows(s)))); }
Value argmax(const Value& x) { return reduce(Reduction::kArgMax, x, {-1}); }

Value conv_layer(Scene& s, const Value& x, const Ints& taps, int64_t filters = 16) {
  const size_t axes = taps.size();
  Ints filter = {filters, x.dim(1).constant()};
  filter.insert(filter.end(), taps.begin(), taps.end());
  const Sliding same = {
      {Ints(axes, 1), Ints(axes, 1)}, Shape(axes, 1), Shape(axes, 1), sub_shape(x.shape, 2, x.rank())};
  return relu(conv(x, s.weight(kFloat32, filter), same, 1));
}

const std::vector<Row> kRows = {
    {"a_lone_product", [](Scene& s) { return layer(s, rows(s), 1024); }, "F"},
    {"a_chain_of_linear_maps", [](Scene& s) { return layer(s, layer(s, layer(s, rows(s)) + 1)); }, "FFF"},
    {"similarities_of_normalised_rows", [](Scene& s) { return layer(s, normalised(rows(s)), 1024); }, "F"},
    {"a_kernel_machine", [](Scene& s) { return layer(s, exp(layer(s, rows(s)))); }, "FF"},
    {"layers_after_the_raw_input", [](Scene& s) { return layer(s, relu(layer(s, relu(layer(s, rows(s)))))); }, "FTT"},
    {"layers_after_a_normalisation", [](Scene& s) { return layer(s, hidden(s)); }, "TT"},
    {"but_not_in_a_classical_model", [](Scene& s) { return layer(s, hidden(s)); }, "FF", true},
    {"layers_after_an_embedding",
     [](Scene& s) {
       return layer(s, relu(layer(s, take(s.weight(kFloat32, {9, 128}), 0, s.input(kInt64, {s.size({4, 2})})))));
     },
     "TT"},
    {"raw_numbers_beside_features",
     [](Scene& s) {
       const Value x = rows(s);
       return layer(s, relu(layer(s, concat({x, normalised(x)}, 1))));
     },
     "FF"},
    {"a_small_head", [](Scene& s) { return layer(s, hidden(s), 4); }, "TF"},
    {"a_head_that_picks_an_index", [](Scene& s) { return argmax(softmax(layer(s, hidden(s)) * 2, -1)); }, "TF"},
    {"a_head_that_is_thresholded", [](Scene& s) { return less(0.5, sigmoid(layer(s, hidden(s)))); }, "TF"},
    {"a_head_that_is_an_angle", [](Scene& s) { return apply(Fn::kCos, layer(s, hidden(s))); }, "TF"},
    {"a_head_that_is_a_place", [](Scene& s) { return cast(layer(s, hidden(s)), kInt64); }, "TF"},
    {"a_head_whose_fraction_counts",
     [](Scene& s) {
       const Value y = layer(s, hidden(s));
       return y - floor(y);
     },
     "TF"},
    {"a_lookup_by_one_hot",
     [](Scene& s) {
       const Value chosen = argmax(layer(s, hidden(s)));
       return layer(s, cast(equal(chosen, iota(s.graph, 128)), kFloat32));
     },
     "TFF"},
    {"activations_that_compare_or_turn",
     [](Scene& s) {
       const Value y = layer(s, hidden(s));
       const Value z = layer(s, where(less(y, 0), y / 8, y));
       return layer(s, z + apply(Fn::kSin, z));
     },
     "TTTT"},
    {"a_residual_stream_before_a_decision",
     [](Scene& s) {
       const Value x = hidden(s);
       return argmax(normalised(x + layer(s, x)));
     },
     "TT"},
    {"a_network_over_a_picture",
     [](Scene& s) { return conv_layer(s, conv_layer(s, s.input(kFloat32, {1, 3, 8, 8}), {3, 3}), {3, 3}); }, "TT"},
    {"a_network_that_makes_a_picture",
     [](Scene& s) { return conv_layer(s, conv_layer(s, s.input(kFloat32, {1, 3, 8, 8}), {3, 3}), {3, 3}, 3); }, "TT"},
    {"a_lone_filter", [](Scene& s) { return conv_layer(s, s.input(kFloat32, {1, 3, 8, 8}), {3, 3}); }, "F"},
    {"a_filter_bank_over_a_signal",
     [](Scene& s) { return conv_layer(s, conv_layer(s, conv_layer(s, s.input(kFloat32, {1, 8, 32}), {3}), {3}), {3}); },
     "FTT"},
};

class Tf32 : public testing::TestWithParam<size_t> {};

TEST_P(Tf32, IsAllowedForTheseProducts) {
  const Row& row = kRows[GetParam()];
  Scene scene;
  scene.graph.outputs.push_back(whole(row.build(scene)));
  passes::optimize(scene.graph, {.tf32 = true, .classical = row.classical});
  std::string products;
  for (const Node& node : scene.graph.nodes) {
    if (node.kind() == Kind::kMatMul || node.kind() == Kind::kConv)
      products += node.primitive->tolerates_tf32 ? 'T' : 'F';
  }
  EXPECT_EQ(products, row.products) << describe(scene.graph);
}

INSTANTIATE_TEST_SUITE_P(, Tf32, testing::Range<size_t>(0, kRows.size()),
                         [](const auto& row) { return kRows[row.param].name; });

}  // namespace
}  // namespace omnifer::test

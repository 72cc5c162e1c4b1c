// Registers a test for each target and case, and checks that the cases leave nothing out.
#include "kernels/table.h"

#include "graph/block_weight.h"
#include "graph/fold.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "support/differential.h"

namespace omnifer::test {

Cases all_cases() {
  Cases cases;
  add_map_cases(cases);
  add_row_cases(cases);
  add_select_cases(cases);
  add_recurrence_cases(cases);
  add_fft_cases(cases);
  add_grouped_cases(cases);
  add_move_cases(cases);
  add_matmul_cases(cases);
  add_window_cases(cases);
  add_resample_cases(cases);
  add_attention_cases(cases);
  add_tile_cases(cases);
  add_training_cases(cases);
  add_blocking_cases(cases);
  add_narrow_cases(cases);
  add_join_cases(cases);
  return cases;
}

void for_types(Cases& cases, const std::string& name, const std::vector<DType>& types, void (*build)(Scene&, DType)) {
  for (const DType dtype : types) cases.push_back({cat(name, '_', dtype), [=](Scene& scene) { build(scene, dtype); }});
}

Value block_weight(Scene& scene, DType dtype, const Ints& blocks, bool has_zeros, DType expanded) {
  const auto part = [&](DType type, const Ints& shape, const Fill& fill) {
    return constant_view(scene.weight(type, shape, fill));
  };
  BlockWeight weight{part(dtype, blocks, ordinary()),
                     part(has_zeros ? DType::kFloat16 : DType::kFloat32, {blocks[0], blocks[1]}, uniform(-0.02, 0.02))};
  if (has_zeros) weight.zeros = part(dtype, {blocks[0], blocks[1]}, ordinary());
  weight.zero = is_signed(dtype) ? 0 : 1 << (bits_of(dtype) - 1);
  weight.expanded = expanded;
  return transpose(scene.graph.constant(weight.constant()), {1, 0});
}

Value leveled_weight(Scene& scene, const Ints& blocks, DType expanded) {
  const BlockWeight weight{
      .values = constant_view(scene.weight(DType::kUint4, blocks, ordinary())),
      .scales = constant_view(scene.weight(DType::kFloat32, {blocks[0], blocks[1]}, uniform(-0.1, 0.1))),
      .levels = constant_view(scene.weight(DType::kFloat32, {16}, uniform(-1, 1))),
      .expanded = expanded};
  return transpose(scene.graph.constant(weight.constant()), {1, 0});
}

Value add_norm_along(Scene& scene, const Value& x, const Ints& axes, const Shape& scales) {
  Formula f(scene.graph, x.shape);
  const Reg loaded = f.load(x);
  const Reg centred = loaded - loaded(Fn::kRowMean);
  const Reg normal = centred * centred.literal(1)(Fn::kDiv, ((centred * centred)(Fn::kRowMean) + 1e-5)(Fn::kSqrt));
  const auto map = std::make_shared<RowMap>();
  map->axes = axes;
  return f.finish(map, normal * f.load(scene.input(x.dtype(), scales)), x.dtype());
}

namespace {

bool depends_on_precision(const Case& test_case) {
  Scene scene;
  test_case.build(scene);
  return std::ranges::any_of(scene.kernel_nodes(), [](const Node* node) {
    const bool product =
        node->kind() == Kind::kMatMul || node->kind() == Kind::kConv || node->kind() == Kind::kAttention;
    return product && node->inputs[0].dtype() == DType::kFloat32;
  });
}

class Differential : public testing::Test {
 public:
  Differential(Target target, Case test_case) : target_(std::move(target)), case_(std::move(test_case)) {}

 private:
  void SetUp() override {
    try {
      device_ = &target_.open();
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  void TestBody() override {
    check(Precision::kModel, "model");
    if (!HasFailure() && depends_on_precision(case_)) check(Precision::kStrict, "strict");
  }

  void TearDown() override { target_.close(); }

  void check(Precision precision, const char* name) {
    for (const std::string& problem : check_case(case_, *device_, {precision, target_.threads})) {
      ADD_FAILURE() << "precision " << name << ", " << problem;
    }
  }

  Target target_;
  Case case_;
  Device* device_ = nullptr;
};

const bool registered = [] {
  const Cases cases = all_cases();
  for (const Target& target : all_targets()) {
    for (const Case& test_case : cases) {
      if (test_case.needs_tensor_cores && target.lacks_tensor_cores) continue;
      testing::RegisterTest(target.name.c_str(), test_case.name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                            [=]() -> Differential* { return new Differential(target, test_case); });
    }
  }
  return true;
}();

TEST(Cases, CoverEveryPrimitiveFunctionAndType) {
  std::set<std::string> names;
  std::set<Kind> kinds;
  std::set<Fn> functions;
  std::set<DType> types;
  for (const Case& test_case : all_cases()) {
    EXPECT_TRUE(names.insert(test_case.name).second) << "two cases are named " << test_case.name;
    Scene scene;
    test_case.build(scene);
    for (const Node* node : scene.kernel_nodes()) {
      kinds.insert(node->kind());
      types.insert(node->outputs[0].dtype);
      for (const Instr& instr : node->primitive->expr) functions.insert(instr.fn);
    }
  }
  for (int i = 0; i <= static_cast<int>(Kind::kRemainder); ++i) {
    if (is_kernel(Kind(i))) {
      EXPECT_TRUE(kinds.contains(Kind(i))) << "no case has " << name_of(Kind(i));
    }
  }
  for (int i = 0; i <= static_cast<int>(Fn::kSelect); ++i) {
    EXPECT_TRUE(functions.contains(Fn(i))) << "no case has " << name_of(Fn(i));
  }
  for (const DType dtype : all_types()) EXPECT_TRUE(types.contains(dtype)) << "no case makes " << name_of(dtype);
}

}  // namespace
}  // namespace omnifer::test

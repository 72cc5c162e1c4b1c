// The warpgroup products of sm_90a.
#include "cuda/codegen/warpgroups.h"

namespace omnifer::cuda {
namespace {

const char* ptx_name(DType dtype) {
  return dtype == DType::kFloat32 ? "tf32" : dtype == DType::kInt8 ? "s8" : element_name(dtype);
}

}  // namespace

void write_group_product(GpuFunction& function, std::string_view name, const GroupProduct& product) {
  const int count = product.columns / 2;
  const bool bytes = is_integer(product.left);
  std::vector<std::string> places;
  std::vector<std::string> sums;
  for (int i = 0; i < count; ++i) {
    places.push_back(cat('%', i));
    sums.push_back(cat(bytes ? "\"+r\"(d[" : "\"+f\"(d[", i, "])"));
  }
  const int a = count + 2;
  const bool held = product.is_from_registers;
  // Floats are not negated. Halves also say whether each factor in shared memory is transposed.
  std::string options = bytes ? "" : ", 1, 1";
  if (is_half(product.left))
    options += cat(held ? "" : cat(", ", int{product.is_left_turned}), ", ", int{product.is_right_turned});
  function.line("DEVICE void ", name, '(', bytes ? "i32" : "float", " (&d)[", count, "], ",
                held ? "const u32 (&a)[4]" : "u64 a", ", u64 b, int keep) {");
  function.line("  asm volatile(\"{ .reg .pred keep; setp.ne.b32 keep, %", count + 1,
                ", 0; wgmma.mma_async.sync.aligned.m64n", product.columns, 'k', 32 / size_of(product.left),
                bytes ? ".s32." : ".f32.", ptx_name(product.left), '.', ptx_name(product.right), " {",
                join(places, ", "), "}, ",
                held ? cat("{%", a, ", %", a + 1, ", %", a + 2, ", %", a + 3, '}') : cat('%', a), ", %", count,
                ", keep", options, "; }\"");
  function.line("      : ", join(sums, ", "), R"( : "l"(b), "r"(keep), )",
                held ? R"("r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))" : R"("l"(a))", ");\n}");
}

}  // namespace omnifer::cuda

// Compiles the GPU kernels of the harness's cases, which takes NVRTC but no GPU.
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "base/platform.h"
#include "cuda/embedded.h"
#include "cuda/primitives/primitives.h"
#include "kernels/table.h"

namespace omnifer::test {
namespace {

using Sources = std::map<std::string, cuda::KernelSource>;  // by what each stands for

// What makes a program worth compiling beside others: its file, and a few of its constants.
std::string kind_of(const cuda::KernelSource& source, const Node& node) {
  std::string kind = source.name;
  if (source.name == "product_hopper" || source.name == "product_warps" || source.name == "attention_tiled") {
    kind +=
        cat(' ', node.inputs[0].dtype() == DType::kFloat32, source.text.find("Windows = true") != std::string::npos,
            source.text.find("window.cuh") != std::string::npos, source.text.find("Turns = true") != std::string::npos);
  }
  return kind;
}

// Every program of every case, or the first of each kind together with maps that cover every function and type.
Sources sources_for(int capability, bool all) {
  const cuda::Setting setting{{capability, 132, capability == 90 ? 232448 : 101376, true}};
  Sources sources;
  sources.emplace("copy", cuda::make_copy_program()->source());
  for (const Case& test_case : all_cases()) {
    Scene scene;
    test_case.build(scene);
    for (const Node* node : scene.kernel_nodes()) {
      const std::unique_ptr<cuda::GpuKernel> kernel = cuda::make_kernel(*node, setting);
      for (const cuda::Program& program : kernel->programs()) {
        const cuda::KernelSource source = program.source();
        sources.emplace(all ? source.text : kind_of(source, *node), source);
      }
    }
  }
  return sources;
}

// One map that uses every function on every type that the cases give it, and stores through every narrow type.
cuda::KernelSource every_function() {
  Scene scene;
  Formula formula(scene.graph, {5});
  Reg total = formula.load(scene.input(DType::kFloat64, {5}));
  std::map<DType, Reg> loads;
  for (const DType dtype : all_types()) {
    const Reg load = formula.load(scene.input(dtype, {5}));
    loads.emplace(load.type(), load);
    total = total + load.cast(DType::kFloat64);
  }
  std::set<std::tuple<Fn, DType, DType, int64_t>> seen;
  for (const Case& test_case : all_cases()) {
    Scene other;
    test_case.build(other);
    for (const Node* node : other.kernel_nodes()) {
      const Expr& expr = node->primitive->expr;
      for (Instr instr : expr) {
        if (instr.a < 0 || is_row_function(instr.fn)) continue;
        if (!seen.emplace(instr.fn, instr.type, expr[instr.a].type, instr.integer).second) continue;
        for (int* argument : {&instr.a, &instr.b, &instr.c}) {
          if (*argument >= 0) *argument = loads.at(expr[*argument].type).number;
        }
        total = total + formula.emit(instr).cast(DType::kFloat64);
      }
    }
  }
  return cuda::make_map(*formula.finish(total).node)->programs().front().source();
}

class GpuSources : public testing::TestWithParam<int> {};

TEST_P(GpuSources, Compile) {
  const int capability = GetParam() > 0 ? GetParam() : cuda::known_architectures().back();
  std::vector<cuda::KernelSource> sources = {every_function()};
  std::set<std::string> files;
  for (auto& [kind, source] : sources_for(capability, !environment("OMNIFER_TEST_FULL").empty())) {
    files.insert(source.name + ".cu");
    sources.push_back(std::move(source));
  }
  for (const std::string& cubin : cuda::compile_all(sources, cuda::Target{capability}.architecture())) {
    EXPECT_TRUE(cubin.starts_with("\177ELF"));
  }
  for (const std::string_view file : cuda::embedded_file_names()) {
    if (capability == 90 && file.ends_with(".cu")) {
      EXPECT_TRUE(files.contains(std::string(file))) << "no case uses " << file;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Architectures, GpuSources, testing::Values(75, 80, 90, 0),
                         [](const auto& info) { return info.param > 0 ? cat("sm_", info.param) : "newest"; });

}  // namespace
}  // namespace omnifer::test

// A map and the scatters after it, as one launch: kernels/scatters.cu.
#include <algorithm>

#include "cuda/joins/joins.h"
#include "cuda/kernels/scatters_arguments.cuh"
#include "cuda/primitives/moves.h"

namespace omnifer::cuda {
namespace {

// The steps may include concats that would lengthen a cache. It takes the calls in which those have nothing to do.
class ScattersJoin : public Join {
 public:
  ScattersJoin(const Ahead& ahead, size_t length, DType dtype)
      : Join(ahead.node(0), length),
        width_(16 / size_of(dtype)),
        function_(add_function<ScattersArguments>("scatters")) {
    const bool has_map = node().kind() == Kind::kMap;
    function_.option("--fmad=false");  // as for a map alone
    function_.line("#define HAS_MAP ", has_map ? 1 : 0);
    function_.alias("Element", element_name(dtype));
    function_.constant("kWidth", width_);
    if (has_map) {
      function_.line("namespace map {");
      function_.output(merged_rows(function_.layout(kOutput)), width_);
      write_formula(function_, node().primitive->expr, {.width = width_});
      function_.line('}');
    }
    std::string cases;
    for (size_t i = 0, part = has_map ? 1 : 0; i < length; ++i) {
      const Node& scatter = ahead.node(i);
      if (i > 0) function_.go_on_to(scatter);
      if (scatter.kind() != Kind::kScatter) continue;
      const std::string own = cat("scatter", part);
      function_.line("namespace ", own, " {");
      write_scatter(function_, width_, cat("p.origins[", part, ']'));
      function_.line('}');
      cases += cat("  if (part == ", part++, ") work(", own, "::updates(p), ", own, "::target(p),\n",
                   "      [&](u32 row, i64 column, i64& offset) { return ", own,
                   "::locate(p, row, column, offset); }, ", int{scatter.inputs[1].node == &node()}, ");\n");
    }
    function_.line("template <class Work>\nDEVICE void with_scatter(P p, int part, Work work) {\n", cases, '}');
  }

  bool launch(std::span<const Step> steps, Launcher& launcher) const override {
    ScattersArguments arguments{.fault = launcher.fault_address()};
    int64_t parts = 0;
    for (const Step& step : steps) {
      const Kind kind = step.node->kind();
      if (step.empty != (kind == Kind::kConcat)) return false;
      if (step.empty) continue;
      arguments.counts[parts] = (kind == Kind::kMap ? step.call.outputs[0] : step.call.inputs[1]).count();
      arguments.origins[parts++] = launcher.fault_origin(*step.node);
    }
    const int64_t longest = std::ranges::max(arguments.counts);
    const Call call = joint_call(steps);
    if (longest > INT32_MAX || !is_aligned(call)) return false;
    for (const Step& step : steps) {
      if (step.node->kind() == Kind::kScatter && step.call.inputs[0].data != step.call.outputs[0].data)
        launcher.copy(step.call.inputs[0], step.call.outputs[0].data);
    }
    Grid grid = Grid::for_threads(longest / width_, launcher.target(), 128);
    grid.blocks_y = parts;
    launcher.launch(function_, call, grid, arguments);
    return true;
  }

 private:
  int width_;
  TypedFunction<ScattersArguments>& function_;
};

}  // namespace

std::unique_ptr<Join> make_scatters_join(const Ahead& ahead) {
  const Node& first = ahead.node(0);
  const bool has_map = first.kind() == Kind::kMap;
  const DType dtype = first.outputs[0].dtype;
  const int width = 16 / size_of(dtype);
  if (!is_float(dtype) ||
      (has_map && (first.seat.pitch != 0 || elementwise_width(first, first.primitive->expr) != width)))
    return nullptr;
  size_t length = 0;
  int parts = has_map ? 1 : 0;
  for (size_t i = parts; i < ahead.size() && parts < ScattersArguments::kMostParts; ++i) {
    const Node& node = ahead.node(i);
    if (node.kind() == Kind::kConcat && node.inputs[0].node->kind() == Kind::kInput) continue;
    if (node.kind() != Kind::kScatter || node.inputs[0].dtype() != dtype || node.inputs[1].dtype() != dtype) break;
    const auto is_free = [&](const Value& x) {
      const Kind kind = x.node->kind();
      return !ahead.makes(x, i) || (&x == node.inputs.data() && kind == Kind::kConcat) ||
             (&x == &node.inputs[1] && kind == Kind::kMap);
    };
    if (!assigns_runs(node, width) || !std::ranges::all_of(node.inputs, is_free)) break;
    ++parts;
    length = i + 1;
  }
  return parts > 1 ? std::make_unique<ScattersJoin>(ahead, length, dtype) : nullptr;
}

}  // namespace omnifer::cuda

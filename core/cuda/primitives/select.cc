// The kernels that choose elements by their values: Select and Locate.
#include "graph/select.h"

#include <algorithm>

#include "cuda/kernels/locate_arguments.cuh"
#include "cuda/kernels/select_arguments.cuh"
#include "cuda/primitives/primitives.h"

namespace omnifer::cuda {
namespace {

class SelectKernel : public GpuKernel {
 public:
  explicit SelectKernel(const Node& node)
      : GpuKernel(node, "select"), function_(add_function<SelectArguments>("select")) {
    function_.include("fold.cuh");
    function_.constant("kLargestTile", kLargestTile);
    function_.flag("kLargest", node.primitive->as<Select>().largest);
    function_.view("in", merged_rows(function_.layout(0)));
    function_.view("positions", function_.layout(kSecondOutput));
    function_.output(function_.layout(kOutput), 1);
  }

 private:
  static constexpr int kLargestTile = 1024;
  static constexpr int kEntryBytes = 16;
  static constexpr int64_t kLongestRanked = 4096;
  static constexpr int64_t kMostComparisons = 40'000;  // for each multiprocessor

  void launch(const Call& call, Launcher& launcher) const override {
    const int64_t keep = call.outputs[0].shape.back();
    const int64_t rows = call.outputs[0].count() / keep;
    SelectArguments arguments{.rows = rows, .keep = keep, .length = call.inputs[0].shape.back()};
    // If few are kept, the winners of all tiles go on to a further round of tiles. Otherwise the tiles are merged.
    const bool in_rounds = 4 * keep <= kLargestTile;
    void* buffers[2] = {};
    for (int turn = 0;; turn = 1 - turn) {
      const int64_t length = arguments.length;
      if (arguments.merged == 0 && length <= kLongestRanked &&
          rows * length * length <= kMostComparisons * launcher.target().multiprocessors) {
        arguments.to = nullptr;
        arguments.ranks = 1;
        return launcher.launch(function_, call, Grid::for_threads(rows * length * 32, launcher.target()), arguments);
      }
      const int64_t tile = std::max(2, power_of_two_for(length, kLargestTile));
      const int64_t run = arguments.merged > 0 ? 2 * arguments.merged : tile;
      const int64_t runs = ceil_div(length, run);
      arguments.spacing = in_rounds ? keep : run;
      arguments.to_length = in_rounds ? (runs - 1) * keep + std::min(keep, length - (runs - 1) * run) : length;
      if (runs > 1 && buffers[turn] == nullptr)
        buffers[turn] = launcher.scratch(rows * arguments.to_length * kEntryBytes);
      arguments.to = runs > 1 ? buffers[turn] : nullptr;
      const Grid grid =
          arguments.merged > 0 ? Grid::for_threads(rows * length, launcher.target()) : Grid{rows * runs, tile / 2};
      launcher.launch(function_, call, grid, arguments);
      if (runs == 1) return;

      arguments.from = arguments.to;
      arguments.length = arguments.to_length;
      if (!in_rounds) arguments.merged = run;
    }
  }

  TypedFunction<SelectArguments>& function_;
};

class LocateKernel : public GpuKernel {
 public:
  explicit LocateKernel(const Node& node)
      : GpuKernel(node, "locate"),
        function_(add_function<LocateArguments>("locate", GpuFunction::Sizes::kFree)),
        only_counts_(node.primitive->as<Locate>().only_counts) {
    function_.include("fold.cuh");
    function_.constant("kThreads", kThreads);
    function_.flag("kOnlyCounts", only_counts_);
    function_.view("in", function_.layout(0));
    function_.output(function_.layout(kOutput), 1);
  }

 private:
  static constexpr int kThreads = 256;
  static constexpr int64_t kMostStretches = 2048;

  void launch(const Call& call, Launcher& launcher) const override {
    const int64_t length = call.inputs[0].shape[0];
    const int64_t stretch = round_up(std::max<int64_t>(ceil_div(length, kMostStretches), 1), 4 * kThreads);
    const int64_t stretches = std::max<int64_t>(ceil_div(length, stretch), 1);
    auto* counts = reinterpret_cast<i64*>(launcher.scratch(stretches * 8));
    LocateArguments arguments{.stretch = stretch, .stretches = stretches, .counts = counts};
    launcher.launch(function_, call, {stretches, kThreads}, arguments);
    arguments.finishing = 1;
    launcher.launch(function_, call, {only_counts_ ? 1 : stretches, kThreads}, arguments);
  }

  TypedFunction<LocateArguments>& function_;
  bool only_counts_;
};

}  // namespace

std::unique_ptr<GpuKernel> make_select(const Node& node) { return std::make_unique<SelectKernel>(node); }
std::unique_ptr<GpuKernel> make_locate(const Node& node) { return std::make_unique<LocateKernel>(node); }

}  // namespace omnifer::cuda

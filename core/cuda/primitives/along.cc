// The kernels that work along axes: Reduce and Scan.
#include <algorithm>

#include "cuda/kernels/reduce_arguments.cuh"
#include "cuda/kernels/scan_arguments.cuh"
#include "cuda/primitives/primitives.h"

namespace omnifer::cuda {
namespace {

// Its name in kernels/fold.cuh.
const char* operation_of(Reduction reduction) {
  switch (reduction) {
    case Reduction::kProduct: return "Multiply";
    case Reduction::kMin:
    case Reduction::kArgMin: return "Least";
    case Reduction::kMax:
    case Reduction::kArgMax: return "Most";
    default: return "Add";
  }
}

// A Reduce's input with its kept axes and its reduced ones each merged, and how many of the former are left.
std::pair<Layout, int> kept_and_reduced(const Node& node, Layout input) {
  const int kept = node.inputs[0].rank() - node.primitive->as<Reduce>().axes;
  input = merged(input, kept, input.rank());
  const int inner = input.rank() - kept;
  input = merged(input, 0, kept);
  return {input, input.rank() - inner};
}

// Whether kernels/reduce_columns.cu serves it.
bool reduces_columns(const Node& node) {
  const DType dtype = node.inputs[0].dtype();
  const Reduction reduction = node.primitive->as<Reduce>().reduction;
  const bool is_wide = size_of(dtype) >= 4 && (is_float(dtype) || (is_integer(dtype) && reduction != Reduction::kMean));
  if (finds_position(reduction) || !(is_half(dtype) || is_wide)) return false;
  auto [input, outer] = kept_and_reduced(node, layout_of(node.inputs[0]));
  std::swap(input.axes[outer - 1], input.axes.back());
  return is_multiple(input.axes.back().size.value, 16 / size_of(dtype)) && has_aligned_runs(input, 16 / size_of(dtype));
}

class ColumnsKernel : public GpuKernel {
 public:
  explicit ColumnsKernel(const Node& node)
      : GpuKernel(node, "reduce"),
        function_(add_function<ReduceArguments>("reduce_columns")),
        width_(16 / size_of(node.inputs[0].dtype())) {
    const Reduction reduction = node.primitive->as<Reduce>().reduction;
    const auto [input, outer] = kept_and_reduced(node, function_.layout(0));
    function_.include("fold.cuh");
    function_.alias("Op", operation_of(reduction));
    function_.constant("kThreads", kThreads);
    function_.constant("kOuter", outer);
    function_.constant("kWidth", width_);
    function_.flag("kMean", reduction == Reduction::kMean);
    function_.view("in", input);
    function_.require_alignment(0, 16);
    function_.output(function_.layout(kOutput), 1);
  }

 private:
  static constexpr int kThreads = 512;

  void launch(const Call& call, Launcher& launcher) const override {
    const int64_t outputs = call.outputs[0].count();
    const int64_t length = call.inputs[0].count() / outputs;
    const int64_t runs = outputs / width_;
    const int64_t processors = launcher.target().multiprocessors;
    // Two lanes read a sector. There are more where the GPU is full anyway, where threads would idle, or where the
    // input comes from the main memory, which is best read in long runs.
    const int least = call.inputs[0].count() / width_ > 2048 * processors ? 32 : 2;
    const int64_t lanes = std::min(power_of_two_for(runs, kThreads),
                                   std::max({least, power_of_two_for(runs / (4 * processors), 32),
                                             kThreads / power_of_two_for(ceil_div(length, 4), kThreads)}));
    const int64_t blocks = ceil_div(runs, lanes);
    const int64_t loads = length * lanes / kThreads;  // of a thread
    const int64_t parts = loads <= 24 ? 1 : std::min(loads / 8, ceil_div(4 * processors, blocks));
    ReduceArguments arguments{.outputs = outputs,
                              .length = length,
                              .lanes = lanes,
                              .parts = parts,
                              .partial = parts > 1 ? launcher.scratch(outputs * parts * 8) : nullptr};
    launcher.launch(function_, call, {blocks, kThreads, parts}, arguments);
    if (parts == 1) return;
    arguments.joining = 1;
    launcher.launch(function_, call, {blocks, kThreads}, arguments);
  }

  TypedFunction<ReduceArguments>& function_;
  int width_;
};

class ReduceKernel : public GpuKernel {
 public:
  explicit ReduceKernel(const Node& node)
      : GpuKernel(node, "reduce"), function_(add_function<ReduceArguments>("reduce")) {
    const auto& reduce = node.primitive->as<Reduce>();
    const auto [input, outer] = kept_and_reduced(node, function_.layout(0));
    across_ = input.axes[outer - 1].stride.value == 1 && input.axes.back().stride.value != 1;
    function_.include("fold.cuh");
    function_.alias("Op", operation_of(reduce.reduction));
    function_.constant("kThreads", kThreads);
    function_.constant("kOuter", outer);
    while (width_ < 16 / size_of(input.dtype) && input.rank() == outer + 1 &&
           input.axes.back().size.value.upper() >= 256 && has_aligned_runs(input, 2 * width_))
      width_ *= 2;
    function_.require_alignment(0, width_ * size_of(input.dtype));
    function_.constant("kWidth", width_);
    function_.flag("kAcross", across_);
    function_.flag("kMean", reduce.reduction == Reduction::kMean);
    function_.flag("kPosition", reduce.reduction == Reduction::kArgMin || reduce.reduction == Reduction::kArgMax);
    function_.view("in", input);
    function_.output(function_.layout(kOutput), 1);
  }

 private:
  static constexpr int kThreads = 256;
  static constexpr int kPartialBytes = 16;

  void launch(const Call& call, Launcher& launcher) const override {
    const int64_t outputs = call.outputs[0].count();
    const int64_t length = call.inputs[0].count() / outputs;
    const int64_t full = 2048 * launcher.target().multiprocessors;  // the threads that the GPU holds
    int64_t lanes = power_of_two_for(length / std::max(4, width_), kThreads);
    if (across_) lanes = std::min<int64_t>(lanes, kThreads / power_of_two_for(outputs, 32));
    while (lanes > (across_ ? 1 : 32) && outputs * lanes > 2 * full) lanes /= 2;
    // Once there is a second launch, short parts cost nothing more.
    const int64_t parts =
        length < 128 * lanes ? 1 : std::min(length / (16 * lanes), ceil_div(full, outputs * lanes + kThreads));
    std::byte* partial = parts > 1 ? launcher.scratch(outputs * parts * kPartialBytes) : nullptr;
    const int64_t blocks = ceil_div(outputs, kThreads / lanes);
    ReduceArguments arguments{.outputs = outputs, .length = length, .lanes = lanes, .parts = parts, .partial = partial};
    launcher.launch(function_, call, {blocks, kThreads, parts}, arguments);
    if (parts == 1) return;
    arguments.joining = 1;
    launcher.launch(function_, call, {blocks, kThreads}, arguments);
  }

  TypedFunction<ReduceArguments>& function_;
  bool across_;
  int width_ = 1;
};

class ScanKernel : public GpuKernel {
 public:
  explicit ScanKernel(const Node& node) : GpuKernel(node, "scan"), function_(add_function<ScanArguments>("scan")) {
    function_.include("fold.cuh");
    function_.alias("Op", operation_of(node.primitive->as<Scan>().reduction));
    function_.view("in", along_last(function_.layout(0)));
    function_.output(along_last(function_.layout(kOutput)), 1);
  }

 private:
  int axis() const { return node().primitive->as<Scan>().axis; }

  Layout along_last(Layout layout) const {
    std::rotate(layout.axes.begin() + axis(), layout.axes.begin() + axis() + 1, layout.axes.end());
    return merged_rows(layout);
  }

  void launch(const Call& call, Launcher& launcher) const override {
    const Operand& output = call.outputs[0];
    const int64_t length = output.shape[axis()];
    const int64_t rows = output.count() / length;
    // A thread for each row, if the rows are short, or lie side by side and are many.
    const bool by_threads = length <= 8 || (output.strides[axis()] >= 8 && rows >= 4 * length);
    const Grid grid = by_threads ? Grid::for_threads(rows, launcher.target())
                                 : Grid{rows, std::min<int64_t>(round_up(length, 32), 1024)};
    launcher.launch(function_, call, grid, {.length = length, .rows = by_threads ? rows : 0});
  }

  TypedFunction<ScanArguments>& function_;
};

}  // namespace

std::unique_ptr<GpuKernel> make_reduce(const Node& node) {
  if (reduces_columns(node)) return std::make_unique<ColumnsKernel>(node);
  return std::make_unique<ReduceKernel>(node);
}
std::unique_ptr<GpuKernel> make_scan(const Node& node) { return std::make_unique<ScanKernel>(node); }

}  // namespace omnifer::cuda

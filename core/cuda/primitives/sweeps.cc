// Row maps along other axes than the last, as graph/sweeps.h lays them out.
#include "graph/sweeps.h"

#include <algorithm>

#include "cuda/kernels/sweep_arguments.cuh"
#include "cuda/primitives/primitives.h"

namespace omnifer::cuda {
namespace {

class SweepKernel : public GpuKernel {
 public:
  explicit SweepKernel(const Node& node) : GpuKernel(node, "rows"), sweeps_(node) {
    const Shape& shape = node.outputs[0].shape;
    int most = std::min(8, 16 / size_of(node.outputs[0].dtype));
    for (const Value& input : node.inputs) most = std::min(most, 32 / size_of(input.dtype()));
    width_ = widest_run(product(sub_shape(shape, sweeps_.first_column_axis, static_cast<int>(shape.size()))), most);
    const std::vector<Sweeps::Statistic>& all = sweeps_.statistics;
    for (int number = 0; number < std::ssize(all); ++number) {
      const Sweeps::Statistic& statistic = all[number];
      const bool pools = number + 1 < std::ssize(all) && is_variance(all[number + 1], number);
      const char* operation = pools ? "Pool" : statistic.fold == Fn::kRowMax ? "Most" : "Add";
      auto& join = add_function<SweepArguments>("sweep_join");
      join.include("moments.cuh");
      join.constant("kThreads", kThreads);
      join.constant("kNumber", number);
      join.flag("kMean", statistic.fold == Fn::kRowMean);
      join.alias("Op", operation);
      join.alias("Number", value_name(statistic.term.back().type));
      if (pools) ++number;
      write_formula_of_terms(join, "finish", all[number].finish);
      folds_.push_back({&add_sweep(statistic.term, operation), &join});
    }
    result_ = &add_sweep(sweeps_.result, nullptr);
  }

 private:
  static constexpr int kThreads = 256;
  static constexpr int kRepeats = 4;

  struct Fold {
    TypedFunction<SweepArguments>* sweep;
    TypedFunction<SweepArguments>* join;
  };

  // Whether it is the mean square of the distances from statistic `number`, which is a mean.
  bool is_variance(const Sweeps::Statistic& statistic, int number) const {
    const Sweeps::Statistic& mean = sweeps_.statistics[number];
    const Expr& term = statistic.term;
    if (mean.fold != Fn::kRowMean || statistic.fold != Fn::kRowMean || !is_identity(mean.finish)) return false;
    const Instr& square = term.back();
    const bool is_square = square.fn == Fn::kPow ? term[square.b].fn == Fn::kLiteral && term[square.b].real == 2
                                                 : square.fn == Fn::kMul && square.a == square.b;
    if (!is_square || square.type != DType::kFloat32 || term[square.a].fn != Fn::kSub) return false;
    const Instr& centre = term[term[square.a].b];
    return centre.fn == Fn::kLoad && centre.integer == std::ssize(node().inputs) + number &&
           prune(term, term[square.a].a) == mean.term;
  }

  // [block axes..., line axes..., columns]
  Layout arranged(const Layout& layout) const {
    Layout sorted = layout;
    sorted.axes.clear();
    for (const Ints* axes : {&sweeps_.block_axes, &sweeps_.line_axes}) {
      for (const int64_t axis : *axes) sorted.axes.push_back(layout.axes[axis]);
    }
    sorted.axes.push_back(merged(layout, sweeps_.first_column_axis, layout.rank()).axes.back());
    return sorted;
  }

  Layout statistic_layout(Layout output, size_t number) const {
    Number stride = output.axes.back().size;
    for (size_t axis = output.axes.size() - 1; axis-- > 0;) {
      const bool counts_blocks = axis < sweeps_.block_axes.size();
      output.axes[axis].stride = counts_blocks ? stride : Number::of(0);
      const Number& size = output.axes[axis].size;
      if (counts_blocks) stride = {stride.value * size.value, cat(stride.text, " * ", size.text)};
    }
    return {.dtype = sweeps_.statistics[number].term.back().type,
            .data = cat("p.statistics + ", number, " * p.apart"),
            .axes = output.axes};
  }

  // With no operation the expression is stored.
  TypedFunction<SweepArguments>& add_sweep(const Expr& expr, const char* operation) {
    auto& function = add_function<SweepArguments>("sweep");
    function.include("moments.cuh");
    function.include("lines.cuh");
    function.constant("kThreads", kThreads);
    function.constant("kRepeats", kRepeats);
    function.flag("kFolds", operation != nullptr);
    function.alias("Op", operation != nullptr ? operation : "Add");
    function.alias("Line", cat("LineOf<", sweeps_.block_axes.size(), '>'));
    const Layout output = arranged(function.layout(kOutput));
    function.output(output, width_);
    FormulaOptions options{.width = width_,
                           .quick = is_half(output.dtype),
                           .is_stored = operation == nullptr,
                           .first_row_axis = static_cast<int>(sweeps_.block_axes.size())};
    for (int i = 0; i < std::ssize(node().inputs); ++i) options.loads.push_back(arranged(function.layout(i)));
    for (size_t i = 0; i < sweeps_.statistics.size(); ++i) options.loads.push_back(statistic_layout(output, i));
    write_formula(function, expr, options);
    return function;
  }

  void launch(const Call& call, Launcher& launcher) const override {
    const auto [blocks, lines, columns, run] = sweeps_.sizes_of(call.outputs[0].shape);
    const int64_t runs = columns / width_;
    int64_t lanes = power_of_two_for(runs, std::max(32, kThreads / power_of_two_for(lines, kThreads)));
    while (lanes > 8 && round_up(runs, lanes) * 8 > runs * 9) lanes /= 2;  // so that few threads idle
    const int64_t strips = blocks * ceil_div(runs, lanes);
    const int64_t wanted = 4 * launcher.target().multiprocessors;
    const int64_t parts = std::min(ceil_div(lines, kRepeats * kThreads / lanes), ceil_div(wanted, strips));
    const int64_t apart = round_up(blocks * columns * 8, 256);
    SweepArguments arguments{.blocks = blocks,
                             .lines = lines,
                             .columns = columns,
                             .run = run,
                             .parts = parts,
                             .lanes = lanes,
                             .statistics = word_of(launcher.scratch(apart * std::ssize(sweeps_.statistics))),
                             .apart = apart,
                             .partial = launcher.scratch(2 * apart * parts)};
    SweepArguments joining = arguments;
    joining.lanes = parts * run > 128 ? kThreads : power_of_two_for(parts * run / 2, 32);
    for (const Fold& fold : folds_) {
      launcher.launch(*fold.sweep, call, {strips * parts, kThreads}, arguments);
      launcher.launch(*fold.join, call, {ceil_div(blocks * columns / run * joining.lanes, kThreads), kThreads},
                      joining);
    }
    launcher.launch(*result_, call, {strips * parts, kThreads}, arguments);
  }

  Sweeps sweeps_;
  int width_;
  std::vector<Fold> folds_;
  TypedFunction<SweepArguments>* result_;
};

}  // namespace

std::unique_ptr<GpuKernel> make_sweeps(const Node& node) { return std::make_unique<SweepKernel>(node); }

}  // namespace omnifer::cuda

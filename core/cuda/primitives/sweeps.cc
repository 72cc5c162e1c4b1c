// Row maps along other axes than the last, as graph/sweeps.h lays them out.
#include "graph/sweeps.h"

#include <algorithm>
#include <numeric>

#include "cuda/kernels/sweep_arguments.cuh"
#include "cuda/primitives/primitives.h"

namespace omnifer::cuda {
namespace {

class SweepKernel : public GpuKernel {
 public:
  SweepKernel(const Node& node, const Target& target) : GpuKernel(node, "rows"), target_(target), sweeps_(node) {
    const Shape& shape = node.outputs[0].shape;
    int most = std::min(8, 16 / size_of(node.outputs[0].dtype));
    for (const Value& input : node.inputs) most = std::min(most, 32 / size_of(input.dtype()));
    width_ = widest_run(product(sub_shape(shape, sweeps_.first_column_axis, static_cast<int>(shape.size()))), most);
    const std::vector<Sweeps::Statistic>& all = sweeps_.statistics;
    for (int number = 0; number < std::ssize(all); ++number) {
      const bool pools = number + 1 < std::ssize(all) && is_variance(all[number + 1], number);
      auto& sweep = add("sweep_fold", kRepeats);
      write_fold(sweep, number, pools);
      auto& join = add_function<SweepArguments>("sweep_join");
      join.include("moments.cuh");
      join.constant("kThreads", kThreads);
      write_operation(join, number, pools);
      write_join(join, number, pools);
      folds_.push_back({&sweep, &join});
      if (pools) ++number;
    }
    result_ = &add("sweep_store", kRepeats);
    write_sweep(*result_, sweeps_.result, true);
    if (folds_.size() != 1) return;
    whole_ = &add("sweep_whole", kWholeRepeats);
    write_fold(*whole_, 0, all.size() > 1);
    write_join(*whole_, 0, all.size() > 1);
    write_sweep(*whole_, sweeps_.result, true);
  }

  // A candidate's `split` is the size of its clusters, and 0 if each sweep is a launch. Its `stages` are a tile's columns.
  std::vector<Candidate> candidates(const Call& call) const override {
    const auto [blocks, lines, columns, run] = sweeps_.sizes_of(call.outputs[0].shape);
    const int64_t size = size_of(call.outputs[0].dtype);
    const int64_t unit = run > kThreads ? INT32_MAX : std::lcm(run, width_);
    if (whole_ == nullptr || unit > int64_t{kThreads} * width_) return {};
    int64_t tile = std::min(round_up(kSectorBytes / size, unit), columns);
    const int64_t most_parts = target_.capability >= 90 ? kLargestCluster : 1;
    while (2 * tile <= std::min<int64_t>(columns, 32 * width_) &&
           blocks * ceil_div(columns, 2 * tile) * most_parts >= target_.multiprocessors) {
      tile *= 2;
    }
    const int64_t down = kThreads / power_of_two_for(tile / width_, kThreads);
    const int64_t parts = power_of_two_for(ceil_div(lines, down * kWholeRepeats / 2), static_cast<int>(most_parts));
    const Candidate whole{.split = static_cast<int>(parts), .stages = static_cast<int>(tile)};
    const Candidate apart{.split = 0};
    const int64_t trips = ceil_div(lines, parts * down * kWholeRepeats);
    const bool fills_the_gpu = blocks * ceil_div(columns, tile) * parts >= target_.multiprocessors;
    if (trips <= kMostTrips * (fills_the_gpu ? 2 : 1)) return {whole, apart};
    return {apart, whole};
  }

 private:
  static constexpr int kThreads = 256;
  static constexpr int kRepeats = 4;
  static constexpr int kWholeRepeats = 8;
  static constexpr int64_t kSectorBytes = 32;
  static constexpr int64_t kLargestCluster = 8;
  static constexpr int64_t kMostTrips = 3;  // to memory and back, in a sweep that is over before another launch could start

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

  TypedFunction<SweepArguments>& add(const char* file, int repeats) {
    auto& function = add_function<SweepArguments>(file);
    function.include("moments.cuh");
    function.include("lines.cuh");
    function.constant("kThreads", kThreads);
    function.constant("kRepeats", repeats);
    function.constant("kWidth", width_);
    function.alias("Line", cat("LineOf<", sweeps_.block_axes.size(), '>'));
    function.output(arranged(function.layout(kOutput)), width_);
    return function;
  }

  void write_sweep(GpuFunction& function, const Expr& expr, bool is_stored) const {
    const Layout output = arranged(function.layout(kOutput));
    FormulaOptions options{.width = width_, .quick = is_half(output.dtype), .is_stored = is_stored,
                           .first_row_axis = static_cast<int>(sweeps_.block_axes.size())};
    for (int i = 0; i < std::ssize(node().inputs); ++i) options.loads.push_back(arranged(function.layout(i)));
    for (size_t i = 0; i < sweeps_.statistics.size(); ++i) options.loads.push_back(statistic_layout(output, i));
    function.line("namespace ", is_stored ? "storing" : "folding", " {");
    write_formula(function, expr, options);
    function.line('}');
  }

  // If it `pools`, statistic `number` is a mean, and the next one is made along with it.
  void write_operation(GpuFunction& function, int number, bool pools) const {
    function.alias("Op", pools ? "Pool" : sweeps_.statistics[number].fold == Fn::kRowMax ? "Most" : "Add");
  }

  void write_fold(GpuFunction& function, int number, bool pools) const {
    write_operation(function, number, pools);
    write_sweep(function, sweeps_.statistics[number].term, false);
  }

  void write_join(GpuFunction& function, int number, bool pools) const {
    const Sweeps::Statistic& statistic = sweeps_.statistics[number];
    function.constant("kNumber", number);
    function.flag("kMean", statistic.fold == Fn::kRowMean);
    function.alias("Number", value_name(statistic.term.back().type));
    write_formula_of_terms(function, "finish", sweeps_.statistics[number + (pools ? 1 : 0)].finish);
  }

  void launch(const Call& call, Launcher& launcher) const override {
    const std::vector<Candidate> all = candidates(call);
    launch_as(all.empty() ? Candidate{.split = 0} : all[0], call, launcher);
  }

  bool launch_as(const Candidate& candidate, const Call& call, Launcher& launcher) const override {
    const auto [blocks, lines, columns, run] = sweeps_.sizes_of(call.outputs[0].shape);
    const bool is_whole = candidate.split > 0;
    const int64_t runs = columns / width_;
    int64_t lanes = power_of_two_for(runs, std::max(32, kThreads / power_of_two_for(lines, kThreads)));
    while (lanes > 8 && round_up(runs, lanes) * 8 > runs * 9) lanes /= 2;  // so that few threads idle
    if (is_whole) lanes = power_of_two_for(candidate.stages / width_, kThreads);
    const int64_t tile = is_whole ? candidate.stages : lanes * width_;
    const int64_t strips = blocks * ceil_div(columns, tile);
    const int64_t parts =
        is_whole ? candidate.split
                 : std::min(ceil_div(lines, kRepeats * kThreads / lanes), ceil_div(4 * target_.multiprocessors, strips));
    const int64_t apart = round_up(blocks * columns * 8, 256);
    const int64_t join_lanes = is_whole              ? power_of_two_for(std::min(parts * run, kThreads * run / tile), 32)
                               : parts * run > 128 ? kThreads
                                                   : power_of_two_for(parts * run / 2, 32);
    const SweepArguments arguments{.blocks = blocks,
                                   .lines = lines,
                                   .columns = columns,
                                   .run = run,
                                   .parts = parts,
                                   .tile = tile,
                                   .lanes = lanes,
                                   .join_lanes = join_lanes,
                                   .statistics = word_of(launcher.scratch(apart * std::ssize(sweeps_.statistics))),
                                   .apart = apart,
                                   .partial = launcher.scratch(2 * apart * parts)};
    const Grid grid{.blocks = strips * parts, .threads = kThreads, .cluster = is_whole ? parts : 1};
    for (size_t i = 0; !is_whole && i < folds_.size(); ++i) {
      launcher.launch(*folds_[i].sweep, call, grid, arguments);
      launcher.launch(*folds_[i].join, call, {ceil_div(blocks * columns / run * join_lanes, kThreads), kThreads}, arguments);
    }
    launcher.launch(is_whole ? *whole_ : *result_, call, grid, arguments);
    return true;
  }

  Target target_;
  Sweeps sweeps_;
  int width_;
  std::vector<Fold> folds_;
  TypedFunction<SweepArguments>* result_;
  TypedFunction<SweepArguments>* whole_ = nullptr;  // only where there is one fold
};

}  // namespace

std::unique_ptr<GpuKernel> make_sweeps(const Node& node, const Target& target) {
  return std::make_unique<SweepKernel>(node, target);
}

}  // namespace omnifer::cuda

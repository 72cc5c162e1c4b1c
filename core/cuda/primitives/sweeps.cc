// Row maps along other axes than the last.
#include "cuda/primitives/sweeps.h"

#include <algorithm>

#include "graph/views.h"

namespace omnifer::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kMostTallyThreads = 1024;
constexpr int kRepeats = 4;

}  // namespace

SweepKernel::SweepKernel(const Node& node) : GpuKernel(node, "rows"), sweeps_(node) {
  const Shape& shape = node.outputs[0].shape;
  int most = std::min(8, 16 / size_of(node.outputs[0].dtype));
  for (const Value& input : node.inputs) most = std::min(most, 32 / size_of(input.dtype()));
  width_ = widest_run(product(sub_shape(shape, sweeps_.first_column_axis, static_cast<int>(shape.size()))), most);
  for (int number = 0; number < std::ssize(sweeps_.statistics); number += has_variance_after(number) ? 2 : 1) {
    const Sweeps::Statistic& statistic = sweeps_.statistics[number];
    const char* operation = has_variance_after(number) ? "Pool" : statistic.fold == Fn::kRowMax ? "Most" : "Add";
    folds_.push_back({&add_sweep(statistic.term, operation), &add_join(*this, number, operation, std::nullopt)});
  }
  result_ = &add_sweep(sweeps_.result, nullptr);
}

TypedFunction<SweepArguments>& SweepKernel::add_join(Functions& owner, int number, const char* operation,
                                                     std::optional<double> tallied_scale) const {
  const Sweeps::Statistic& statistic = sweeps_.statistics[number];
  auto& join = owner.add_function<SweepArguments>("sweep_join");
  join.include("moments.cuh");
  join.constant("kThreads", tallied_scale ? kMostTallyThreads : kThreads);
  join.constant("kNumber", number);
  join.flag("kMean", statistic.fold == Fn::kRowMean);
  join.alias("Op", operation);
  join.alias("Number", value_name(statistic.term.back().type));
  if (tallied_scale) join.line("#define TALLIED_SCALE ", real_literal(DType::kFloat64, *tallied_scale));
  write_formula_of_terms(join, "finish", sweeps_.statistics[number + (has_variance_after(number) ? 1 : 0)].finish);
  return join;
}

std::optional<double> SweepKernel::tallied_scale(const Node& product) const {
  if (!has_variance_after(0) || !is_half(product.outputs[0].dtype) || product.seat.pitch != 0) return std::nullopt;
  const Expr& term = sweeps_.statistics[0].term;
  const bool is_scaled = term.size() == 3 && term[2].fn == Fn::kMul && term[1].fn == Fn::kLiteral;
  if (term[0].fn != Fn::kLoad || !(term.size() == 1 || is_scaled)) return std::nullopt;
  const Value& input = node().inputs[term[0].integer];
  const bool has_lines_in_blocks =
      std::ssize(sweeps_.block_axes) == 0 || sweeps_.block_axes.back() + 1 == std::ssize(sweeps_.block_axes);
  const Dim columns = omnifer::product(sub_shape(input.shape, sweeps_.first_column_axis, input.rank()));
  if (input.node != &product || !is_whole(input) || !has_lines_in_blocks || columns != product.outputs[0].shape.back())
    return std::nullopt;
  return is_scaled ? term[1].real : 1;
}

const TypedFunction<SweepArguments>& SweepKernel::add_tally_join(Functions& owner, const Node& product) const {
  return add_join(owner, 0, "Pool", tallied_scale(product));
}

// Whether statistic `number` is a mean, and the next one the mean square of the distances from it.
bool SweepKernel::has_variance_after(int number) const {
  if (number + 1 >= std::ssize(sweeps_.statistics)) return false;
  const Sweeps::Statistic& statistic = sweeps_.statistics[number + 1];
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
Layout SweepKernel::arranged(const Layout& layout) const {
  Layout sorted = layout;
  sorted.axes.clear();
  for (const Ints* axes : {&sweeps_.block_axes, &sweeps_.line_axes}) {
    for (const int64_t axis : *axes) sorted.axes.push_back(layout.axes[axis]);
  }
  sorted.axes.push_back(merged(layout, sweeps_.first_column_axis, layout.rank()).axes.back());
  return sorted;
}

Layout SweepKernel::statistic_layout(Layout output, size_t number) const {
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
TypedFunction<SweepArguments>& SweepKernel::add_sweep(const Expr& expr, const char* operation) {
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

void SweepKernel::launch_after(const Tallied& tallied, const Call& call, Launcher& launcher) const {
  const auto [blocks, lines, columns, run] = sizes_of(call);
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
  if (tallied.join != nullptr) {
    SweepArguments adding = arguments;
    adding.partial = tallied.sums;
    adding.parts = tallied.pairs;
    adding.lanes = power_of_two_for(tallied.pairs / 4, kMostTallyThreads);
    const int64_t threads = adding.lanes > 32 ? adding.lanes : 64;
    launcher.launch(*tallied.join, call, {ceil_div(blocks * columns / run * adding.lanes, threads), threads}, adding);
  }
  for (const Fold& fold : std::span(folds_).subspan(tallied.join != nullptr ? 1 : 0)) {
    launcher.launch(*fold.sweep, call, {strips * parts, kThreads}, arguments);
    launcher.launch(*fold.join, call, {ceil_div(blocks * columns / run * joining.lanes, kThreads), kThreads}, joining);
  }
  launcher.launch(*result_, call, {strips * parts, kThreads}, arguments);
}

std::unique_ptr<GpuKernel> make_sweeps(const Node& node) { return std::make_unique<SweepKernel>(node); }

}  // namespace omnifer::cuda

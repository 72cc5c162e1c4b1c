// Row maps along other axes than the last, as graph/sweeps.h lays them out.
#include "graph/sweeps.h"

#include <cmath>
#include <limits>

#include "cpu/fold.h"
#include "cpu/kernel.h"
#include "cpu/map.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kBlock = 2048;
constexpr int64_t kMostColumns = 512;

// A task folds this many lines whatever the number of threads, so that a sum is always the same.
int64_t piece_lines(const Sweeps::Sizes& sizes) { return std::clamp<int64_t>((1 << 15) / sizes.columns, 128, 1024); }

template <class T>
class SweepKernel final : public CpuKernel {
 public:
  explicit SweepKernel(const Node& node) : CpuKernel("rows", Denormals::kKeep), sweeps_(node) {
    std::vector<DType> types;
    for (const Value& input : node.inputs) types.push_back(input.dtype());
    types.resize(types.size() + sweeps_.statistics.size(), kType);
    for (const Sweeps::Statistic& statistic : sweeps_.statistics) {
      folds_.push_back({statistic.fold, Routine(statistic.term, types, kType),
                        Routine(statistic.finish, {&types.back(), 1}, kType)});
    }
    result_ = Routine(sweeps_.result, types, node.outputs[0].dtype);
  }

  void run(const Call& call, Team& team) const override {
    const Sweeps::Sizes sizes = sweeps_.sizes_of(call.outputs[0].shape);
    const int64_t count = sizes.blocks * sizes.columns;
    std::vector<View>& views = team.views;
    views.clear();
    for (const Operand& input : call.inputs) views.push_back(view_of(input));
    auto* folded = team.middle.hold<T>(count * (std::ssize(folds_) + 1));
    T* statistic = folded;
    for (const Fold& fold : folds_) {
      statistic += count;
      join_pieces(fold.fn, fold_pieces(fold, views, sizes, team), sizes, folded, team);
      const View from(folded, sizeof(T), 1, 0);
      run_routine(fold.finish, {&from, 1}, View(statistic, sizeof(T), 1, 0), 1, count, team);
      views.emplace_back(statistic, sizeof(T), sizes.blocks, sizes.columns).rows.add(sizes.lines, 0);
    }
    run_routine(result_, views, view_of(call.outputs[0]), sizes.blocks * sizes.lines, sizes.columns, team);
  }

 private:
  static constexpr DType kType = sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;

  struct Fold {
    Fn fn;
    Routine term, finish;
  };

  // Its rows are the lines of one block after another.
  View view_of(const Operand& operand) const {
    View view(operand, sweeps_.first_column_axis);
    view.rows = {};
    for (const Ints* axes : {&sweeps_.block_axes, &sweeps_.line_axes}) {
      for (const int64_t axis : *axes) view.rows.add(operand.shape[axis], operand.strides[axis]);
    }
    return view;
  }

  // Folds each column of each piece, which gives [blocks, pieces, columns].
  static const T* fold_pieces(const Fold& fold, std::span<const View> views, const Sweeps::Sizes& sizes, Team& team) {
    const int64_t pieces = ceil_div(sizes.lines, piece_lines(sizes));
    const int64_t width = std::min(sizes.columns, even_part(sizes.columns, kMostColumns, kChunk));
    const int64_t across = ceil_div(sizes.columns, width);
    const int64_t pitch = padded(width);
    const Folder folder = cpu::folder(fold.fn == Fn::kRowMax ? Reduction::kMax : Reduction::kSum, kType);
    const View* plain = fold.term.is_copy() ? &views[fold.term.copied_input()] : nullptr;
    const bool in_place = plain != nullptr && plain->step == 1;
    ScratchPlan plan;
    const auto totals = plan.add<T>(pitch);
    const auto terms = plan.add<T>(kBlock);
    const auto rest = plan.add<std::byte>(fold.term.scratch_bytes(kBlock));
    auto* partials = team.left.hold<T>(sizes.blocks * pieces * sizes.columns);
    const auto elements = static_cast<double>(sizes.blocks * sizes.lines * sizes.columns);
    const int threads = team.threads_for(elements * (fold.term.cycles_per_element() + 0.2));
    team.run(sizes.blocks * pieces * across, threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
      const int64_t piece = task / across;
      const int64_t column = task % across * width;
      const int64_t columns = std::min(width, sizes.columns - column);
      const int64_t first = piece / pieces * sizes.lines + piece % pieces * piece_lines(sizes);
      const int64_t end = std::min(first + piece_lines(sizes), (piece / pieces + 1) * sizes.lines);
      std::fill_n(totals.in(scratch), pitch, fold.fn == Fn::kRowMax ? -std::numeric_limits<T>::infinity() : 0);
      for (int64_t line = first, lines = 0; line < end; line += lines) {
        lines = std::min(std::max<int64_t>(kBlock / pitch, 8 * int64_t{in_place}), end - line);
        if (in_place) lines = plain->rows.run(line, lines);
        const View to(terms.in(scratch) - (line * pitch + column), sizeof(T), end + 1, pitch);
        if (!in_place) fold.term.run(views, to, {line, lines, column, columns}, kBlock, rest.in(scratch));
        const View& from = in_place ? *plain : to;
        folder.down({from.at(line, column), from.rows.stride(), lines, columns}, totals.in(scratch),
                    totals.in(scratch));
      }
      std::copy_n(totals.in(scratch), columns, partials + piece * sizes.columns + column);
    });
    return partials;
  }

  // Joins the pieces and the columns of each row, and writes the result to all of those columns.
  static void join_pieces(Fn fn, const T* partials, const Sweeps::Sizes& sizes, T* folded, Team& team) {
    const int64_t pieces = ceil_div(sizes.lines, piece_lines(sizes));
    const int64_t width = ceil_div(kMostColumns, sizes.run) * sizes.run;
    const int64_t across = ceil_div(sizes.columns, width);
    const double share = fn == Fn::kRowMean ? 1 / static_cast<double>(sizes.lines * sizes.run) : 1;
    const int threads = team.threads_for(static_cast<double>(2 * sizes.blocks * pieces * sizes.columns));
    team.run(sizes.blocks * across, threads, 0, [&](int64_t task, std::byte* /*scratch*/) {
      const int64_t block = task / across;
      const int64_t first = task % across * width;
      for (int64_t column = first; column < std::min(first + width, sizes.columns); column += sizes.run) {
        double value = fn == Fn::kRowMax ? -HUGE_VAL : 0;
        for (int64_t piece = block * pieces; piece < (block + 1) * pieces; ++piece) {
          for (const T part : std::span(partials + piece * sizes.columns + column, sizes.run)) {
            value = fn != Fn::kRowMax ? value + part : part > value || std::isnan(part) ? part : value;
          }
        }
        std::fill_n(folded + block * sizes.columns + column, sizes.run, static_cast<T>(value * share));
      }
    });
  }

  Sweeps sweeps_;
  std::vector<Fold> folds_;
  Routine result_;
};

}  // namespace

KernelPointer make_sweeps(const Node& node) {
  const auto folds_in = [&](DType type) {
    return std::ranges::all_of(node.primitive->expr,
                               [&](const Instr& x) { return !is_row_function(x.fn) || x.type == type; });
  };
  if (folds_in(DType::kFloat32)) return std::make_unique<SweepKernel<float>>(node);
  return folds_in(DType::kFloat64) ? std::make_unique<SweepKernel<double>>(node) : nullptr;
}

}  // namespace omnifer::cpu

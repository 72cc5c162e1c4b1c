// A product with one row or one column. A task is a stretch of one batch's results, or several short batches.
#include "cpu/thin_product.h"

#include "cpu/row_product.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kMostResults = 2048;  // of a task
constexpr int64_t kTaskTerms = 1 << 16;

// The output's axes from `split` on are the results of one row.
Ending ending_for(const Epilogue& epilogue, const Call& call, int split, Team& team) {
  return epilogue.bind_whole(team.views_of(call.inputs, split, 2), View(call.outputs[0], split));
}

}  // namespace

void multiply_one_row(const float* row, const RightSide& right, const Epilogue& epilogue, const Call& call,
                      Team& team) {
  const Ending ending = ending_for(epilogue, call, call.outputs[0].rank() - 1, team);
  const int64_t width =
      round_up(std::clamp<int64_t>(kTaskTerms / (right.depth + 1), 128, kMostResults), 8 * right.width);
  ScratchPlan plan;
  const auto sums = plan.add<float>(width);
  const auto rest = plan.add<std::byte>(ending.scratch_bytes());
  const int threads = team.threads_for(static_cast<double>(right.packed_words()) / 2);
  team.run(ceil_div(right.columns, width), threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
    const Region region{0, 1, task * width, std::min(width, right.columns - task * width)};
    multiply_by_panels(
        {row, right.depth, right.packed + region.column * right.depth, right.width, region.columns, sums.in(scratch)},
        nullptr);
    count_work(right.depth * width / 8);
    ending.run_rest(region, sums.in(scratch), width, rest.in(scratch));
  });
}

bool multiply_if_thin(const Epilogue& epilogue, const Call& call, Team& team) {
  const Operand& output = call.outputs[0];
  const int rank = output.rank();
  const int64_t depth = call.inputs[0].shape.back();
  // A product with one column is turned round.
  const bool turns = output.shape[rank - 1] == 1;
  if ((!turns && output.shape[rank - 2] != 1) || depth == 0) return false;
  const Operand& row = call.inputs[turns ? 1 : 0];
  const Operand& matrix = call.inputs[turns ? 0 : 1];
  const int results_axis = turns ? rank - 2 : rank - 1;
  const int depth_axis = turns ? rank - 1 : rank - 2;
  const int64_t count = output.shape[results_axis];
  const bool by_columns = matrix.strides[depth_axis] == 1 && depth >= kChunk;
  const bool by_rows = matrix.strides[results_axis] == 1 && count >= kChunk;
  const Axes row_batches(row, 0, rank - 2);
  const Axes matrix_batches(matrix, 0, rank - 2);
  const int64_t batches = matrix_batches.count();
  const bool shares_matrix = batches > 1 && matrix_batches.is_linear() && matrix_batches.stride() == 0;
  if (row.strides[results_axis] != 1 || !(by_columns || by_rows) || shares_matrix) return false;

  const Ending ending = ending_for(epilogue, call, results_axis, team);
  const int threads = team.threads_for(static_cast<double>(batches * count) * static_cast<double>(depth) / 4);
  const int64_t share = by_columns ? kTaskTerms / depth : ceil_div(count, ceil_div(threads, batches));
  const int64_t width = std::min(count, even_part(count, std::clamp(share, kChunk, kMostResults), kChunk));
  const int64_t across = ceil_div(count, width);
  const int64_t height =
      across > 1 ? 1 : std::clamp<int64_t>(kTaskTerms / (depth * count), 1, kMostResults / padded(width));
  ScratchPlan plan;
  const auto sums = plan.add<float>(height * padded(width));
  const auto rest = plan.add<std::byte>(ending.scratch_bytes());
  team.run(ceil_div(batches, height) * across, threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
    const int64_t first = task / across * height;
    const int64_t column = task % across * width;
    const Region region{first, std::min(height, batches - first), column, std::min(width, count - column)};
    for (int64_t i = 0; i < region.rows; ++i) {
      const float* start =
          matrix.as<float>() + matrix_batches.offset(first + i) + column * matrix.strides[results_axis];
      (by_columns ? multiply_by_columns<float>
                  : multiply_by_rows<float>)({row.as<float>() + row_batches.offset(first + i), depth, start,
                                              matrix.strides[by_columns ? results_axis : depth_axis], region.columns,
                                              sums.in(scratch) + i * padded(width)});
      count_work(depth * region.columns / 8);
    }
    ending.run_rest(region, sums.in(scratch), padded(width), rest.in(scratch));
  });
  return true;
}

}  // namespace omnifer::cpu

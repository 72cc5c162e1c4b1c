// Cutting a product into tasks and strips.
//
// A task is a block of rows times a few panels. It goes through the depth in slices, so that a slice of a panel stays
// in the cache for all of its rows, and meanwhile fetches the slice that comes next. Each sum is one chain in the order
// of the depth, so a result does not depend on how the work was cut.
#include "cpu/product.h"

#include <cstring>

#include "cpu/saturation_guard.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kSliceDepth = 512;  // twice that for narrow panels, and half for one that is expanded
constexpr int64_t kBlockRows = 216;
constexpr int64_t kMinRows = 24;
constexpr int64_t kTaskColumns = 64;
// A right side this small stays in the cache. Under many rows it is those that have to be fetched, so a task then takes
// whole rows, which lie together in memory.
constexpr int64_t kSmallWords = 1 << 16;
constexpr int64_t kManyRows = 512;
constexpr int64_t kStreamedWords = 24 << 10;
constexpr int64_t kTasksPerThread = 4;
constexpr int64_t kDeep = 128;
constexpr int64_t kDeepTasksPerThread = 8;

// Of words that hold int32, which wrap.
void add_integers(float* sums, const float* terms, int count) {
  for (int i = 0; i < count; ++i) {
    uint32_t sum = 0;
    uint32_t term = 0;
    std::memcpy(&sum, sums + i, 4);
    std::memcpy(&term, terms + i, 4);
    sum += term;
    std::memcpy(sums + i, &sum, 4);
  }
}

class Product {
 public:
  Product(const Multiplier& multiplier, const LeftSide& left, const RightSide& right, const Ending& ending, int threads)
      : multiplier_(multiplier), left_(left), right_(right), ending_(ending), batches_(right.batches.count()) {
    rows_ = left.rows.count() / batches_;
    const bool may_saturate = SaturationGuard::is_needed(right.largest);
    const int64_t deepest =
        may_saturate || multiplier.widest == kMaxPanelWidth || multiplier.span > 1 ? kSliceDepth : 2 * kSliceDepth;
    slice_depth_ = right.layout.words == nullptr ? even_part(left.segment_depth, deepest)
                                                 : even_part(right.depth, kSliceDepth / 2, right.layout.size);
    slice_segments_ = left.segment_depth > deepest || left.segment_numbers != nullptr
                          ? 1
                          : even_part(std::ssize(left.segments), deepest / slice_depth_);

    // Sums that wait for the interpreter should stay in the first-level cache.
    const int64_t row_words = std::max(right.columns * (ending.rest == nullptr ? 1 : 4), right.depth);
    const int64_t whole_rows = std::clamp(kStreamedWords / row_words, kMinRows, kBlockRows);
    streams_rows_ = right.packed != nullptr && multiplier.span == 1 && ending.output.rows.is_linear() &&
                    ending.output.step == 1 && right.depth > 0 && right.groups == 1 &&
                    right.packed_words() <= kSmallWords && rows_ >= kManyRows && right.columns <= 1024;
    task_columns_ = right.width * (streams_rows_ ? right.panels() : std::max<int64_t>(1, kTaskColumns / right.width));
    int64_t blocks = ceil_div(rows_, streams_rows_ ? whole_rows : kBlockRows);
    // A thread idles for about half a task at the end, and a deep task loses nothing by being narrow.
    while (threads > 1 && !streams_rows_ && right.depth >= kDeep && task_columns_ >= 2 * right.width &&
           batches_ * right.groups * blocks * right.columns < kDeepTasksPerThread * threads * task_columns_) {
      task_columns_ = task_columns_ / right.width / 2 * right.width;
    }
    across_ = ceil_div(right.columns, task_columns_);
    const int64_t others = batches_ * right.groups * across_;
    if (threads > 1) {
      const int64_t wanted = ceil_div(kTasksPerThread * threads, others);
      blocks = std::max(blocks, std::min(wanted, std::max(rows_ / kMinRows, ceil_div(threads, others))));
    }
    task_rows_ = std::min(round_up(ceil_div(rows_, blocks), kTileRows), rows_);
    down_ = ceil_div(rows_, task_rows_);

    const bool sliced = slice_segments_ * slice_depth_ < right.depth;
    if (may_saturate) guard_.emplace(right.largest, task_rows_, slice_segments_ * slice_depth_, right.width, plan_);
    offsets_ = plan_.add<int64_t>(task_rows_);
    sums_ = plan_.add<float>(sliced || ending.rest != nullptr ? task_rows_ * sum_pitch() : 0);
    panel_ = plan_.add<float>(right.packed == nullptr ? slice_segments_ * slice_depth_ * right.width : 0);
    rest_ = plan_.add<std::byte>(ending.scratch_bytes());
  }

  int64_t tasks() const { return batches_ * down_ * right_.groups * across_; }
  int64_t scratch_bytes() const { return plan_.bytes(); }

  void run(int64_t number, std::byte* scratch) const {
    const Task task = task_of(number);
    int64_t* offsets = offsets_.in(scratch);
    left_.rows.list(task.row, task.rows, offsets);
    Strip strip{.row_offsets = offsets, .rows = task.rows};
    const int64_t segments = std::ssize(left_.segments);
    int64_t k = 0;
    for (int64_t segment = 0; segment < segments; segment += slice_segments_) {
      strip.segment_offsets = &left_.segments[segment];
      if (left_.segment_numbers != nullptr) k = left_.segment_numbers[segment] * left_.segment_depth;
      strip.segments = std::min(slice_segments_, segments - segment);
      for (int64_t done = 0; done == 0 || done < left_.segment_depth; done += slice_depth_) {
        strip.left = left_.data + task.group * left_.group_offset + 4 * multiplier_.span * done;
        strip.depth = std::min(slice_depth_, left_.segment_depth - done);
        const bool is_last = segment + strip.segments == segments && done + strip.depth == left_.segment_depth;
        if (guard_) guard_->inspect(strip, number / across_ * right_.depth + k, scratch);
        for (int64_t column = task.begin; column < task.end; column += right_.width) {
          strip.columns = static_cast<int>(std::min(right_.width, task.end - column));
          find_panel(strip, task, k, column, scratch);
          multiply(strip, task, column, segment + done == 0, is_last, scratch);
        }
        k += strip.segments * strip.depth;
        count_work((task.rows + 8) * strip.segments * strip.depth * (task.end - task.begin) / 16);
      }
    }
    if (ending_.rest == nullptr) return;
    const Region region{left_.first_output_row + task.row, task.rows,
                        (task.group * right_.columns + task.begin) / multiplier_.span,
                        (task.end - task.begin) / multiplier_.span};
    ending_.run_rest(region, sums_.in(scratch), sum_pitch(), rest_.in(scratch));
  }

 private:
  struct Task {
    int64_t batch, row, rows, group;
    int64_t begin, end;  // columns in the group
  };

  int64_t sum_pitch() const { return round_up(task_columns_, kChunk * multiplier_.span); }

  Task task_of(int64_t number) const {
    const int64_t begin = number % across_ * task_columns_;
    const int64_t group = number / across_ % right_.groups;
    const int64_t block = number / (across_ * right_.groups);
    const int64_t batch = block / down_;
    const int64_t row = block % down_ * task_rows_;
    return {batch,
            batch * rows_ + row,
            std::min(task_rows_, rows_ - row),
            group,
            begin,
            std::min(begin + task_columns_, right_.columns)};
  }

  // `column` may be the group's end, where the next group begins.
  const float* packed_at(int64_t group, int64_t k, int64_t column) const {
    return right_.packed +
           ((group * right_.panels() + ceil_div(column, right_.width)) * right_.depth + k) * right_.width;
  }

  void fetch_next_slice(Strip& strip, const Task& task, int64_t k, int64_t column) const {
    const int64_t depth = strip.segments * strip.depth;
    const float* next = column + right_.width < task.end ? packed_at(task.group, k, column + right_.width)
                        : k + depth < right_.depth       ? packed_at(task.group, k + depth, task.begin)
                                                         : packed_at(task.group, 0, task.end);
    strip.fetch_meanwhile(next == right_.packed + right_.packed_words() ? right_.packed : next, depth * right_.width);
  }

  // Each strip fetches its share of what the next task writes, and of the most that it reads.
  void fetch_next_rows(Strip& strip, const Task& task, int64_t k, int64_t column) const {
    const int64_t next = task.row + task.rows;
    const int64_t rows = std::min(task_rows_, rows_ - next);
    const float unit = static_cast<float>(rows) / static_cast<float>(right_.depth * right_.columns);
    const int64_t depth = strip.segments * strip.depth;
    const auto share = [&](const void* start, int64_t row_bytes) {
      const auto bytes = [&](int64_t work) {
        return static_cast<int64_t>(unit * static_cast<float>(work * row_bytes));
      };
      return Ahead{static_cast<const std::byte*>(start) + bytes(k * right_.columns + depth * column),
                   bytes(depth * strip.columns)};
    };
    const int64_t row = left_.first_output_row + next;
    const Finish finish = ending_.finish_at(row, 0);
    strip.ahead[0] = share(ending_.output.at(row, 0), right_.columns * ending_.output.size);
    if (finish.residual_stride == right_.columns && right_.columns >= right_.depth) {
      strip.ahead[1] = share(finish.residual, right_.columns * 4);
    } else if (left_.rows.is_linear() && left_.rows.stride() == right_.depth * 4) {
      strip.ahead[1] = share(left_.data + left_.rows.offset(next), right_.depth * 4);
    }
  }

  void find_panel(Strip& strip, const Task& task, int64_t k, int64_t column, std::byte* scratch) const {
    const int64_t depth = strip.segments * strip.depth;
    strip.panel_stride = right_.width;
    if (right_.packed != nullptr) {
      strip.panel = packed_at(task.group, k, column);
      streams_rows_ ? fetch_next_rows(strip, task, k, column) : fetch_next_slice(strip, task, k, column);
      return;
    }
    if (right_.layout.words != nullptr) {
      right_.block_kernels.expand(right_.layout, right_.block_number(column, k), depth / right_.layout.size,
                                  panel_.in(scratch));
      strip.panel = panel_.in(scratch);
      return;
    }
    Plane plain = right_.plain.from(k, task.group * right_.columns + column, 4);
    plain.data += right_.batches.offset(task.batch) * 4;
    if (plain.step == 1 && strip.columns % multiplier_.lanes == 0 && strip.rows <= 2 * kTileRows) {
      strip.panel = reinterpret_cast<const float*>(plain.data);
      strip.panel_stride = plain.row_stride;
    } else {
      pack_panel(plain, depth, strip.columns, panel_.in(scratch), right_.width);
      strip.panel = panel_.in(scratch);
    }
  }

  void multiply(Strip& strip, const Task& task, int64_t column, bool is_first, bool is_last, std::byte* scratch) const {
    const int64_t row = left_.first_output_row + task.row;
    const int64_t output_column = task.group * right_.columns + column;
    strip.start = strip.out = sums_.in(scratch) + column - task.begin;
    strip.start_stride = strip.out_stride = sum_pitch();
    float own_start[kMaxPanelWidth];
    if (is_first) {
      const float* start = ending_.bias != nullptr ? ending_.bias : right_.start;
      const bool has_both = ending_.bias != nullptr && right_.start != nullptr;
      strip.start = start == nullptr ? nullptr : start + output_column;
      strip.start_stride = 0;
      if (has_both || (start != nullptr && strip.columns % multiplier_.lanes != 0)) {
        pack_panel({reinterpret_cast<const std::byte*>(strip.start), 0, 1}, 1, strip.columns, own_start, right_.width);
        if (has_both) add_integers(own_start, right_.start + output_column, strip.columns);
        strip.start = own_start;
      }
    }
    if (is_last) {
      strip.finish = ending_.finish_at(row, output_column);
      if (ending_.rest == nullptr) {
        strip.out = ending_.output_at(row, output_column / multiplier_.span);
        strip.out_stride = ending_.output.rows.stride() * multiplier_.span;
      }
    }
    guard_ ? guard_->run(strip, scratch) : multiplier_.run(strip);
  }

  const Multiplier& multiplier_;
  const LeftSide& left_;
  const RightSide& right_;
  const Ending& ending_;
  int64_t batches_;
  int64_t rows_;  // in a batch
  int64_t slice_segments_, slice_depth_;
  int64_t task_rows_, task_columns_;
  bool streams_rows_;
  int64_t down_, across_;  // tasks in a batch and group
  ScratchPlan plan_;
  ScratchPlan::Part<int64_t> offsets_;
  ScratchPlan::Part<float> sums_, panel_;
  ScratchPlan::Part<std::byte> rest_;
  std::optional<SaturationGuard> guard_;
};

}  // namespace

void run_product(const Multiplier& multiplier, const LeftSide& left, const RightSide& right, const Ending& ending,
                 Team& team) {
  // A thin product takes as long as reading its right side does.
  const auto rows = static_cast<double>(std::max<int64_t>(left.rows.count(), 8 * right.batches.count()));
  const auto columns = static_cast<double>(right.groups * right.panels() * right.width);
  const int threads = team.threads_for(rows * columns * static_cast<double>(right.depth + 8) / (2 * multiplier.lanes));
  const Product product(multiplier, left, right, ending, threads);
  team.run(product.tasks(), threads, product.scratch_bytes(),
           [&](int64_t task, std::byte* scratch) { product.run(task, scratch); });
}

}  // namespace omnifer::cpu

// Tiled attention. A task is a block of one head's queries. It packs a block of the keys and values that they see, and
// takes a slice of the queries at a time through scores, softmax and weighted sum, so that the scores never leave the
// cache.
#include "graph/attention.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/product.h"
#include "cpu/softmax.h"

namespace omnifer::cpu {
namespace {

using Extra = Attention::Extra;

constexpr int64_t kKeyBlock = 256;
constexpr int64_t kQueryBlock = 288;
// With no more queries than this, packing the keys and values would cost more than it saves.
constexpr int64_t kFewQueries = 2;
// A score this far below the highest has the weight zero in float32.
constexpr float kNegligible = 200;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// To float32, but for the last.
struct Conversions {
  Routine factors, bias, outer_bias, sinks, result;
};

// What the tasks of one call share.
struct Work {
  Work(const Attention& primitive, const Conversions& routines, const Multiplier& products, const Call& whole,
       Team& team)
      : attention(primitive),
        conversions(routines),
        multiplier(products),
        call(whole),
        bias(attention.operand_of(Extra::kBias, call)),
        outer_bias(attention.operand_of(Extra::kOuterBias, call)),
        sinks(attention.operand_of(Extra::kSinks, call)),
        pages(attention.operand_of(Extra::kPages, call)),
        q(float_operand(conversions.factors, call.inputs[0], team.left, team)),
        k(float_operand(conversions.factors, call.inputs[1], team.middle, team)),
        v(float_operand(conversions.factors, call.inputs[2], team.right, team)),
        heads(call.inputs[0].shape[1]),
        queries(call.inputs[0].shape[2]),
        keys(attention.key_count(call)),
        depth(call.inputs[0].shape[3]),
        width(call.inputs[2].shape[3]),
        key_block(even_part(keys, kKeyBlock, kChunk)),
        // With a chunk to spare, and an odd number of cache lines, so that the rows fall into different sets.
        score_stride((key_block + kChunk) | kChunk) {
    for (int64_t axis = 2, stride = width; axis >= 0; stride *= call.outputs[0].shape[axis--]) {
      output_strides[attention.order[axis]] = stride;
    }
    share_out(team);
    plan_scratch();
  }

  void share_out(const Team& team) {
    const int64_t all_heads = call.inputs[0].shape[0] * heads;
    threads = team.threads_for(static_cast<double>(all_heads * keys) *
                               static_cast<double>((queries + 8) * (depth + width + 32)) / (2 * multiplier.lanes));
    const int64_t wanted = threads > 1 ? std::min(ceil_div(3 * threads, all_heads), ceil_div(queries, kSliceRows)) : 1;
    block_rows = even_part(queries, std::min(kQueryBlock, ceil_div(queries, wanted)), kTileRows);
    down = ceil_div(queries, block_rows);
    tasks = all_heads * down;
  }

  void plan_scratch() {
    const bool packs = queries > kFewQueries;
    packed_keys = plan.add<float>(packs ? depth * (key_block + multiplier.widest) : 0);
    packed_values = plan.add<float>(packs ? key_block * padded(width) : 0);
    scores = plan.add<float>(kSliceRows * score_stride);
    sums = plan.add<float>(block_rows * padded(width));
    running = plan.add<RunningSoftmax>(block_rows);
    bias_rows = plan.add<float>(kSliceRows * key_block);
    outer_row = plan.add<float>(key_block);
    int64_t bytes = conversions.result.scratch_bytes(padded(width));
    for (const Routine* routine : {&conversions.bias, &conversions.outer_bias, &conversions.sinks}) {
      bytes = std::max(bytes, routine->scratch_bytes(kSliceRows * key_block));
    }
    conversion = plan.add<std::byte>(bytes);
  }

  const Attention& attention;
  const Conversions& conversions;
  const Multiplier& multiplier;
  const Call& call;
  const Operand *bias, *outer_bias, *sinks, *pages;
  FloatOperand q, k, v;
  int64_t heads, queries, keys, depth, width;
  int64_t key_block, score_stride;
  int64_t output_strides[3] = {};

  int threads = 1;
  int64_t tasks = 0;
  int64_t block_rows = 0;  // a task's queries
  int64_t down = 0;        // a head's tasks

  ScratchPlan plan;
  ScratchPlan::Part<float> packed_keys{}, packed_values{}, scores{}, sums{}, bias_rows{}, outer_row{};
  ScratchPlan::Part<RunningSoftmax> running{};
  ScratchPlan::Part<std::byte> conversion{};
};

// Rows count from the task's first query.
class Task {
 public:
  Task(const Work& work, int64_t number, std::byte* scratch)
      : work_(work),
        scratch_(scratch),
        sequence_(number / work.down / work.heads),
        head_(number / work.down % work.heads),
        first_(number % work.down * work.block_rows),
        rows_(std::min(work.block_rows, work.queries - first_)),
        sight_(work.attention, work.call, sequence_) {}

  void run() const {
    if (work_.outer_bias != nullptr) {
      attend_with_outer_keys();
    } else {
      attend(0, rows_, Reach::kWindow);
      if (work_.attention.has_window() && rows_ > kFewQueries) redo_spoilt_rows();
    }
    if (work_.sinks != nullptr) add_sink();
    write();
  }

 private:
  enum class Reach : uint8_t { kWindow, kAllKeys };

  struct KeyBlock {
    int64_t first;
    Rows keys;
    Rows values;
    bool is_packed;
  };

  // Some rows, and the part of a block of keys that any of them sees, which starts with a panel.
  struct Slice {
    int64_t row;
    int64_t rows;
    KeySpan part;
    bool is_fresh;  // no keys have been added to these rows yet
  };

  static const std::byte* bytes(const float* data) { return reinterpret_cast<const std::byte*>(data); }
  float* sums(int64_t row) const { return work_.sums.in(scratch_) + row * padded(work_.width); }
  RunningSoftmax& running(int64_t row) const { return work_.running.in(scratch_)[row]; }
  int64_t panel_width(int64_t columns) const {
    return even_part(columns, work_.multiplier.widest, work_.multiplier.lanes);
  }
  KeySpan seen_by(int64_t row, int64_t rows, Reach reach) const {
    return reach == Reach::kWindow ? sight_.of(first_ + row, rows) : KeySpan{0, sight_.length()};
  }

  // Computes the sums and the softmax of these rows afresh.
  void attend(int64_t first_row, int64_t rows, Reach reach) const {
    const KeySpan all = seen_by(first_row, rows, reach);
    const int64_t block_keys = std::min(work_.key_block, even_part(all.count(), work_.key_block, kChunk));
    const int64_t slice_rows = even_part(rows, kSliceRows, kTileRows);
    bool started[kQueryBlock / kTileRows] = {};
    for (int64_t key = all.first, count = 0; key < all.end; key += count) {
      // A block lies within one page.
      const int64_t page_size = work_.call.inputs[1].shape[2];
      count =
          std::min({work_.pages != nullptr ? work_.key_block : block_keys, all.end - key, page_size - key % page_size});
      const KeyBlock block = load_keys(key, count, rows > kFewQueries);
      count_work((rows + 8) * block.keys.count * (work_.depth + work_.width + 32) / 16);
      const int64_t panel = panel_width(block.keys.count);
      for (int64_t done = 0, number = 0; done < rows; done += slice_rows, ++number) {
        Slice slice{first_row + done, std::min(slice_rows, rows - done)};
        slice.part = seen_by(slice.row, slice.rows, reach).among(key, block.keys.count);
        if (slice.part.count() == 0) continue;
        if (slice.part.first > 0) slice.part.first -= slice.part.first % panel;
        slice.is_fresh = !std::exchange(started[number], true);
        score(block, slice, panel);
        const ScoreRows weights = weigh(block, slice, reach);
        block.is_packed ? add_packed_values(block, slice) : add_values(block, slice, weights);
      }
    }
    for (int64_t done = 0, number = 0; done < rows; done += slice_rows, ++number) {
      if (started[number]) continue;
      const int64_t blind = std::min(slice_rows, rows - done);
      std::fill_n(sums(first_row + done), blind * padded(work_.width), 0.F);
      std::fill_n(&running(first_row + done), blind, RunningSoftmax{-kInfinity, 0});
    }
  }

  // A slice multiplies each value that one of its rows sees by all rows' weights, and 0 * NaN is NaN.
  void redo_spoilt_rows() const {
    for (int64_t row = 0; row < rows_; ++row) {
      if (!std::isnan(running(row).total) && has_nan(sums(row), work_.width)) attend(row, 1, Reach::kWindow);
    }
  }

  // The keys outside the window count only in rows that have no score far above theirs.
  void attend_with_outer_keys() const {
    const float ceiling = highest_outer_score();
    if (ceiling == kInfinity) return attend(0, rows_, Reach::kAllKeys);
    attend(0, rows_, Reach::kWindow);
    const auto is_done = [&](int64_t row) { return running(row).top > ceiling + kNegligible; };
    int64_t first = 0;
    int64_t end = rows_;
    while (first < end && is_done(first)) ++first;
    while (first < end && is_done(end - 1)) --end;
    if (first < end) attend(first, end - first, Reach::kAllKeys);
  }

  // Infinite unless the outer bias makes the products of no account.
  float highest_outer_score() const {
    const int64_t length = work_.outer_bias->strides[2] == 0 ? std::min<int64_t>(sight_.length(), 1) : sight_.length();
    const auto fill = static_cast<float>(work_.attention.fill.value_or(-kInfinity));
    float highest = -kInfinity;
    for (int64_t key = 0; key < length; key += work_.key_block) {
      const int64_t count = std::min(work_.key_block, length - key);
      for (const float bias : std::span(load_outer_bias(key, count), count)) {
        highest = std::max(highest, bias == -kInfinity ? fill : bias <= Attention::kSwallowing ? bias / 2 : kInfinity);
      }
    }
    return highest;
  }

  Rows rows_of(const FloatOperand& x, int64_t first, int64_t count, int64_t width) const {
    const Ints& shape = work_.call.inputs[1].shape;
    const int64_t page = work_.attention.page_of(work_.call, sequence_, first);
    const float* group = x.data + page * x.strides[0] + head_ / (work_.heads / shape[1]) * x.strides[1];
    return {group + first % shape[2] * x.strides[2], x.strides[2], count, width};
  }

  KeyBlock load_keys(int64_t first, int64_t count, bool packs) const {
    const Rows keys = rows_of(work_.k, first, count, work_.depth);
    const Rows values = rows_of(work_.v, first, count, work_.width);
    const int64_t key_panel = panel_width(count);
    for (int64_t i = 0; packs && i < count; i += key_panel) {
      pack_panel({bytes(keys.data + i * keys.stride), 1, keys.stride}, keys.width, std::min(key_panel, count - i),
                 work_.packed_keys.in(scratch_) + i * keys.width, key_panel);
    }
    const int64_t value_panel = panel_width(values.width);
    for (int64_t i = 0; packs && i < values.width; i += value_panel) {
      const int64_t columns = std::min(value_panel, values.width - i);
      pack_panel({bytes(values.data + i), values.stride, 1}, count, columns,
                 work_.packed_values.in(scratch_) + i * count, round_up(columns, work_.multiplier.lanes));
    }
    return {first, keys, values, packs};
  }

  void score(const KeyBlock& block, const Slice& slice, int64_t panel) const {
    const FloatOperand& q = work_.q;
    const float* queries =
        q.data + sequence_ * q.strides[0] + head_ * q.strides[1] + (first_ + slice.row) * q.strides[2];
    float* scores = work_.scores.in(scratch_);
    const auto [first, end] = slice.part;
    if (!block.is_packed) {
      for (int64_t r = 0; r < slice.rows; ++r) {
        dot_keys(queries + r * q.strides[2], block.keys.part(first, end), block.values.part(first, end),
                 scores + r * work_.score_stride);
      }
      return;
    }
    int64_t offsets[kSliceRows];
    for (int64_t r = 0; r < slice.rows; ++r) offsets[r] = r * q.strides[2] * 4;
    Strip strip{.left = bytes(queries),
                .row_offsets = offsets,
                .rows = slice.rows,
                .segment_offsets = kWholeRow,
                .depth = work_.depth,
                .panel_stride = panel,
                .out_stride = work_.score_stride};
    for (int64_t i = first; i < end; i += panel) {
      strip.panel = work_.packed_keys.in(scratch_) + i * work_.depth;
      strip.columns = static_cast<int>(round_up(std::min(panel, end - i), work_.multiplier.lanes));
      strip.out = scores + (i - first);
      work_.multiplier.run(strip);
    }
  }

  // Turns the slice's scores into weights.
  ScoreRows weigh(const KeyBlock& block, const Slice& slice, Reach reach) const {
    const Attention& attention = work_.attention;
    const int64_t key = block.first + slice.part.first;
    ScoreRows rows{.scores = work_.scores.in(scratch_),
                   .score_stride = work_.score_stride,
                   .rows = slice.rows,
                   .keys = slice.part.count(),
                   .scale = static_cast<float>(attention.scale),
                   .soft_cap = static_cast<float>(attention.soft_cap),
                   .fill = static_cast<float>(attention.fill.value_or(-kInfinity)),
                   .running = &running(slice.row),
                   .sums = slice.is_fresh ? nullptr : sums(slice.row),
                   .sum_stride = padded(work_.width)};
    const auto window_of = [&](int64_t r) { return sight_.of(first_ + slice.row + r).among(key, rows.keys); };
    rows.is_cut = attention.has_window() && (window_of(0).end < rows.keys || window_of(slice.rows - 1).first > 0);
    for (int64_t r = 0; rows.is_cut && r < slice.rows; ++r) {
      const KeySpan window = window_of(r);
      rows.seen[r] = {static_cast<int16_t>(window.first), static_cast<int16_t>(window.end)};
    }
    const bool mixes = rows.is_cut && reach == Reach::kAllKeys;
    if (work_.bias != nullptr) load_bias(slice.row, key, mixes, rows);
    if (mixes) mix_in_outer_bias(key, rows);
    weigh_scores(rows);
    return rows;
  }

  // Reads it in place if it can, unless it `must_copy`.
  void load_bias(int64_t row, int64_t key, bool must_copy, ScoreRows& rows) const {
    const Operand& bias = *work_.bias;
    const Ints& strides = bias.strides;
    const int size = size_of(bias.dtype);
    const int64_t offset = sequence_ * strides[0] + head_ * strides[1] + (first_ + row) * strides[2] + key * strides[3];
    View view(bias.data + offset * size, size, rows.rows, strides[2]);
    view.step = strides[3];
    if (must_copy || bias.dtype != DType::kFloat32 || view.step != 1) {
      view = widen(work_.conversions.bias, view, rows.rows, rows.keys, work_.bias_rows.in(scratch_));
    }
    rows.bias = reinterpret_cast<const float*>(view.data);
    rows.bias_stride = view.rows.stride();
  }

  // Gives the keys outside each row's window their own bias, so that no key is hidden any more.
  void mix_in_outer_bias(int64_t key, ScoreRows& rows) const {
    const float* outer = load_outer_bias(key, rows.keys);
    float* mixed = work_.bias_rows.in(scratch_);
    for (int64_t r = 0; r < rows.rows; ++r) {
      float* line = mixed + r * work_.key_block;
      const auto [first, end] = rows.seen[r];
      std::copy(outer, outer + first, line);
      if (work_.bias == nullptr) std::fill(line + first, line + end, 0.F);
      std::copy(outer + end, outer + rows.keys, line + end);
    }
    rows.bias = mixed;
    rows.bias_stride = work_.key_block;
    rows.is_cut = false;
  }

  const float* load_outer_bias(int64_t key, int64_t count) const {
    const Operand& bias = *work_.outer_bias;
    const int size = size_of(bias.dtype);
    View view(bias.data + (sequence_ * bias.strides[0] + head_ * bias.strides[1] + key * bias.strides[2]) * size, size,
              1, 0);
    view.step = bias.strides[2];
    float* row = work_.outer_row.in(scratch_);
    widen(work_.conversions.outer_bias, view, 1, count, row);
    return row;
  }

  // Into rows that are a block of keys apart.
  View widen(const Routine& routine, const View& from, int64_t rows, int64_t columns, float* to) const {
    const View widened(to, 4, rows, work_.key_block);
    routine.run({&from, 1}, widened, {0, rows, 0, columns}, kSliceRows * work_.key_block,
                work_.conversion.in(scratch_));
    return widened;
  }

  // Each row takes only the values that it sees.
  void add_values(const KeyBlock& block, const Slice& slice, const ScoreRows& weights) const {
    for (int64_t r = 0; r < slice.rows; ++r) {
      const auto [first, end] = weights.seen_by(r);
      if (slice.is_fresh) std::fill_n(sums(slice.row + r), padded(work_.width), 0.F);
      add_weighted(weights.scores + r * weights.score_stride + first,
                   block.values.part(slice.part.first + first, slice.part.first + end), sums(slice.row + r));
    }
  }

  void add_packed_values(const KeyBlock& block, const Slice& slice) const {
    const int64_t width = work_.width;
    int64_t offsets[kSliceRows];
    for (int64_t r = 0; r < slice.rows; ++r) offsets[r] = r * work_.score_stride * 4;
    Strip strip{.left = bytes(work_.scores.in(scratch_)),
                .row_offsets = offsets,
                .rows = slice.rows,
                .segment_offsets = kWholeRow,
                .depth = slice.part.count(),
                .start_stride = padded(width),
                .out_stride = padded(width)};
    const int64_t panel = panel_width(width);
    for (int64_t i = 0; i < width; i += panel) {
      strip.columns = static_cast<int>(round_up(std::min(panel, width - i), work_.multiplier.lanes));
      strip.panel = work_.packed_values.in(scratch_) + i * block.values.count + slice.part.first * strip.columns;
      strip.panel_stride = strip.columns;
      strip.out = sums(slice.row) + i;
      strip.start = slice.is_fresh ? nullptr : strip.out;
      work_.multiplier.run(strip);
    }
  }

  void add_sink() const {
    const Operand& sinks = *work_.sinks;
    const int size = size_of(sinks.dtype);
    float* sink = work_.outer_row.in(scratch_);
    widen(work_.conversions.sinks, View(sinks.data + head_ * sinks.strides[0] * size, size, 1, 0), 1, 1, sink);
    if (*sink == -kInfinity) return;
    // A total that overflows gives the zeros that it should.
    for (int64_t row = 0; row < rows_; ++row) running(row).total += std::exp(*sink - running(row).top);
  }

  void write() const {
    const Operand& output = work_.call.outputs[0];
    const int64_t* strides = work_.output_strides;
    const int64_t width = work_.width;
    const int size = size_of(output.dtype);
    for (int64_t row = 0; row < rows_; ++row) {
      std::byte* to = output.data + size * (sequence_ * strides[0] + head_ * strides[1] + (first_ + row) * strides[2]);
      const float total = running(row).total;
      if (total == 0 && (work_.attention.zero_masked_rows || work_.keys == 0)) {
        std::memset(to, 0, width * size);
      } else if (output.dtype == DType::kFloat32) {
        divide_row(sums(row), total, width, reinterpret_cast<float*>(to));
      } else {
        divide_row(sums(row), total, width, sums(row));
        const View from(sums(row), 4, 1, 0);
        work_.conversions.result.run({&from, 1}, View(to, size, 1, 0), {0, 1, 0, width}, padded(width),
                                     work_.conversion.in(scratch_));
      }
    }
  }

  const Work& work_;
  std::byte* scratch_;
  int64_t sequence_, head_, first_, rows_;
  Sight sight_;
};

Conversions conversions_for(const Node& node) {
  const AttentionInputs inputs = AttentionInputs::of(node);
  const auto widening = [](const Value& x) { return x ? Routine::conversion(x.dtype(), DType::kFloat32) : Routine(); };
  return {widening(inputs.q), widening(inputs.bias), widening(inputs.outer_bias), widening(inputs.sinks),
          Routine::conversion(DType::kFloat32, node.outputs[0].dtype)};
}

class AttentionKernel final : public CpuKernel {
 public:
  explicit AttentionKernel(const Node& node)
      : CpuKernel("attention", Denormals::kFlush),
        attention_(node.primitive->as<Attention>()),
        conversions_(conversions_for(node)) {}

  void run(const Call& call, Team& team) const override {
    const Work work(attention_, conversions_, multiplier_, call, team);
    team.run(work.tasks, work.threads, work.plan.bytes(),
             [&](int64_t task, std::byte* scratch) { Task(work, task, scratch).run(); });
  }

 private:
  const Attention& attention_;
  Conversions conversions_;
  Multiplier multiplier_ = multiplier(Arithmetic::kFloats);
};

}  // namespace

KernelPointer make_attention(const Node& node) {
  return node.inputs[0].dtype() == DType::kFloat64 ? make_wide_attention(node)
                                                   : std::make_unique<AttentionKernel>(node);
}

}  // namespace omnifer::cpu

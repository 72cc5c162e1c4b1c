// A recurrent layer's cell, run along time.
//
// Matrices that stay in the cache are not worth sharing out: a task takes a few rows through all steps, and never waits
// for another. With larger ones, each step's product and updates are shared among the threads as any others are.
// Float64 always goes the first way.
#include "graph/recurrence.h"

#include <array>
#include <utility>

#include "base/poll.h"
#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/product.h"
#include "cpu/row_product.h"
#include "runtime/weights.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kMostCachedWords = 1 << 16;
constexpr int64_t kMostTaskRows = 4 * kTileRows;

struct Phase {
  std::vector<Routine> updates;
  Memory packed;  // if the matrix is a weight
  RightSide right;
};

// What the tasks of one call share. The rows of `states` and `sums` are padded.
struct Layer {
  const Recurrence& recurrence;
  const std::vector<Phase>& phases;
  const Multiplier& multiplier;
  const Call& call;
  std::array<RightSide, Recurrence::kMostPhases> matrices{};
  std::byte* states = nullptr;  // two copies of each, which take turns
  std::byte* sums = nullptr;
  int64_t sum_pitch = 0;
};

// A matrix among a call's operands, which has a place for each time.
View view_along_time(const Operand& operand, int64_t rows) {
  View view(operand.data, size_of(operand.dtype), rows, operand.strides[1]);
  view.step = operand.strides[2];
  return view;
}

// Takes some of the rows through all steps.
class Walk {
 public:
  // With a team it shares out each step. Without one it needs scratch memory for the updates.
  Walk(const Layer& layer, int64_t first_row, int64_t rows, Team* team, std::byte* scratch)
      : layer_(layer),
        recurrence_(layer.recurrence),
        size_(4 * layer.multiplier.span),
        all_rows_(layer.call.outputs[0].shape[1]),
        units_(layer.call.outputs[0].shape[2]),
        pitch_(padded(units_)),
        region_{first_row, rows, 0, units_},
        team_(team),
        scratch_(scratch),
        next_(nullptr, size_, all_rows_, pitch_),
        sums_(layer.sums, size_, all_rows_, layer.sum_pitch) {
    for (int state = 0; state < recurrence_.states; ++state) {
      terms_[state] = View(copy_of(state, 0), size_, all_rows_, pitch_);
    }
    for (int term = recurrence_.extra_term(0); term < recurrence_.gate_term(0); ++term) {
      terms_[term] = view_along_time(layer.call.inputs[term], all_rows_);
    }
    for (int gate = 0; recurrence_.gate_term(gate) < Recurrence::kMostTerms && gate * units_ < layer.sum_pitch;
         ++gate) {
      terms_[recurrence_.gate_term(gate)] = View(layer.sums + gate * units_ * size_, size_, all_rows_, layer.sum_pitch);
    }
    for (int64_t row = 0; row < std::min(rows, kMostTaskRows); ++row) row_offsets_[row] = row * pitch_ * size_;
  }

  void run() {
    const Call& call = layer_.call;
    for (int state = 0; state < recurrence_.states; ++state) {
      copy_from(View(call.inputs[state], 1), region_, terms_[state].at(region_.row, 0), pitch_);
    }

    const int64_t steps = recurrence_.steps_of(call);
    const bool keeps_history = call.outputs[1].shape[0] > 0;
    for (int64_t turn = 0; turn < steps; ++turn) {
      const int64_t time = recurrence_.time_at(turn, steps);
      for (int term = recurrence_.extra_term(0); term < recurrence_.gate_term(0); ++term) {
        terms_[term].data = call.inputs[term].data + time * call.inputs[term].strides[0] * size_;
      }
      for (int phase = 0; phase < std::ssize(layer_.phases); ++phase) {
        multiply(phase, time);
        update(phase, turn);
      }
      if (keeps_history) save(0, call.outputs[1], time);
      count_work(region_.rows * layer_.matrices[0].packed_words() / 16 + 100);
    }

    for (int state = 0; state < recurrence_.states; ++state) save(state, call.outputs[0], state);
  }

 private:
  // Where a state lies once it has been updated that many times.
  std::byte* copy_of(int state, int64_t updates) const {
    return layer_.states + (int64_t{2} * state + updates % 2) * all_rows_ * pitch_ * size_;
  }

  void save(int state, const Operand& output, int64_t position) const {
    copy_from(terms_[state], region_, output.data + (position * all_rows_ + region_.row) * units_ * size_, units_);
  }

  // The addend, as the inner kernel takes it for the walk's first row.
  Finish addend_at(int phase, int64_t time) const {
    const Operand& addend = layer_.call.inputs[recurrence_.addend_input(phase)];
    const std::byte* start = addend.data + (time * addend.strides[0] + region_.row * addend.strides[1]) * size_;
    if (addend.strides[2] == 1 && size_ == 4)
      return {.residual = reinterpret_cast<const float*>(start), .residual_stride = addend.strides[1]};
    std::byte* copy = sums_.at(region_.row, 0);
    copy_plane({start, addend.strides[1], addend.strides[2]}, size_, region_.rows, addend.shape[2], copy,
               layer_.sum_pitch);
    return {.residual = reinterpret_cast<const float*>(copy), .residual_stride = layer_.sum_pitch};
  }

  // Each thread goes to and fro through its share of the panels, so that it starts with those still in its cache.
  void multiply_row(const RightSide& right, const float* factor, const float* addend, int64_t time) const {
    auto* sums = reinterpret_cast<float*>(sums_.at(region_.row, 0));
    const auto multiply_part = [&](int64_t first, int64_t columns) {
      multiply_by_panels({factor, units_, right.packed + first * units_, right.width, columns, sums + first},
                         addend + first);
    };
    if (team_ == nullptr) return multiply_part(0, right.columns);
    const int64_t width = round_up(8 * layer_.multiplier.lanes, right.width);
    const int64_t parts = ceil_div(right.columns, width);
    const int threads = team_->threads_for(static_cast<double>(right.packed_words()) / 4);
    team_->run(threads, threads, 0, [&](int64_t task, std::byte* /*scratch*/) {
      const int64_t begin = parts * task / threads;
      const int64_t end = parts * (task + 1) / threads;
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = (time % 2 == 0 ? i : begin + end - 1 - i) * width;
        multiply_part(first, std::min(width, right.columns - first));
      }
    });
  }

  void multiply(int phase, int64_t time) const {
    const RightSide& right = layer_.matrices[phase];
    const std::byte* factor = terms_[recurrence_.phases[phase].factor].at(region_.row, 0);
    if (region_.rows == 1 && size_ == 4)
      return multiply_row(right, reinterpret_cast<const float*>(factor), addend_at(phase, time).residual, time);
    if (team_ != nullptr) {
      LeftSide left{.data = factor, .segments = kWholeRow, .segment_depth = units_};
      left.rows.add(region_.rows, pitch_ * 4);
      return run_product(layer_.multiplier, left, right, {.finish = addend_at(phase, time), .output = sums_}, *team_);
    }

    Strip strip{.left = factor,
                .row_offsets = row_offsets_.data(),
                .rows = region_.rows,
                .segment_offsets = kWholeRow,
                .depth = units_,
                .panel_stride = right.width,
                .finish = addend_at(phase, time),
                .out_stride = layer_.sum_pitch * layer_.multiplier.span};
    const float* addend = std::exchange(strip.finish.residual, nullptr);
    strip.start_stride = strip.out_stride;
    for (int64_t column = 0; column < right.columns; column += right.width) {
      strip.panel = right.packed + column * units_;
      strip.columns = static_cast<int>(std::min(right.width, right.columns - column));
      strip.out = reinterpret_cast<float*>(sums_.at(region_.row, 0)) + column;
      // Only sums of float32 take a residual. The others start from the copy of their addend.
      (size_ == 4 ? strip.finish.residual : strip.start) = addend + column;
      layer_.multiplier.run(strip);
    }
  }

  void update(int phase, int64_t turn) {
    const std::vector<Routine>& routines = layer_.phases[phase].updates;
    const std::span<const View> terms(terms_.data(), recurrence_.gate_term(recurrence_.phases[phase].gates));
    for (size_t i = 0; i < routines.size(); ++i) {
      const int state = recurrence_.phases[phase].updates[i].state;
      next_.data = copy_of(state, turn + 1);
      if (team_ != nullptr) {
        run_routine(routines[i], terms, next_, all_rows_, units_, *team_);
      } else {
        routines[i].run(terms, next_, region_, region_.rows * pitch_, scratch_);
      }
      terms_[state].data = next_.data;
    }
  }

  const Layer& layer_;
  const Recurrence& recurrence_;
  int size_;  // of an element
  int64_t all_rows_;
  int64_t units_;
  int64_t pitch_;
  Region region_;
  Team* team_;
  std::byte* scratch_;
  View next_;
  View sums_;
  std::array<View, Recurrence::kMostTerms> terms_;
  std::array<int64_t, kMostTaskRows> row_offsets_{};
};

class RecurrenceKernel final : public CpuKernel {
 public:
  RecurrenceKernel(const Node& node, WordFormat format, Weights& weights)
      : CpuKernel("recurrence", format.size == 8 ? Denormals::kKeep : Denormals::kFlush),
        recurrence_(node.primitive->as<Recurrence>()),
        format_(std::move(format)) {
    const std::vector<DType> types(Recurrence::kMostTerms, node.outputs[0].dtype);
    for (int number = 0; number < std::ssize(recurrence_.phases); ++number) {
      Phase& phase = phases_.emplace_back();
      for (const Recurrence::Update& update : recurrence_.phases[number].updates) {
        phase.updates.emplace_back(update.value, types, types[0]);
      }
      const Value& matrix = node.inputs[recurrence_.matrix_input(number)];
      if (is_fixed_weight(matrix) && matrix.dim(0) != 0) pack(matrix, phase, weights);
    }
  }

  bool owns(size_t input) const override {
    for (int phase = 0; phase < std::ssize(phases_); ++phase) {
      if (std::cmp_equal(input, recurrence_.matrix_input(phase))) return phases_[phase].packed != nullptr;
    }
    return false;
  }

  void run(const Call& call, Team& team) const override {
    const int64_t rows = call.outputs[0].shape[1];
    const int64_t pitch = padded(call.outputs[0].shape[2]);
    Layer layer{recurrence_, phases_, format_.multiplier, call};
    const int64_t words = find_matrices(layer, team);
    const int64_t state_bytes = checked_mul(rows, int64_t{2} * recurrence_.states * pitch * format_.size);
    layer.states = team.middle.hold(checked_add(state_bytes, checked_mul(rows, layer.sum_pitch * format_.size)));
    layer.sums = layer.states + state_bytes;
    if (words > kMostCachedWords && format_.size == 4) return Walk(layer, 0, rows, &team, nullptr).run();

    const auto steps = static_cast<double>(recurrence_.steps_of(call));
    const int64_t step_cost = rows * (words / 16 + 8 * pitch);
    const int threads = team.threads_for(steps * static_cast<double>(step_cost));
    const int64_t fitting =
        std::clamp<int64_t>(kBlockElements / pitch / kTileRows * kTileRows, kTileRows, kMostTaskRows);
    const int64_t task_rows = std::min(fitting, ceil_div(rows, threads));
    int64_t scratch_bytes = 0;
    for (const Phase& phase : phases_) {
      for (const Routine& update : phase.updates) {
        scratch_bytes = std::max(scratch_bytes, update.scratch_bytes(task_rows * pitch));
      }
    }
    team.run(ceil_div(rows, task_rows), threads, scratch_bytes, [&](int64_t task, std::byte* scratch) {
      const int64_t first = task * task_rows;
      Walk(layer, first, std::min(task_rows, rows - first), nullptr, scratch).run();
    });
  }

 private:
  RightSide layout_of(const Operand& matrix) const { return {format_.multiplier, 1, matrix.shape[0], matrix.shape[1]}; }

  // With its `plain` side, which may use the team's `left`.
  RightSide unpacked(const Operand& matrix, Team& team) const {
    RightSide right = layout_of(matrix);
    right.plain = {matrix.data, matrix.strides[0], matrix.strides[1]};
    if (format_.size == 4) return right;
    const Strides dense(matrix.shape, matrix.shape[1]);
    std::byte* words = team.left.hold(checked_mul(dense.count, 8));
    convert_into(format_.convert_right, matrix, words, 8, dense, team);
    right.plain = {words, right.columns, 1};
    return right;
  }

  void pack(const Value& matrix, Phase& phase, Weights& weights) const {
    phase.right = RightSide(format_.multiplier, 1, matrix.dim(0).constant(), matrix.dim(1).constant());
    phase.packed = weights.packed(matrix, cat("state panels ", phase.right.width), [&](const Tensor& tensor) {
      Team alone(1);
      return unpacked(Operand::of(tensor), alone).pack(format_, weights);
    });
    phase.right.use_packed(format_, phase.packed);
  }

  // Packs those that are no weights, once for all steps. Returns the words of all.
  int64_t find_matrices(Layer& layer, Team& team) const {
    int64_t words = 0;
    int64_t loose_words = 0;
    for (int phase = 0; phase < std::ssize(phases_); ++phase) {
      RightSide& right = layer.matrices[phase];
      right =
          phases_[phase].packed ? phases_[phase].right : layout_of(layer.call.inputs[recurrence_.matrix_input(phase)]);
      words += right.packed_words();
      if (right.packed == nullptr) loose_words += right.packed_words();
      // The last chunk of a gate must not reach into another thread's row.
      layer.sum_pitch = std::max(layer.sum_pitch, padded(right.columns / format_.multiplier.span) + kChunk);
    }

    auto* to = team.right.hold<float>(loose_words);
    for (int phase = 0; phase < std::ssize(phases_); ++phase) {
      RightSide& right = layer.matrices[phase];
      if (right.packed != nullptr) continue;
      unpacked(layer.call.inputs[recurrence_.matrix_input(phase)], team).pack(to);
      right.packed = to;
      to += right.packed_words();
    }
    return words;
  }

  const Recurrence& recurrence_;
  WordFormat format_;
  std::vector<Phase> phases_;
};

}  // namespace

KernelPointer make_recurrence(const Node& node, Weights& weights) {
  const DType dtype = node.outputs[0].dtype;
  if (dtype != DType::kFloat32 && dtype != DType::kFloat64) return nullptr;
  return std::make_unique<RecurrenceKernel>(node, WordFormat::of(dtype, dtype, true), weights);
}

}  // namespace omnifer::cpu

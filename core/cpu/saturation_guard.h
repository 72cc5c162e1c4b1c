// Keeps a task's strips of Arithmetic::kClippedBytes exact.
#pragma once

#include "cpu/block.h"
#include "cpu/saturation.h"
#include "cpu/team.h"

namespace omnifer::cpu {

class SaturationGuard {
 public:
  // `largest` is the right side's largest magnitude.
  static bool is_needed(int largest) { return 2 * 255 * largest > INT16_MAX; }

  // For strips up to this size. Its parts must be the plan's first.
  SaturationGuard(int largest, int64_t rows, int64_t depth, int64_t width, ScratchPlan& plan)
      : limit_(INT16_MAX / largest),
        finding_(plan.add<Finding>(1)),
        risks_(plan.add<Risk>(most_risks(rows, depth))),
        offsets_(plan.add<int64_t>(rows)),
        even_(plan.add<float>(rows * depth + kChunk)),
        odd_(plan.add<float>(rows * depth + kChunk)),
        panel_(plan.add<float>(2 * depth * width)) {}

  // Looks at the slice of the left side that has this number, unless the thread's last task has done so.
  void inspect(const Strip& strip, int64_t slice, std::byte* scratch) const {
    Finding& finding = *finding_.in(scratch);
    if (finding.slice == slice + 1) return;
    finding = {slice + 1, kernels_.find(strip, limit_, risks_.in(scratch))};
    if (finding.risks >= 0) return;
    kernels_.widen_left(strip, even_.in(scratch), odd_.in(scratch));
    for (int64_t row = 0; row < strip.rows; ++row) offsets_.in(scratch)[row] = row * strip.segments * strip.depth * 4;
  }

  // For a strip of that slice.
  void run(const Strip& strip, std::byte* scratch) const {
    if (const int64_t risks = finding_.in(scratch)->risks; risks >= 0) {
      bytes_.run(strip);
      return kernels_.mend(strip, {risks_.in(scratch), static_cast<size_t>(risks)});
    }
    kernels_.widen_panel(strip, panel_.in(scratch));
    const int64_t halves[] = {0, odd_.offset - even_.offset};
    Strip wide = strip;
    wide.left = reinterpret_cast<const std::byte*>(even_.in(scratch));
    wide.row_offsets = offsets_.in(scratch);
    wide.segment_offsets = halves;
    wide.segments = 2;
    wide.depth = strip.segments * strip.depth;
    wide.panel = panel_.in(scratch);
    shorts_.run(wide);
  }

 private:
  struct Finding {
    int64_t slice;  // counted from 1
    int64_t risks;  // -1 if the slice was widened
  };

  Saturation kernels_ = saturation();
  Multiplier bytes_ = multiplier(Arithmetic::kClippedBytes);
  Multiplier shorts_ = multiplier(Arithmetic::kShorts);
  int limit_;
  ScratchPlan::Part<Finding> finding_;
  ScratchPlan::Part<Risk> risks_;
  ScratchPlan::Part<int64_t> offsets_;
  ScratchPlan::Part<float> even_, odd_, panel_;
};

}  // namespace omnifer::cpu

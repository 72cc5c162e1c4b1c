// Running a list of steps.
#include "cuda/runtime/replay.h"

#include <algorithm>

#include "cuda/runtime/tuning.h"
#include "runtime/interrupt.h"

namespace omnifer::cuda {
namespace {

constexpr size_t kMostOutlines = 16;

template <class Work>
void for_step(const Step& step, Work work) {
  try {
    work();
  } catch (const Error& error) {
    fail(error.code(), step.node->origin, ": ", error.what());
  }
}

}  // namespace

void GpuReplay::run(std::span<Step> steps, RunMode mode, Interrupt& interrupt) {
  if (mode == RunMode::kWarmUp) return warm_up(steps, interrupt);
  if (plan_changed(steps) || recording_ == nullptr) settle(false);
  if (mode == RunMode::kTimed) return time_each(steps, interrupt);
  if (recording_ == nullptr) return start_each(steps, interrupt);
  interrupt.poll();
  recording_->start(launches_, place_.lane.stream);
}

bool GpuReplay::plan_changed(std::span<Step> steps) {
  const bool all = !whole_ || planned_.size() != steps.size();
  bool any = all;
  whole_ = false;
  planned_.resize(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    if (!all && !step.changed) continue;
    for_step(step, [&] { planned_[i] = step.empty ? Launches() : kernel_of(step).plan(step.call, place_); });
    any = true;
  }
  whole_ = true;
  return any;
}

void GpuReplay::settle(bool record_at_once) {
  recording_ = nullptr;
  launches_ = list_of(planned_);
  Ints outline = outline_of(launches_);
  const auto found = std::ranges::find(seen_, outline, &Seen::outline);
  if (found != seen_.end()) {
    seen_.splice(seen_.begin(), seen_, found);
  } else {
    if (seen_.size() == kMostOutlines) seen_.pop_back();
    seen_.push_front({std::move(outline)});
    if (!record_at_once) return;
  }
  std::optional<Recording>& recording = seen_.front().recording;
  if (recording) {
    recording->patch(launches_);
  } else {
    recording.emplace(launches_, place_.context);
  }
  recording_ = &*recording;
}

void GpuReplay::warm_up(std::span<Step> steps, Interrupt& interrupt) {
  whole_ = false;
  Tuner tuner(steps, place_);
  planned_.clear();
  planned_.resize(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    interrupt.poll();
    if (step.empty) continue;
    for_step(step, [&] {
      tuner.tune_alone(i);
      planned_[i] = kernel_of(step).plan(step.call, place_);
      planned_[i].start(place_.lane.stream, place_.context);
      for (Launch& launch : planned_[i].list) launch.capture(place_.lane);
    });
  }
  tuner.tune_together(planned_, interrupt);
  whole_ = true;
  settle(true);
}

void GpuReplay::start_each(std::span<Step> steps, Interrupt& interrupt) {
  for (size_t i = 0; i < steps.size(); ++i) {
    interrupt.poll();
    for_step(steps[i], [&] { planned_[i].start(place_.lane.stream, place_.context); });
  }
}

void GpuReplay::time_each(std::span<Step> steps, Interrupt& interrupt) {
  const Driver& cu = driver();
  std::vector<Owned<CUevent>> marks;
  for (size_t i = 0; i <= steps.size(); ++i) marks.push_back(create_event(CU_EVENT_DEFAULT));
  check(cu.cuEventRecord(marks[0].get(), place_.lane.stream), "cuEventRecord");
  for (size_t i = 0; i < steps.size(); ++i) {
    interrupt.poll();
    for_step(steps[i], [&] { planned_[i].start(place_.lane.stream, place_.context); });
    check(cu.cuEventRecord(marks[i + 1].get(), place_.lane.stream), "cuEventRecord");
  }
  check(cu.cuEventSynchronize(marks.back().get()), "waiting for the GPU");
  for (size_t i = 0; i < steps.size(); ++i)
    steps[i].seconds = steps[i].empty ? 0 : seconds_between(marks[i], marks[i + 1]);
}

}  // namespace omnifer::cuda

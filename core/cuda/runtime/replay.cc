// Running a list of steps.
#include "cuda/runtime/replay.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cuda/runtime/tuning.h"
#include "runtime/interrupt.h"

namespace omnifer::cuda {
namespace {

constexpr size_t kMostOutlines = 16;
constexpr ptrdiff_t kManyChanges = 16;

template <class Work>
void for_step(const Step& step, Work work) {
  try {
    work();
  } catch (const Error& error) {
    if (is_stop(error.code())) throw;
    fail(error.code(), step.node->origin, ": ", error.what());
  }
}

}  // namespace

void GpuReplay::run(std::span<Step> steps, RunMode mode, Interrupt& interrupt) {
  if (planned_.size() != steps.size()) {
    is_planned_ = false;
    whole_.end = steps.size();
    pieces_.clear();
    // Each is several times as long as the one before, since the host needs less time for a step than the GPU.
    const size_t count = steps.size();
    for (const size_t least : {count / 12, count / 3, count}) {
      const size_t first = pieces_.empty() ? 0 : pieces_.back().end;
      size_t end = first;
      while (end < least) end += 1 + steps[end].kernel->followers();
      if (end > first) pieces_.push_back({first, end});
    }
    planned_.resize(steps.size());
    seconds_.resize(steps.size());
    first_counts_.clear();
    has_all_ = false;
  }
  if (!has_all_) watch_sizes(steps);
  // A timed run tells each step's own time.
  const bool joins = mode != RunMode::kTimed;
  const bool all = !std::exchange(is_planned_, false) || joins != joins_;
  joins_ = joins;
  if (mode == RunMode::kWarmUp) return warm_up(steps, interrupt);
  const bool in_pieces =
      !all && mode == RunMode::kNormal && std::ranges::count(steps, true, &Step::changed) >= kManyChanges;
  // Sizes that have just come again are likely to stay.
  const bool repeats = std::exchange(ran_in_pieces_, in_pieces) && !in_pieces;
  for (Part& part : in_pieces ? std::span(pieces_) : std::span(&whole_, 1)) {
    plan_changed(part, steps, all);
    if (part.recording == nullptr) settle(part, steps, repeats);
    mode == RunMode::kTimed ? time_each(steps, interrupt) : start(part, steps, interrupt);
  }
  is_planned_ = true;
}

void GpuReplay::repeat(std::span<const Step> steps, const Circuit& circuit, int64_t trips, Interrupt& interrupt) {
  laps_.run(list_of(steps, planned_), std::reduce(seconds_.begin(), seconds_.end()), circuit, trips, place_, interrupt);
}

void GpuReplay::watch_sizes(std::span<const Step> steps) {
  for (size_t i = 0; i < steps.size(); ++i) {
    const bool is_first = i == first_counts_.size();
    if (!is_first && !steps[i].changed) continue;
    const int64_t count = steps[i].call.outputs[0].count();
    if (is_first) first_counts_.push_back(count);
    if (count != first_counts_[i]) return load_all(steps);
  }
}

void GpuReplay::load_all(std::span<const Step> steps) {
  std::vector<const GpuFunction*> all;
  for (const Step& step : steps) {
    const GpuKernel& kernel = kernel_of(step);
    std::ranges::copy(kernel.usual_functions(), std::back_inserter(all));
    if (kernel.joined != nullptr) std::ranges::copy(kernel.joined->usual_functions(), std::back_inserter(all));
  }
  place_.context.load(all);
  has_all_ = true;
}

void GpuReplay::plan_changed(Part& part, std::span<Step> steps, bool all) {
  for (size_t first = part.first, end = 0; first < part.end; first = end) {
    const std::span group = steps.subspan(first, 1 + steps[first].kernel->followers());
    end = first + group.size();
    if (!all && std::ranges::none_of(group, &Step::changed)) continue;
    outdate(first);
    for (size_t i = first; i < end; ++i) seconds_[i] = worst_seconds(steps[i]);
    if (plan_joined(steps, first)) continue;
    for (size_t i = first; i < end; ++i) {
      const Step& step = steps[i];
      look_back(i);
      for_step(step, [&] { planned_[i] = step.empty ? Launches() : kernel_of(step).draft(step.call, place_); });
    }
  }
  load_awaited(std::span(planned_).subspan(part.first, part.end - part.first), place_.context);
}

bool GpuReplay::plan_joined(std::span<const Step> steps, size_t first) {
  const GpuKernel& kernel = kernel_of(steps[first]);
  if (!joins_ || kernel.joined == nullptr) return false;
  std::optional<Launches> joined;
  look_back(first);
  for_step(steps[first], [&] { joined = kernel.draft_joined(steps.subspan(first, kernel.joined->length()), place_); });
  if (!joined) return false;
  planned_[first] = *std::move(joined);
  for (size_t i = 1; i < kernel.joined->length(); ++i) planned_[first + i] = {};
  return true;
}

void GpuReplay::look_back(size_t step) {
  constexpr size_t kFarthest = 4;
  place_.shared_before = 0;
  for (size_t i = step - std::min(step, kFarthest); i < step; ++i) {
    if (!planned_[i].list.empty()) place_.shared_before = planned_[i].list.back().grid.shared_bytes;
  }
}

void GpuReplay::outdate(size_t step) {
  whole_.recording = nullptr;
  for (Part& piece : pieces_) {
    if (step >= piece.first && step < piece.end) piece.recording = nullptr;
  }
}

void GpuReplay::settle(Part& part, std::span<const Step> steps, bool record_at_once) {
  std::list<Seen>& seen = part.seen;
  const size_t count = part.end - part.first;
  part.launches = list_of(steps.subspan(part.first, count), std::span(planned_).subspan(part.first, count));
  Ints outline = outline_of(part.launches);
  const auto found = std::ranges::find(seen, outline, &Seen::outline);
  if (found != seen.end()) {
    seen.splice(seen.begin(), seen, found);
  } else {
    if (seen.size() == kMostOutlines) seen.pop_back();
    seen.push_front({std::move(outline)});
    if (!record_at_once) return;
  }
  std::optional<Recording>& recording = seen.front().recording;
  if (recording) {
    recording->patch(part.launches);
  } else {
    recording.emplace(part.launches, place_.context);
  }
  part.recording = &*recording;
}

void GpuReplay::start(const Part& part, std::span<Step> steps, Interrupt& interrupt) {
  size_t first = part.first;
  const std::span seconds = std::span(seconds_).subspan(first, part.end - first);
  const double total = std::reduce(seconds.begin(), seconds.end());
  if (part.recording != nullptr && total < Backlog::kSlice) {
    interrupt.poll();
    size_t reached = 0;
    try {
      part.recording->start(part.launches, place_.queue.stream, &reached);
      return place_.backlog.add(place_.queue.stream, total);
    } catch (const LibraryFailure&) {
      // The run goes on launch by launch, from the start of the step that met it.
      while (reached >= planned_[first].list.size()) reached -= planned_[first++].list.size();
    }
  }
  for (size_t i = first; i < part.end; ++i) {
    interrupt.poll();
    for_step(steps[i], [&] { start_step(steps[i], i); });
  }
}

void GpuReplay::start_step(const Step& step, size_t number) {
  try {
    planned_[number].start(place_.queue.stream, place_.context);
  } catch (const LibraryFailure& failure) {
    kernel_of(step).avoid_libraries(failure);
    outdate(number);
    planned_[number] = kernel_of(step).plan(step.call, place_);
    planned_[number].start(place_.queue.stream, place_.context);
  }
  place_.backlog.add(place_.queue.stream, seconds_[number]);
}

void GpuReplay::warm_up(std::span<Step> steps, Interrupt& interrupt) {
  load_all(steps);
  Tuner tuner(steps, place_);
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    interrupt.poll();
    outdate(i);
    planned_[i] = {};
    seconds_[i] = worst_seconds(step);
    if (step.empty) continue;
    for_step(step, [&] {
      look_back(i);
      tuner.tune_alone(i);
      planned_[i] = kernel_of(step).plan(step.call, place_);
      start_step(step, i);
      for (Launch& launch : planned_[i].list) launch.capture(place_.queue);
    });
  }
  tuner.tune_together(planned_, interrupt);
  for (size_t i = 0; i < steps.size(); ++i) plan_joined(steps, i);
  load_awaited(planned_, place_.context);
  settle(whole_, steps, true);
  is_planned_ = true;
}

void GpuReplay::time_each(std::span<Step> steps, Interrupt& interrupt) {
  const Driver& cu = driver();
  std::vector<Owned<CUevent>> marks;
  for (size_t i = 0; i <= steps.size(); ++i) marks.push_back(create_event(CU_EVENT_DEFAULT));
  check(cu.cuEventRecord(marks[0].get(), place_.queue.stream), "cuEventRecord");
  for (size_t i = 0; i < steps.size(); ++i) {
    interrupt.poll();
    for_step(steps[i], [&] { start_step(steps[i], i); });
    check(cu.cuEventRecord(marks[i + 1].get(), place_.queue.stream), "cuEventRecord");
  }
  place_.backlog.shorten(place_.queue.stream);
  check(cu.cuEventSynchronize(marks.back().get()), "waiting for the GPU");
  for (size_t i = 0; i < steps.size(); ++i)
    steps[i].seconds = steps[i].empty ? 0 : seconds_between(marks[i], marks[i + 1]);
}

}  // namespace omnifer::cuda

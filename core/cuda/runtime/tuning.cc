// Timing the candidates of a list's steps in a warm-up.
#include "cuda/runtime/tuning.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/log.h"
#include "cuda/compiler/cache.h"
#include "cuda/runtime/reach.h"
#include "cuda/runtime/recording.h"

namespace omnifer::cuda {
namespace {

// Times are in seconds.
// A library's kernel does not overlap its neighbours as Omnifer's own do, and loading the library takes a second.
constexpr double kLibraryHandicap = 3e-6;
constexpr double kTooShortForLibraries = 12e-6;
constexpr double kTooLongForFinals = 30e-6;
constexpr double kFinalsMargin = 2e-6;
constexpr size_t kMostFinalists = 12;
constexpr double kTimeForFinals = 2;
constexpr double kNoise = 0.002;  // of a whole list's time
constexpr int kRematches = 2;

// The better of two passes, each queued while an untimed one keeps the GPU busy.
double time_list(const LaunchList& list, Workplace& place) {
  const Driver& cu = driver();
  const Recording recording(list, place.context);
  const Owned<CUevent> marks[] = {create_event(CU_EVENT_DEFAULT), create_event(CU_EVENT_DEFAULT),
                                  create_event(CU_EVENT_DEFAULT)};
  for (const Owned<CUevent>& mark : marks) {
    recording.start(list, place.queue.stream);
    check(cu.cuEventRecord(mark.get(), place.queue.stream), "cuEventRecord");
  }
  check(cu.cuEventSynchronize(marks[2].get()), "timing a kernel");
  return std::min(seconds_between(marks[0], marks[1]), seconds_between(marks[1], marks[2]));
}

// Of one call among others in a graph; infinite if the candidate cannot do it.
double time_candidate(const Step& step, Workplace& place, const Candidate& candidate, int repeats) {
  try {
    Launches launches = kernel_of(step).plan(step.call, place, &candidate);
    if (launches.list.empty()) return HUGE_VAL;
    launches.start(place.queue.stream, place.context);
    for (Launch& launch : launches.list) launch.capture(place.queue);
    LaunchList list;
    for (int i = 0; i < repeats; ++i) {
      for (const Launch& launch : launches.list) list.launches.push_back(&launch);
    }
    return time_list(list, place) / repeats;
  } catch (const LibraryFailure& failure) {
    log_message(LogLevel::kDebug, "a candidate is left out: ", failure.what());
    return HUGE_VAL;
  }
}

std::string shown(const Candidate& candidate, double seconds) {
  return cat(' ', candidate, '=', std::round(seconds * 1e8) / 100);
}

void report(const char* how, const Step& step, const std::string& times) {
  log_message(LogLevel::kDebug, "timed ", how, ' ', step.kernel->name(), ' ', step.call.inputs[0].shape,
              step.call.inputs[1].shape, " to ", step.call.outputs[0].shape, " in microseconds:", times);
}

// Whether the list can run again: no step overwrites what came from outside it.
bool is_repeatable(std::span<const Step> steps) {
  std::unordered_set<const Node*> own;
  for (const Step& step : steps) own.insert(step.node);
  const auto is_written = [&](const Operand& input) {
    const auto [lowest, highest] = reach_of(input);
    const int size = size_of(input.dtype);
    return std::ranges::any_of(steps, [&](const Step& step) {
      return !step.empty && std::ranges::any_of(step.call.outputs, [&](const Operand& output) {
        const int64_t start = word_of(output.data) - word_of(input.data);
        return start < (highest + 1) * size && start + output.count() * size_of(output.dtype) > lowest * size;
      });
    });
  };
  for (const Step& step : steps) {
    for (size_t i = 0; !step.empty && i < step.call.inputs.size(); ++i) {
      const Value& value = step.node->inputs[i];
      const Operand& input = step.call.inputs[i];
      if (!own.contains(value.node) && value.constant() == nullptr && input.data != nullptr && is_written(input))
        return false;
    }
  }
  return true;
}

}  // namespace

std::vector<Candidate> Tuner::finalists_of(const Step& step, const std::vector<Candidate>& all) {
  const int repeats = static_cast<int>(std::clamp(300e-6 / time_candidate(step, place_, all[0], 2), 2.0, 24.0));
  std::multimap<double, Candidate> ranked;
  std::string times;
  for (const Candidate& candidate : all) {
    if (candidate.is_library && !all[0].is_library && ranked.begin()->first < kTooShortForLibraries) continue;
    double seconds = HUGE_VAL;
    try {
      seconds = time_candidate(step, place_, candidate, repeats);
    } catch (const Error& error) {
      if (!candidate.is_library && error.code() != Code::kOutOfMemory) throw;
      log_message(LogLevel::kDebug, "a candidate is left out: ", error.what());
    }
    times += shown(candidate, seconds);
    ranked.emplace(seconds + (candidate.is_library ? kLibraryHandicap : 0), candidate);
  }
  report("alone", step, times);
  std::vector<Candidate> finalists;
  const double least = ranked.begin()->first;
  for (const auto& [seconds, candidate] : ranked) {
    const bool close =
        least < kTooLongForFinals && seconds < least + kFinalsMargin && finalists.size() < kMostFinalists;
    if (finalists.empty() || close) finalists.push_back(candidate);
  }
  return finalists;
}

void Tuner::tune_alone(size_t number) {
  const Step& step = steps_[number];
  const GpuKernel& kernel = kernel_of(step);
  std::vector<Candidate> all = kernel.candidates(step.call);
  std::erase_if(all, [](const Candidate& candidate) { return !candidate.is_promising; });
  if (all.size() < 2) return;
  std::string key = cat("winner\n", place_.context.gpu.name, '\n', sizes_of(step.call), all);
  for (const auto& function : kernel.functions()) key += cat(' ', hash_text(function->identity()));
  Contest& contest = contests_[key];
  if (contest.steps.empty()) {
    const std::optional<Candidate> compiled = kernel.shared_choice(step.call);
    const std::string known = compiled ? cat(*compiled) : cache_get(key).value_or("");
    const auto winner = std::ranges::find_if(all, [&](const Candidate& candidate) { return cat(candidate) == known; });
    contest.expected = all[0];
    contest.is_new = winner == all.end();
    contest.finalists = contest.is_new ? finalists_of(step, all) : std::vector{*winner};
  }
  contest.steps.push_back(number);
  kernel.remember(step.call, contest.finalists[0]);
}

void Tuner::choose(const Contest& contest, const Candidate& candidate, std::vector<Launches>& planned) {
  for (const size_t number : contest.steps) {
    const Step& step = steps_[number];
    kernel_of(step).remember(step.call, candidate);
    planned[number] = kernel_of(step).plan(step.call, place_);
    for (Launch& launch : planned[number].list) launch.capture(place_.queue);
  }
}

Candidate Tuner::winner_of_final(const Contest& contest, std::vector<Launches>& planned, Interrupt& interrupt) {
  const auto time_with = [&](const Candidate& candidate) {
    interrupt.poll();
    choose(contest, candidate, planned);
    return time_list(list_of(steps_, planned), place_);
  };
  std::vector<double> times;
  std::string text;
  for (const Candidate& candidate : contest.finalists) {
    times.push_back(time_with(candidate));
    text += shown(candidate, times.back());
  }
  report(cat("in all ", contest.steps.size(), " places").c_str(), steps_[contest.steps[0]], text);
  const Candidate& holder = contest.finalists[0];
  const Candidate& challenger = contest.finalists[std::ranges::min_element(times) - times.begin()];
  // The least of many noisy times is too low, so a challenger must win again.
  for (int round = 0; challenger != holder && round < kRematches; ++round) {
    const double bar = time_with(holder) * (1 - kNoise);
    if (time_with(challenger) >= bar) return holder;
  }
  return challenger;
}

// Among those that are close alone, the estimate's choice is the likeliest to be best in a list.
void Tuner::start_from_estimates(std::vector<Launches>& planned) {
  for (auto& [key, contest] : contests_) {
    const auto expected = std::ranges::find(contest.finalists, contest.expected);
    if (expected == contest.finalists.begin() || expected == contest.finalists.end()) continue;
    std::iter_swap(contest.finalists.begin(), expected);
    choose(contest, contest.expected, planned);
  }
}

void Tuner::tune_together(std::vector<Launches>& planned, Interrupt& interrupt) {
  const auto is_open = [](const auto& entry) { return entry.second.finalists.size() > 1; };
  const bool has_finals = std::ranges::any_of(contests_, is_open) && is_repeatable(steps_);
  if (has_finals) start_from_estimates(planned);
  const double deadline = seconds_now() + kTimeForFinals;
  for (const auto& [key, contest] : contests_) {
    Candidate best = contest.finalists[0];
    if (has_finals && contest.finalists.size() > 1 && seconds_now() < deadline) {
      best = winner_of_final(contest, planned, interrupt);
      choose(contest, best, planned);
    }
    if (contest.is_new) cache_put(key, cat(best));
  }
}

}  // namespace omnifer::cuda

// Timing a kernel's candidates in a warm-up.
#include "cuda/runtime/tuning.h"

#include <algorithm>
#include <cmath>

#include "base/immortal.h"
#include "base/log.h"
#include "cuda/compiler/cache.h"
#include "cuda/runtime/recording.h"

namespace omnifer::cuda {
namespace {

// A library's kernel does not overlap its neighbours as Omnifer's own do, and loading the library takes a second.
constexpr double kLibraryHandicap = 3e-6;
constexpr double kTooShortForLibraries = 12e-6;
// Less than this is noise, and the earlier candidate stays.
constexpr double kLeastGain = 0.98;

// Spares repeated layers the timing also where nothing can be written to disk.
struct Winners {
  std::mutex mutex;
  std::unordered_map<std::string, std::string> by_key;
};

double time_recording(const Recording& recording, const LaunchList& list, CUstream stream) {
  const Driver& cu = driver();
  const Owned<CUevent> start = create_event(CU_EVENT_DEFAULT);
  const Owned<CUevent> end = create_event(CU_EVENT_DEFAULT);
  // The first pass keeps the GPU busy while the second is queued.
  recording.start(list, stream);
  check(cu.cuEventRecord(start.get(), stream), "cuEventRecord");
  recording.start(list, stream);
  check(cu.cuEventRecord(end.get(), stream), "cuEventRecord");
  check(cu.cuEventSynchronize(end.get()), "timing a kernel");
  float milliseconds = 0;
  check(cu.cuEventElapsedTime(&milliseconds, start.get(), end.get()), "cuEventElapsedTime");
  return milliseconds * 1e-3;
}

// Seconds for one call among others in a graph; infinite if the candidate cannot do it.
double time_candidate(const GpuKernel& kernel, const Call& call, Workplace& place, const Candidate& candidate,
                      int repeats) {
  Launches launches = kernel.plan(call, place, &candidate);
  if (launches.list.empty()) return HUGE_VAL;
  launches.start(place.lane.stream, place.context);
  for (Launch& launch : launches.list) launch.capture(place.lane);
  LaunchList list;
  for (int i = 0; i < repeats; ++i) {
    for (const Launch& launch : launches.list) list.push_back(&launch);
  }
  const Recording recording(list, place.context);
  const double first = time_recording(recording, list, place.lane.stream);
  return std::min(first, time_recording(recording, list, place.lane.stream)) / repeats;
}

Candidate fastest(const GpuKernel& kernel, const Call& call, Workplace& place, const std::vector<Candidate>& all) {
  const double rough = time_candidate(kernel, call, place, all[0], 2);
  const int repeats = static_cast<int>(std::clamp(300e-6 / rough, 2.0, 24.0));
  Candidate best = all[0];
  double least = HUGE_VAL;
  std::string report;
  for (const Candidate& candidate : all) {
    if (candidate.is_library && !all[0].is_library && least < kTooShortForLibraries) continue;
    double seconds = HUGE_VAL;
    try {
      seconds = time_candidate(kernel, call, place, candidate, repeats);
    } catch (const Error& error) {
      if (!candidate.is_library) throw;
      log_message(LogLevel::kDebug, "a library is no candidate: ", error.what());
    }
    report += cat(' ', candidate, '=', std::round(seconds * 1e8) / 100);
    if (candidate.is_library) seconds += kLibraryHandicap;
    if (seconds < least * kLeastGain) {
      least = seconds;
      best = candidate;
    }
  }
  log_message(LogLevel::kDebug, "tuned ", kernel.name(), ' ', call.inputs[0].shape, call.inputs[1].shape, " to ",
              call.outputs[0].shape, ", ", call.inputs.size(), " inputs: ", best, ", microseconds:", report);
  return best;
}

}  // namespace

void tune(const GpuKernel& kernel, const Call& call, Workplace& place) {
  std::vector<Candidate> all = kernel.candidates(call);
  std::erase_if(all, [](const Candidate& candidate) { return !candidate.is_promising; });
  if (all.size() < 2) return;
  std::string key = cat("winner\n", place.context.gpu.name, '\n', sizes_of(call), all);
  for (const Program& program : kernel.programs()) key += cat(' ', hash_text(program.identity()));

  Winners& winners = immortal<Winners>();
  // Held while timing too, since two warm-ups at once would disturb each other's figures.
  const std::scoped_lock lock(winners.mutex);
  std::string& known = winners.by_key[key];
  if (known.empty()) known = cache_get(key).value_or("");
  const auto found = std::ranges::find_if(all, [&](const Candidate& candidate) { return cat(candidate) == known; });
  if (found != all.end()) return kernel.remember(call, *found);
  const Candidate best = fastest(kernel, call, place, all);
  known = cat(best);
  cache_put(key, known);
  kernel.remember(call, best);
}

}  // namespace omnifer::cuda

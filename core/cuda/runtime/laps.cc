// Many trips of a loop in one CUDA graph.
#include "cuda/runtime/laps.h"

#include <algorithm>

#include "runtime/interrupt.h"

namespace omnifer::cuda {
namespace {

// In a graph. More would take longer to patch than they save.
constexpr int64_t kMostLaunches = 128;
constexpr double kSecondsOfLaunch = 1e-3;  // as a Backlog counts them

void add_moves(const Circuit& circuit, bool carries, Launcher& launcher) {
  const std::vector<Circuit::Move>& moves = carries ? circuit.carrying : circuit.stacking;
  CircuitArguments arguments{carries ? 1 : 0, circuit.trip, circuit.next, circuit.goes_on, circuit.end, {}};
  static_assert(std::size(arguments.moves) == Circuit::kMostMoves);
  int64_t longest = 1;
  for (size_t i = 0; i < moves.size(); ++i) {
    arguments.moves[i] = {moves[i].from, moves[i].to, moves[i].bytes, moves[i].from_step, moves[i].to_step};
    longest = std::max(longest, moves[i].bytes);
  }
  const int64_t blocks = std::min<int64_t>(ceil_div(longest, 256 * 16), int64_t{8} * launcher.target().multiprocessors);
  launcher.launch(common_functions(launcher.context()).circuit, {},
                  {blocks, 256, std::max<int64_t>(std::ssize(moves), 1)}, arguments);
}

}  // namespace

void Laps::run(const LaunchList& body, double seconds, const Circuit& circuit, int64_t trips, Workplace& place,
               Interrupt& interrupt) {
  Launches moves;
  Launcher launcher(place, moves);
  for (const bool carries : {false, true}) add_moves(circuit, carries, launcher);
  load_awaited({&moves, 1}, place.context);
  std::vector<const Launch*> lap = {moves.list.data(), &moves.list[1]};
  lap.insert(lap.end(), body.launches.begin(), body.launches.end());
  seconds += kSecondsOfLaunch * static_cast<double>(lap.size());

  const CUstream stream = place.queue.stream;
  const auto fitting = static_cast<int64_t>(Backlog::kSlice / seconds);
  const int64_t laps = std::max<int64_t>(std::min(kMostLaunches / std::ssize(lap), fitting), 1);
  if (trips >= laps && fitting > 0) {
    LaunchList list;
    for (int64_t i = 0; i < laps; ++i) list.launches.insert(list.launches.end(), lap.begin(), lap.end());
    if (Ints outline = outline_of(list); !recording_ || outline != outline_) {
      recording_.emplace(list, place.context);
      outline_ = std::move(outline);
    }
    recording_->patch(list);
    for (; trips >= laps; trips -= laps) {
      interrupt.poll();
      recording_->start(list, stream);
      place.backlog.add(stream, seconds * static_cast<double>(laps));
    }
  }
  for (; trips > 0; --trips) {
    interrupt.poll();
    for (const Launch* launch : lap) launch->start(stream, place.context);
    place.backlog.add(stream, seconds);
  }
  lap[0]->start(stream, place.context);
}

}  // namespace omnifer::cuda

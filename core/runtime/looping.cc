// Handing the rest of a loop to the device.
#include "runtime/looping.h"

#include <algorithm>

#include "runtime/destinations.h"

namespace omnifer {
namespace {

constexpr int64_t kLongRun = 4096;  // of trips
constexpr int64_t kLeastTrips = 4;
// The host's own device gains less than the copies of more would take.
constexpr int64_t kMostHostBytes = 16 << 10;

bool is_plain(const Datum& datum) { return datum.is_tensor() && !is_boxed(datum.tensor.dtype); }
intptr_t address_of(const Tensor& tensor) { return reinterpret_cast<intptr_t>(tensor.data()); }

// The body's arguments and results, each in a place that stays.
class Track {
 public:
  Track(SubgraphRunner& runner, const Trips& trips, std::span<const Datum> carried) : runner_(runner), trips_(trips) {
    const bool has_counter = trips.yes.memory != nullptr;
    state_ = runner.copy_to_device(Tensor::of_ints(DType::kInt64, {2}, {trips.next, trips.next}));
    circuit_ = {.trip = state_.data<int64_t>(), .next = state_.data<int64_t>() + 1, .end = trips.end};
    ops::Data arguments;
    if (has_counter) {
      yes_ = resident(trips.yes);
      arguments = {state_.view(trips.counter_shape, Ints(trips.counter_shape.size(), 1)), yes_};
    }
    for (const Datum& value : carried) written_.push_back(runner.copy_to_device(value.tensor));
    for (size_t i = 0; i < trips.walked.size(); ++i)
      walk(resident(trips.walked[i].tensor), trips.reads_backwards[i] != 0);
    arguments.insert(arguments.end(), written_.begin(), written_.end());
    for (const Datum& value : trips.captured) arguments.emplace_back(resident(value.tensor));
    results = runner.call(trips.body, std::move(arguments));
    if (!has_counter) return;
    goes_on = std::move(results.front());
    results.erase(results.begin());
  }

  // False if the results cannot be carried round.
  bool close(size_t carried) {
    if (!runner_.can_repeat() || !std::ranges::all_of(results, is_plain)) return false;
    if (yes_.memory != nullptr && goes_on.tensor.data() != yes_.data()) {
      if (!is_plain(goes_on) || goes_on.tensor.dtype != DType::kBool || goes_on.tensor.count() != 1) return false;
      circuit_.goes_on = resident(goes_on.tensor).data();
    }
    for (Datum& result : results) result = resident(result.tensor);
    for (size_t i = 0; i < carried; ++i) {
      const Tensor& from = results[i].tensor;
      const auto is_source = [&](const Tensor& tensor) { return overlaps(tensor, from); };
      if (from.dtype != written_[i].dtype || from.shape != written_[i].shape) return false;
      if (from.data() == written_[i].data() || from.count() == 0) continue;
      if (is_source(state_) || std::ranges::any_of(written_, is_source)) return false;
      circuit_.carrying.push_back({address_of(from), address_of(written_[i]), from.bytes()});
    }
    return true;
  }

  // Goes on from the trip that the steps made last: with a condition, for a quarter more, so that few are made in vain.
  // Returns the one after the last that it has stacked, and whether the loop has ended.
  std::pair<int64_t, bool> run(int64_t made, int64_t first_unstacked, std::span<const Datum> rows,
                               std::span<Stack> stacks) {
    const int64_t left = trips_.end - made - 1;
    const bool is_counted = circuit_.goes_on == nullptr;
    const int64_t count = std::min(left, is_counted ? std::max(made, kLongRun) : std::min(1 + made / 4, kLongRun));
    circuit_.stacking.clear();
    std::vector<Tensor> runs;
    for (const Datum& row : rows) {
      Ints shape = row.tensor.shape;
      shape.insert(shape.begin(), count + 1);
      const Tensor& run = runs.emplace_back(runner_.allocate(row.tensor.dtype, std::move(shape)));
      const int64_t bytes = row.tensor.bytes();
      if (bytes == 0) continue;
      circuit_.stacking.push_back(
          {address_of(row.tensor), static_cast<intptr_t>(address_of(run) - made * bytes), bytes, 0, bytes});
    }
    runner_.repeat(circuit_, count);
    const Ints state =
        is_counted ? Ints{made + count, count == left ? Circuit::kEnded : 0} : runner_.to_host(state_).to_ints();
    for (size_t i = 0; i < runs.size(); ++i) {
      Ints shape = runs[i].shape;
      shape[0] = state[0] + 1 - first_unstacked;
      stacks[i].runs.push_back(runs[i].view(shape, runs[i].strides, (first_unstacked - made) * rows[i].tensor.count()));
    }
    return {state[0] + 1, state[1] == Circuit::kEnded};
  }

  Datum goes_on;
  ops::Data results;  // the carried values, and a row of each stack

 private:
  Tensor resident(const Tensor& tensor) {
    const bool stays = tensor.place == state_.place && tensor.dense();
    return held_.emplace_back(stays ? tensor : runner_.copy_to_device(tensor)).tensor;
  }

  void walk(const Tensor& all, bool backwards) {
    const int64_t last = all.shape[0] - 1;
    const Tensor& row =
        written_.emplace_back(runner_.copy_to_device(ops::row_of(all, backwards ? last - trips_.next : trips_.next)));
    if (row.count() == 0) return;
    circuit_.carrying.push_back({address_of(ops::row_of(all, backwards ? last : 0)), address_of(row), row.bytes(),
                                 backwards ? -row.bytes() : row.bytes()});
  }

  SubgraphRunner& runner_;
  const Trips& trips_;
  Tensor state_;
  Tensor yes_;
  std::vector<Tensor> written_;  // by the circuit: the carried values, and the rows
  ops::Data held_;
  Circuit circuit_;
};

}  // namespace

bool can_hand_over(SubgraphRunner& runner, const Trips& trips, std::span<const Datum> before,
                   std::span<const Datum> after) {
  if (trips.end - trips.next < kLeastTrips || !runner.can_repeat()) return false;
  if (before.size() + trips.walked.size() > Circuit::kMostMoves || after.size() - before.size() > Circuit::kMostMoves)
    return false;
  for (const std::span<const Datum> some : {before, after, trips.walked, trips.captured}) {
    if (!std::ranges::all_of(some, is_plain)) return false;
  }
  int64_t bytes = 0;
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i].tensor.shape != after[i].tensor.shape || before[i].tensor.dtype != after[i].tensor.dtype)
      return false;
    bytes += before[i].tensor.bytes();
  }
  for (const Datum& all : trips.walked) bytes += all.tensor.bytes() / all.tensor.shape[0];
  return runner.place() != kHost || bytes <= kMostHostBytes;
}

Datum hand_over(SubgraphRunner& runner, Trips& trips, std::span<Datum> carried, std::span<Stack> stacks) {
  Track track(runner, trips, carried);
  const bool is_closed = track.close(carried.size());
  const std::span rows = std::span(track.results).subspan(carried.size(), stacks.size());
  if (is_closed) {
    bool has_ended = false;
    for (int64_t made = trips.next; !has_ended; made = trips.next - 1)
      std::tie(trips.next, has_ended) = track.run(made, trips.next, rows, stacks);
    trips.next = trips.end;
  } else {
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].rows.push_back(ops::tensor_in(rows[i], "a scan output"));
    ++trips.next;
  }
  std::copy_n(track.results.begin(), carried.size(), carried.begin());
  return track.goes_on;
}

}  // namespace omnifer

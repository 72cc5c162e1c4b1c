// Running the primitives that own subgraphs. The host reads conditions and counts, and all else stays on the device.
#include "runtime/steering.h"

#include <algorithm>
#include <utility>

#include "base/allowance.h"
#include "graph/binding.h"
#include "runtime/looping.h"

namespace omnifer {
namespace {

using ops::Data;
using ops::read_integer;
using ops::row_of;
using ops::tensor_in;

// The device may take over after so many trips, if the last one left the carried values' shapes as they were.
constexpr int64_t kSteeredTrips = 2;

// A subgraph with the captured arguments that its node was given.
class Callee {
 public:
  Callee(SubgraphRunner& runner, const Subgraph& subgraph, const Data& inputs, int first_captured)
      : runner_(runner),
        subgraph_(subgraph),
        captured_(std::span(inputs).subspan(first_captured, subgraph.captured_count())) {}

  Data operator()(Data parameters) const {
    parameters.insert(parameters.end(), captured_.begin(), captured_.end());
    return runner_.call(subgraph_, std::move(parameters));
  }
  Trips trips() const { return {subgraph_, captured_}; }

 private:
  SubgraphRunner& runner_;
  const Subgraph& subgraph_;
  std::span<const Datum> captured_;
};

void push(Stack& stack, const Datum& row) {
  Allowance::require_tensors(std::ssize(stack.rows) + 1);
  stack.rows.push_back(tensor_in(row, "a scan output"));
}

// It has at least one row.
Tensor joined(SubgraphRunner& runner, Stack stack, bool backwards = false) {
  if (backwards) std::ranges::reverse(stack.rows);
  if (stack.runs.empty()) return runner.stack(stack.rows);
  const Tensor start = runner.stack(stack.rows);
  for (Tensor& run : stack.runs) {
    if (!std::ranges::equal(std::span(run.shape).subspan(1), std::span(start.shape).subspan(1)) ||
        run.dtype != start.dtype)
      fail(Code::kInvalidArgument, "cannot stack ", row_of(run, 0), " on ", stack.rows[0]);
    if (!backwards) continue;
    Ints strides = run.strides;
    strides[0] = -strides[0];
    run = run.view(run.shape, strides, (run.shape[0] - 1) * run.strides[0]);
  }
  stack.runs.insert(stack.runs.begin(), start);
  if (backwards) std::ranges::reverse(stack.runs);
  return runner.concatenate(stack.runs);
}

// For an output whose type says that it is empty. A size that only a trip would have told is 0.
Tensor empty_of(const Type& type, Symbols symbols) {
  Ints shape;
  for (const Dim& size : type.shape) {
    shape.push_back(size.as_symbol() >= 0 && symbols[size.as_symbol()] == kUnbound ? 0 : size.evaluate(symbols));
  }
  return Tensor::allocate(type.dtype, std::move(shape));
}

Tensor empty_stack_like(const Datum& row) {
  const Tensor& sample = tensor_in(row, "a scan output");
  Ints shape = sample.shape;
  shape.insert(shape.begin(), 0);
  return Tensor::allocate(sample.dtype, std::move(shape));
}

Data run_if(const Node& node, SubgraphRunner& runner, const Data& inputs) {
  const auto& branches = node.primitive->as<If>();
  const Callee taken = read_integer(runner, inputs[0], "the condition") != 0
                           ? Callee(runner, *branches.then_branch, inputs, 1)
                           : Callee(runner, *branches.else_branch, inputs, 1 + branches.then_branch->captured_count());
  return taken({});
}

Data run_loop(const Node& node, SubgraphRunner& runner, const Data& inputs) {
  const auto& loop = node.primitive->as<Loop>();
  const Callee body(runner, *loop.body, inputs, 2 + loop.carried);
  // It stays on the host, so a body that only passes it on never has the loop wait for the device.
  const Tensor yes = Tensor::of_ints(DType::kBool, Ints(loop.condition_rank, 1), {1});
  const auto parameters = [&](int64_t trip, Data carried) {
    carried.insert(carried.begin(), {Tensor::of_ints(DType::kInt64, Ints(loop.trip_rank, 1), {trip}), yes});
    return carried;
  };

  const int64_t most_trips = read_integer(runner, inputs[0], "the trip count");
  Datum goes_on = inputs[1];
  Data carried(inputs.begin() + 2, inputs.begin() + 2 + loop.carried);
  std::vector<Stack> stacks(loop.empty_stacks.size());
  Trips trips = body.trips();
  trips.counter_shape = Ints(loop.trip_rank, 1);
  trips.yes = yes;
  trips.end = most_trips;
  bool may_hand_over = false;
  while (trips.next < trips.end && read_integer(runner, goes_on, "the condition") != 0) {
    if (std::exchange(may_hand_over, false)) {
      goes_on = hand_over(runner, trips, carried, stacks);
      continue;
    }
    const Data before = trips.next + 1 == kSteeredTrips ? carried : Data();
    Data results = body(parameters(trips.next++, std::exchange(carried, {})));
    if (trips.next == kSteeredTrips)
      may_hand_over = can_hand_over(runner, trips, before, std::span(results).subspan(1));
    auto result = std::make_move_iterator(results.begin());
    goes_on = *result++;
    carried.assign(result, result + loop.carried);
    for (size_t i = 0; i < stacks.size(); ++i) push(stacks[i], results[1 + loop.carried + i]);
  }

  Data outputs = carried;
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Type& known = node.outputs[loop.carried + i];
    const Type& empty = known.form == Type::Form::kTensor ? known : loop.empty_stacks[i];
    if (!stacks[i].rows.empty()) {
      outputs.emplace_back(joined(runner, std::move(stacks[i])));
    } else if (empty.form == Type::Form::kTensor) {
      outputs.emplace_back(empty_of(empty, runner.symbols()));
    } else {
      outputs.emplace_back(empty_stack_like(body(parameters(0, carried))[1 + loop.carried + i]));
    }
  }
  return outputs;
}

// Walks the first `length` rows. `own` is the carried values, which it updates, and then the walked tensors.
// Each stack has no type if there were none.
std::vector<Tensor> walk_rows(const ForEachRow& walk, SubgraphRunner& runner, const Callee& body, Data& own,
                              int64_t length) {
  std::vector<Stack> stacks(walk.stack_axes.size());
  const std::span carried = std::span(own).first(walk.carried);
  Data walked(own.begin() + walk.carried, own.end());
  for (Datum& all : walked) all.tensor.shape[0] = length;
  Trips trips = body.trips();
  trips.walked = walked;
  trips.reads_backwards = walk.reads_backwards;
  trips.end = length;
  while (trips.next < length) {
    Data parameters(carried.begin(), carried.end());
    for (size_t i = 0; i < walked.size(); ++i)
      parameters.emplace_back(
          row_of(walked[i].tensor, walk.reads_backwards[i] != 0 ? length - 1 - trips.next : trips.next));
    Data results = body(std::move(parameters));
    const bool hands_over = ++trips.next == kSteeredTrips && can_hand_over(runner, trips, carried, results);
    std::move(results.begin(), results.begin() + walk.carried, own.begin());
    for (size_t i = 0; i < stacks.size(); ++i) push(stacks[i], results[walk.carried + i]);
    if (hands_over) hand_over(runner, trips, carried, stacks);
  }
  std::vector<Tensor> stacked(stacks.size());
  for (size_t i = 0; length > 0 && i < stacks.size(); ++i)
    stacked[i] = joined(runner, std::move(stacks[i]), walk.stacks_backwards[i] != 0);
  return stacked;
}

// The results of a step on rows of zeros, whose shapes are those of any step.
Data trial_step(const ForEachRow& walk, const Callee& body, Data own) {
  for (Datum& walked : std::span(own).subspan(walk.carried)) {
    walked = Tensor::zeros(walked.tensor.dtype, {walked.tensor.shape.begin() + 1, walked.tensor.shape.end()});
  }
  return body(std::move(own));
}

Data run_batch_of_rows(const ForEachRow& walk, SubgraphRunner& runner, const Callee& body, const Data& inputs) {
  const Ints lengths = runner.to_host(inputs.back().tensor).to_ints();
  const int64_t padded = inputs[walk.carried].tensor.shape[1];
  std::vector<std::vector<Tensor>> batches(walk.carried + walk.stack_axes.size());
  for (int64_t entry = 0; entry < std::ssize(lengths); ++entry) {
    if (lengths[entry] < 1 || lengths[entry] > padded) {
      fail(Code::kInvalidArgument, "the length ", lengths[entry], " is not between 1 and ", padded);
    }
    Data own;
    for (int i = 0; i < walk.body->parameter_count; ++i) own.emplace_back(row_of(inputs[i].tensor, entry));
    const std::vector<Tensor> stacks = walk_rows(walk, runner, body, own, lengths[entry]);
    for (int i = 0; i < walk.carried; ++i) batches[i].push_back(tensor_in(own[i], "a state"));
    for (size_t i = 0; i < stacks.size(); ++i) {
      Ints rest = stacks[i].shape;
      rest[0] = padded - lengths[entry];
      batches[walk.carried + i].push_back(runner.concatenate({stacks[i], Tensor::zeros(stacks[i].dtype, rest)}));
    }
  }
  Data outputs;
  for (const std::vector<Tensor>& batch : batches) outputs.emplace_back(runner.stack(batch));
  return outputs;
}

Data run_for_each_row(const Node& node, SubgraphRunner& runner, const Data& inputs) {
  const auto& walk = node.primitive->as<ForEachRow>();
  const int own_count = walk.body->parameter_count;
  const Callee body(runner, *walk.body, inputs, own_count);
  if (walk.batched) return run_batch_of_rows(walk, runner, body, inputs);

  Data own(inputs.begin(), inputs.begin() + own_count);
  const int64_t length = own.back().tensor.shape[0];
  const std::vector<Tensor> stacks = walk_rows(walk, runner, body, own, length);
  Data outputs(own.begin(), own.begin() + walk.carried);
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Type& known = node.outputs[walk.carried + i];
    if (length == 0 && known.form == Type::Form::kTensor) {
      outputs.emplace_back(empty_of(known, runner.symbols()));
      continue;
    }
    const Tensor stacked = length == 0 ? empty_stack_like(trial_step(walk, body, own)[walk.carried + i]) : stacks[i];
    outputs.emplace_back(ops::with_axis_moved(stacked, 0, walk.stack_axes[i]));
  }
  return outputs;
}

Data run_for_each_item(const Node& node, SubgraphRunner& runner, const Data& inputs) {
  const Subgraph& subgraph = *node.primitive->as<ForEachItem>().body;
  const Callee body(runner, subgraph, inputs, subgraph.parameter_count);
  const size_t length = inputs[0].items->size();
  std::vector<Data> sequences(node.outputs.size());
  for (size_t position = 0; position < length; ++position) {
    Data parameters(inputs.begin(), inputs.begin() + subgraph.parameter_count);
    for (Datum& input : parameters) {
      if (input.kind != Datum::Kind::kSequence) continue;
      if (input.items->size() != length) fail(Code::kInvalidArgument, "cannot pair ", inputs[0], " with ", input);
      input = Datum((*input.items)[position]);
    }
    Data results = body(std::move(parameters));
    for (size_t i = 0; i < sequences.size(); ++i) sequences[i].push_back(std::move(results[i]));
  }
  Data outputs;
  for (Data& items : sequences) outputs.push_back(Datum::sequence(std::move(items)));
  return outputs;
}

Data results_of(const Node& node, SubgraphRunner& runner, Data inputs) {
  switch (node.kind()) {
    case Kind::kIf: return run_if(node, runner, inputs);
    case Kind::kLoop: return run_loop(node, runner, inputs);
    case Kind::kForEachRow: return run_for_each_row(node, runner, inputs);
    case Kind::kForEachItem: return run_for_each_item(node, runner, inputs);
    case Kind::kInvoke: return runner.call(*node.primitive->as<Invoke>().body, std::move(inputs));
    default: fail(Code::kInternal, name_of(node.kind()), " is not steered");
  }
}

}  // namespace

Data steer(const Node& node, SubgraphRunner& runner, Data inputs) {
  Data results = results_of(node, runner, std::move(inputs));
  results.resize(node.outputs.size());
  return results;
}

const char* steering_reason(Kind kind) {
  switch (kind) {
    case Kind::kIf: return "it chooses a branch";
    case Kind::kLoop: return "it steers a loop";
    case Kind::kForEachRow: return "it steers a scan";
    case Kind::kForEachItem: return "it walks a sequence";
    default: return "it calls a subgraph";
  }
}

}  // namespace omnifer

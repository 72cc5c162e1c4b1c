// If, Loop, Scan and SequenceMap: host calls that steer, while their graphs run on the device.
#include <algorithm>
#include <limits>
#include <utility>

#include "base/allowance.h"
#include "ops/op.h"
#include "ops/registry.h"
#include "ops/run_time.h"

namespace omnifer::ops {
namespace {

// A graph attribute at run time. What it captures lies among the inputs of its host call.
class Body {
 public:
  // Adds the captures to `inputs`.
  Body(Op& op, const char* name, int input_count, int output_count, Values& inputs) : first_(std::ssize(inputs)) {
    Subgraph graph = op.subgraph(name);
    if (graph.input_count != input_count || std::ssize(graph.declared_outputs) < output_count) {
      fail(Code::kInvalidModel, "the graph ", quote(name), " has ", graph.input_count, " inputs and ",
           graph.declared_outputs.size(), " outputs, but needs ", input_count, " and ", output_count);
    }
    inputs.insert(inputs.end(), graph.closure.arguments.begin(), graph.closure.arguments.end());
    last_ = std::ssize(inputs);
    function_ = std::move(graph.closure.function);
    declared_ = std::move(graph.declared_outputs);
  }

  Data call(Executor& executor, Data own, const Data& inputs) const {
    own.insert(own.end(), inputs.begin() + first_, inputs.begin() + last_);
    return executor.call(*function_, std::move(own));
  }

  // The stack of no values of an output. If its type is not declared, `trial` gives one pass's results to learn it
  // from.
  Tensor empty_stack(size_t output, const std::function<Data()>& trial) const {
    const Type& type = declared_[output];
    Ints shape = {0};
    if (type.form == Type::Form::kTensor) {
      for (const Dim& size : type.shape) shape.push_back(std::max<int64_t>(size.constant(), 0));
      return Tensor::allocate(type.dtype, shape);
    }
    const Tensor sample = tensor_in(trial()[output], "a scan output");
    shape.insert(shape.end(), sample.shape.begin(), sample.shape.end());
    return Tensor::allocate(sample.dtype, shape);
  }

 private:
  int64_t first_;
  int64_t last_;
  std::shared_ptr<const Function> function_;
  std::vector<Type> declared_;
};

void push(std::vector<Tensor>& stack, const Datum& scan_output) {
  Allowance::require_tensors(std::ssize(stack) + 1);
  stack.push_back(tensor_in(scan_output, "a scan output"));
}

// Inputs of any form, which must all be there.
Values any_inputs(Op& op, int from) {
  Values values;
  for (int index = from; index < op.input_count(); ++index) {
    values.push_back(op.has_input(index) ? op.any_input(index) : op.known_input(index));
  }
  return values;
}

Values if_then_else(Op& op) {
  const Value condition = op.input(0);
  if (const std::optional<Shape> known = known_sizes(condition); known && known->size() == 1) {
    op.become(op.graph().decide(is_equal(known->front(), 0)) ? "else_branch" : "then_branch");
    return {};
  }
  const int count = op.output_count();
  Values inputs = {condition};
  const Body then_branch(op, "then_branch", 0, count, inputs);
  const Body else_branch(op, "else_branch", 0, count, inputs);
  return steering_call(op.graph(), "it chooses a branch", inputs, count, [=](Executor& executor, const Data& data) {
    const Body& taken = read_integer(executor, data[0], "the condition") != 0 ? then_branch : else_branch;
    Data results = taken.call(executor, {}, data);
    results.resize(count);
    return results;
  });
}

Values loop(Op& op) {
  Graph& graph = op.graph();
  const Tensor endless = Tensor::of_ints(DType::kInt64, {}, {std::numeric_limits<int64_t>::max()});
  Values inputs = any_inputs(op, 2);
  const int carried = static_cast<int>(inputs.size());
  const int count = op.output_count();
  const int stacked = std::max(count - carried, 0);
  inputs.insert(inputs.begin(), {op.has_input(0) ? op.any_input(0) : graph.constant(endless),
                                 op.has_input(1) ? op.any_input(1) : scalar(graph, DType::kBool, 1)});
  const Body body(op, "body", 2 + carried, 1 + carried + stacked, inputs);
  const Stacker stacker(graph, 0);
  return steering_call(graph, "it steers a loop", inputs, count, [=](Executor& executor, const Data& data) {
    const int64_t most_trips = read_integer(executor, data[0], "the trip count");
    // The trip's number, the condition and the carried values. A condition that is only passed on stays on the host.
    Data state(data.begin(), data.begin() + 2 + carried);
    state[1] = executor.to_host(tensor_in(state[1], "the condition"));
    std::vector<std::vector<Tensor>> stacks(stacked);
    for (int64_t trip = 0;; ++trip) {
      state[0] = Tensor::of_ints(DType::kInt64, {}, {trip});
      if (trip >= most_trips || read_integer(executor, state[1], "the condition") == 0) break;
      Data results = body.call(executor, std::exchange(state, Data(2 + carried)), data);
      std::move(results.begin(), results.begin() + 1 + carried, state.begin() + 1);
      for (int i = 0; i < stacked; ++i) push(stacks[i], results[1 + carried + i]);
    }
    Data outputs(state.begin() + 2, state.end());
    for (int i = 0; i < stacked; ++i) {
      const auto trial = [&] { return body.call(executor, state, data); };
      outputs.emplace_back(stacks[i].empty() ? body.empty_stack(1 + carried + i, trial)
                                             : stacker.stack(executor, stacks[i]));
    }
    outputs.resize(count);
    return outputs;
  });
}

// One pass of a Scan along the first axis of its scanned inputs.
struct Scanner {
  Body body;
  int carried;
  int scanned;
  Ints backwards;  // for each scanned input
  int stacked;

  // `own` is the state, which is updated, and then the scanned inputs. Returns the values of each scan output.
  std::vector<std::vector<Tensor>> run(Executor& executor, Data& own, int64_t length, const Data& data) const {
    std::vector<std::vector<Tensor>> stacks(stacked);
    for (int64_t step = 0; step < length; ++step) {
      Data arguments(own.begin(), own.begin() + carried);
      for (int i = 0; i < scanned; ++i) {
        arguments.emplace_back(row_of(own[carried + i].tensor, backwards[i] != 0 ? length - 1 - step : step));
      }
      Data results = body.call(executor, std::move(arguments), data);
      std::move(results.begin(), results.begin() + carried, own.begin());
      for (int i = 0; i < stacked; ++i) push(stacks[i], results[carried + i]);
    }
    return stacks;
  }

  // The results of a step on zeros, whose shapes are those of any step.
  Data trial(Executor& executor, Data own, const Data& data) const {
    for (int i = carried; i < carried + scanned; ++i) {
      const Tensor& whole = own[i].tensor;
      own[i] = Tensor::zeros(whole.dtype, {whole.shape.begin() + 1, whole.shape.end()});
    }
    return body.call(executor, std::move(own), data);
  }
};

// A list attribute with an entry for each of `count` things, 0 by default.
Ints ints_for_each(Op& op, const char* name, int count) {
  Ints values = op.get_ints(name);
  if (!values.empty() && std::ssize(values) < count) {
    fail(Code::kInvalidModel, "attribute ", quote(name), " has ", values.size(), " entries, but needs ", count);
  }
  values.resize(count);
  return values;
}

int scanned_count(Op& op, const Values& inputs) {
  const int64_t count = op.get_int("num_scan_inputs");
  if (count < 1 || count > std::ssize(inputs)) {
    fail(Code::kInvalidModel, "num_scan_inputs is ", count, ", with ", inputs.size(), " inputs");
  }
  return static_cast<int>(count);
}

// `inputs` are the state and the scanned inputs, and gain the captures.
Scanner make_scanner(Op& op, Values& inputs, const char* directions) {
  const int scanned = scanned_count(op, inputs);
  const int carried = static_cast<int>(inputs.size()) - scanned;
  const int stacked = std::max(op.output_count() - carried, 0);
  return {Body(op, "body", carried + scanned, carried + stacked, inputs), carried, scanned,
          ints_for_each(op, directions, scanned), stacked};
}

// In opset 8 every input has a batch axis first, and each entry of the batch may have its own length.
Values batched_scan(Op& op) {
  Graph& graph = op.graph();
  Values inputs = op.inputs(1);
  const int own_count = static_cast<int>(inputs.size());
  const Scanner scanner = make_scanner(op, inputs, "directions");
  const Value longest = inputs[scanner.carried];
  for (int i = 0; i < own_count; ++i) {
    graph.same_size(inputs[i].dim(0), longest.dim(0), "the batch sizes");
    if (i >= scanner.carried) graph.same_size(inputs[i].dim(1), longest.dim(1), "the lengths");
  }
  graph.require(is_less(0, longest.dim(0)), "the batch is empty");
  inputs.push_back(broadcast_to(op.has_input(0) ? op.input(0) : size_scalar(graph, longest.dim(1)), {longest.dim(0)}));
  const Stacker stacker(graph, 0);
  const int count = op.output_count();
  return steering_call(graph, "it steers a scan", inputs, count, [=](Executor& executor, const Data& data) {
    const Ints lengths = executor.to_host(data.back().tensor).to_ints();
    const int64_t padded = data[scanner.carried].tensor.shape[1];
    std::vector<std::vector<Tensor>> batches(scanner.carried + scanner.stacked);
    for (int64_t entry = 0; entry < std::ssize(lengths); ++entry) {
      if (lengths[entry] < 1 || lengths[entry] > padded) {
        fail(Code::kInvalidArgument, "the length ", lengths[entry], " is not between 1 and ", padded);
      }
      Data own;
      for (int i = 0; i < own_count; ++i) own.emplace_back(row_of(data[i].tensor, entry));
      auto stacks = scanner.run(executor, own, lengths[entry], data);
      for (int i = 0; i < scanner.carried; ++i) batches[i].push_back(tensor_in(own[i], "a state"));
      for (int i = 0; i < scanner.stacked; ++i) {
        stacks[i].resize(padded, Tensor::zeros(stacks[i][0].dtype, stacks[i][0].shape));
        batches[scanner.carried + i].push_back(stacker.stack(executor, stacks[i]));
      }
    }
    Data outputs;
    for (int i = 0; i < count; ++i) outputs.emplace_back(stacker.stack(executor, batches[i]));
    return outputs;
  });
}

Values scan_along(Op& op) {
  if (op.version() < 9) return batched_scan(op);
  Graph& graph = op.graph();
  Values inputs = op.inputs();
  const Scanner scanner = make_scanner(op, inputs, "scan_input_directions");
  const Ints axes = ints_for_each(op, "scan_input_axes", scanner.scanned);
  for (int i = 0; i < scanner.scanned; ++i) {
    Value& input = inputs[scanner.carried + i];
    input = move_axis(input, axes[i], 0);
    graph.same_size(input.dim(0), inputs[scanner.carried].dim(0), "the lengths of the scanned inputs");
  }
  const Ints prepends = ints_for_each(op, "scan_output_directions", scanner.stacked);
  std::vector<Stacker> stackers;
  for (const int64_t axis : ints_for_each(op, "scan_output_axes", scanner.stacked)) stackers.emplace_back(graph, axis);
  const int count = op.output_count();
  return steering_call(graph, "it steers a scan", inputs, count, [=](Executor& executor, const Data& data) {
    Data own(data.begin(), data.begin() + scanner.carried + scanner.scanned);
    auto stacks = scanner.run(executor, own, own.back().tensor.shape[0], data);
    Data outputs(own.begin(), own.begin() + scanner.carried);
    for (int i = 0; i < scanner.stacked; ++i) {
      if (prepends[i] != 0) std::reverse(stacks[i].begin(), stacks[i].end());
      if (!stacks[i].empty()) {
        outputs.emplace_back(stackers[i].stack(executor, stacks[i]));
        continue;
      }
      const Tensor sample = tensor_in(scanner.trial(executor, own, data)[scanner.carried + i], "a scan output");
      Ints shape = sample.shape;
      shape.insert(shape.begin(), 0);
      outputs.emplace_back(stackers[i].place(executor, Tensor::allocate(sample.dtype, shape)));
    }
    outputs.resize(count);
    return outputs;
  });
}

Values sequence_map(Op& op) {
  if (op.known_input(0).buffer().form != Type::Form::kSequence) fail(Code::kInvalidModel, "input 0 must be a sequence");
  Values inputs = any_inputs(op, 0);
  const int own_count = op.input_count();
  const int count = op.output_count();
  const Body body(op, "body", own_count, count, inputs);
  const auto map = [=](Executor& executor, const Data& data) {
    const size_t length = data[0].items->size();
    std::vector<Data> sequences(count);
    for (size_t position = 0; position < length; ++position) {
      Data own(data.begin(), data.begin() + own_count);
      for (Datum& input : own) {
        if (input.kind != Datum::Kind::kSequence) continue;
        if (input.items->size() != length) fail(Code::kInvalidArgument, "cannot pair ", data[0], " with ", input);
        input = Datum((*input.items)[position]);
      }
      Data results = body.call(executor, std::move(own), data);
      for (int i = 0; i < count; ++i) sequences[i].push_back(std::move(results[i]));
    }
    Data outputs;
    for (Data& items : sequences) outputs.push_back(Datum::sequence(std::move(items)));
    return outputs;
  };
  return host_call(op.graph(), "it walks a sequence", inputs, std::vector(count, Type::of(Type::Form::kSequence)), map,
                   false);
}

}  // namespace

Table control_flow_operators() {
  return {{"If", if_then_else}, {"Loop", loop}, {"Scan", scan_along}, {"SequenceMap", sequence_map}};
}

}  // namespace omnifer::ops

// Dry runs: a tensor has a type and a shape but no elements, sizes that only a run tells are drawn at random, and both
// branches of an If are taken. A dry run that fails an assumption of every known graph lowers another, as a run would.
#include "runtime/rehearsal.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/allowance.h"
#include "base/log.h"
#include "graph/control_flow.h"
#include "reference/reference.h"
#include "runtime/hollow.h"

namespace omnifer {
namespace {

constexpr int kDryRuns = 3000;
constexpr int kDryRunsAfterExample = 100;
constexpr int64_t kMostCalls = 200'000;  // of subgraphs, in all dry runs together
// For one guard that fails: how many lowerings may fail, since most sizes are simply wrong for the model, and how many
// may succeed, which they do without end where a size is pinned.
constexpr int kMostFailures = 12;
constexpr int kMostSuccesses = 3;
constexpr size_t kMostGraphs = 32;  // of one source, as a session keeps
constexpr size_t kMostOutputsAlone = 8;

class DryRunner {
 public:
  DryRunner(Device& device, const SessionOptions& options, std::set<std::string>& gaps)
      : device_(device), options_(options), gaps_(gaps), weights_(device, nullptr) {}

  void run_model(const onnx::Model& model, const Lowerable& source) {
    try {
      add(known_[&source], source.lower(reference::run, {}, {}));
    } catch (const Postponed&) {  // NOLINT(bugprone-empty-catch): the dry runs may tell enough
    }
    repeat(kDryRuns, [&] { call(source, dice_.inputs_of(model), {}, "the model"); });
  }

  void run_like(const Lowerable& source, Symbols inherited, std::span<const Datum> arguments) {
    add(known_[&source], source.lower(reference::run, inherited, arguments));
    const Maybes same(arguments.begin(), arguments.end());
    repeat(kDryRunsAfterExample, [&] { call(source, same, {inherited.begin(), inherited.end()}, ""); });
  }

  void note_gaps() {
    for (const auto& [source, known] : known_) {
      if (known.graphs.empty() && !known.name.empty())
        gaps_.insert(known.name + " fits none of the sizes that were tried");
    }
  }

 private:
  struct Attempts {
    int failures = 0;
    int successes = 0;
  };
  struct Known {
    std::string name;  // for messages
    std::vector<std::unique_ptr<Graph>> graphs;
    std::map<std::pair<const Graph*, size_t>, Attempts> attempts;  // by the guard that failed
  };
  using Results = std::map<std::pair<const Node*, int>, Maybe>;  // of those whose types are unknown

  template <class Work>
  void repeat(int count, const Work& work) {
    for (int i = 0; i < count && calls_ < kMostCalls; ++i) {
      dice_.begin_run();
      try {
        work();
      } catch (const Error& error) {
        if (error.code() == Code::kInternal || error.code() == Code::kDevice) throw;  // and not a size that overflows
      }
    }
  }

  const Graph* add(Known& known, std::unique_ptr<Graph> graph) {
    passes::optimize(*graph, pass_options(device_, options_));
    std::vector<const Node*> kernels;
    for (const Node& node : graph->nodes) {
      if (is_kernel(node.kind())) kernels.push_back(&node);
    }
    device_.prepare(kernels, options_.kernels, weights_);
    if (log_enabled(LogLevel::kDebug)) write_log(LogLevel::kDebug, "a program to compile:\n" + describe(*graph));
    const Graph* added = known.graphs.emplace_back(std::move(graph)).get();
    for (const Node& node : added->nodes) {
      for (const auto& [name, subgraph] : subgraphs_of(*node.primitive)) {
        if (subgraph->lowered != nullptr) add(known_[subgraph], subgraph->lowered->live_copy({}));
      }
    }
    return added;
  }

  // As Engine::program_for. Null if a run with these arguments would fail, or if that has been tried too often.
  const Graph* graph_for(const Lowerable& source, Known& known, std::span<const Datum> arguments, Ints& symbols) {
    std::pair<const Graph*, size_t> furthest(nullptr, 0);
    for (const auto& graph : known.graphs) {
      if (!bind_inputs(*graph, arguments, symbols)) continue;
      const auto failed =
          std::ranges::find(graph->guards, 0, [&](const Dim& guard) { return guard.evaluate(symbols); });
      if (failed == graph->guards.end()) return graph.get();
      if (std::ranges::count(graph->assumptions, *failed) == 0) return nullptr;
      const auto number = static_cast<size_t>(failed - graph->guards.begin());
      if (furthest.first == nullptr || number > furthest.second) furthest = {graph.get(), number};
    }
    Attempts& attempts = known.attempts[furthest];
    if (attempts.successes == kMostSuccesses || known.graphs.size() == kMostGraphs) {
      gaps_.insert(known.name + " is compiled anew for many of its sizes");
      return nullptr;
    }
    if (attempts.failures == (known.graphs.empty() ? 8 : 1) * kMostFailures) return nullptr;
    symbols.resize(source.inherited_symbols);
    ++attempts.failures;
    const Graph* graph = add(known, source.lower(reference::run, symbols, arguments));
    --attempts.failures;
    ++attempts.successes;
    return bind_inputs(*graph, arguments, symbols) ? graph : nullptr;
  }

  // Its results, or none.
  Maybes call(const Lowerable& first, Maybes given, Ints symbols, std::string name) {
    for (const Lowerable* source = &first; source != nullptr;) {
      ++calls_;
      std::vector<Datum> arguments;
      for (Maybe& argument : given) {
        if (!argument) gaps_.insert(name + " takes a value whose type only a run tells");
        if (!argument) return {};
        arguments.push_back(*std::move(argument));
      }
      if (std::ranges::any_of(source->by_value, [&](int i) { return !arguments[i].tensor.memory; })) {
        gaps_.insert(name + " is compiled for the elements of a tensor");
        return {};
      }
      Known& known = known_[source];
      known.name = name;
      const Graph* graph = graph_for(*source, known, arguments, symbols);
      if (graph == nullptr) return {};

      Results results;
      for (size_t i = 0; i < arguments.size(); ++i) {
        const Node* input = graph->inputs[i].node;
        if (input->outputs[0].form == Type::Form::kUnknown) results[{input, 0}] = arguments[i];
      }
      for (const Node& node : graph->nodes) {
        if (is_host_step(node.kind()) && node.kind() != Kind::kRemainder) step(node, symbols, results);
      }
      const Node* remainder = remainder_of(*graph);
      given = values_of(remainder != nullptr ? remainder->inputs : graph->outputs, symbols, results);
      source = remainder != nullptr ? remainder->primitive->as<Remainder>().body.get() : nullptr;
      if (remainder != nullptr) name = remainder->origin;
    }
    return given;
  }

  static Maybes values_of(const Values& values, Symbols symbols, const Results& results) {
    Maybes all;
    for (const Value& value : values) {
      if (value.node->kind() == Kind::kSizes) {
        const Shape& elements = value.node->primitive->as<Sizes>().elements;
        all.emplace_back(Tensor::of_ints(value.dtype(), evaluate(value.shape, symbols), evaluate(elements, symbols)));
      } else {
        const auto result = results.find({value.node, value.output});
        all.push_back(result != results.end() ? result->second : hollow(type_of(value), symbols));
      }
    }
    return all;
  }

  void step(const Node& node, Ints& symbols, Results& results) {
    const auto draw = [&](const Shape& sizes) {
      for (const Dim& size : sizes) {
        const int symbol = size.as_symbol();
        if (symbol >= 0 && symbols[symbol] == kUnbound) symbols[symbol] = dice_.late_size();
      }
    };
    if (node.kind() == Kind::kReadSizes) return draw(node.primitive->as<ReadSizes>().symbols);
    Maybes outputs;
    if (node.kind() != Kind::kHostCall) outputs = steer(node, values_of(node.inputs, symbols, results), symbols);
    // A branch that fails at these sizes says nothing of what follows it.
    const bool has_failed = node.kind() != Kind::kHostCall && outputs.empty();
    outputs.resize(node.outputs.size());
    for (int i = 0; i < std::ssize(outputs); ++i) {
      const bool is_unknown = node.outputs[i].form == Type::Form::kUnknown;
      if (is_unknown && has_failed) fail(Code::kInvalidArgument, "a subgraph does not fit");
      if (is_unknown) results[{&node, i}] = outputs[i];
      if (outputs[i]) bind_type(node.outputs[i], *outputs[i], symbols);
      draw(node.outputs[i].shape);
    }
  }

  // As `steer` does for a run, with two trips for any loop.
  Maybes steer(const Node& node, const Maybes& inputs, const Ints& symbols) {
    const auto run = [&](const Subgraph& body, Maybes parameters, int first_captured) {
      const auto captured = inputs.begin() + first_captured;
      parameters.insert(parameters.end(), captured, captured + body.captured_count());
      return call(body, std::move(parameters), symbols, "a subgraph of " + node.origin);
    };
    if (node.kind() == Kind::kIf) {
      const auto& branches = node.primitive->as<If>();
      const bool holds = dice_.below(2) == 0;
      return run(holds ? *branches.then_branch : *branches.else_branch, {},
                 holds ? 1 : 1 + branches.then_branch->captured_count());
    }
    if (node.kind() == Kind::kInvoke) {
      return call(*node.primitive->as<Invoke>().body, inputs, symbols, "a subgraph of " + node.origin);
    }
    if (node.kind() == Kind::kLoop) {
      const auto& loop = node.primitive->as<Loop>();
      const Maybes counters = {hollow(DType::kInt64, Ints(loop.trip_rank, 1)),
                               hollow(DType::kBool, Ints(loop.condition_rank, 1))};
      Maybes carried(inputs.begin() + 2, inputs.begin() + 2 + loop.carried);
      for (int trip = 0; trip < 2; ++trip) {
        carried.resize(loop.carried);
        carried.insert(carried.begin(), counters.begin(), counters.end());
        carried = run(*loop.body, std::move(carried), 2 + loop.carried);
        if (carried.empty()) return {};
        carried.erase(carried.begin());
      }
      return stacked(std::move(carried), loop.carried, {});
    }
    if (node.kind() == Kind::kForEachRow && !node.primitive->as<ForEachRow>().batched) {
      const auto& walk = node.primitive->as<ForEachRow>();
      Maybes own(inputs.begin(), inputs.begin() + walk.body->parameter_count);
      for (Maybe& walked : std::span(own).subspan(walk.carried)) {
        if (walked)
          walked = hollow(walked->tensor.dtype, {walked->tensor.shape.begin() + 1, walked->tensor.shape.end()});
      }
      return stacked(run(*walk.body, std::move(own), walk.body->parameter_count), walk.carried, walk.stack_axes);
    }
    if (subgraphs_of(*node.primitive).at(0).second->lowered == nullptr)
      gaps_.insert("a subgraph of " + node.origin + " takes a value whose type only a run tells");
    return Maybes(node.outputs.size());
  }

  // Gives those from `first` on an axis for the trips.
  Maybes stacked(Maybes results, size_t first, const Ints& axes) {
    const int64_t trips = dice_.late_size();
    for (size_t i = first; i < results.size(); ++i) {
      if (!results[i]) continue;
      Ints shape = results[i]->tensor.shape;
      const int64_t axis = i - first < axes.size() ? axes[i - first] : 0;
      shape.insert(
          shape.begin() + std::clamp<int64_t>(axis < 0 ? axis + std::ssize(shape) + 1 : axis, 0, std::ssize(shape)),
          trips);
      results[i] = hollow(results[i]->tensor.dtype, std::move(shape));
    }
    return results;
  }

  Device& device_;
  const SessionOptions& options_;
  std::set<std::string>& gaps_;
  Weights weights_;
  Dice dice_;
  std::map<const Lowerable*, Known> known_;  // Each lasts, since the graphs that own them do.
  int64_t calls_ = 0;
};

}  // namespace

void Rehearsal::cover(const onnx::Model& model) {
  const Allowance allowance(options_.memory_limit);
  options_.classical = model.is_classical;
  std::vector<int> all(model.outputs.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::vector<int>> selections = {all};
  const size_t alone = all.size() == 1 ? 0 : all.size() <= kMostOutputsAlone ? all.size() : 1;
  for (size_t i = 0; i < alone; ++i) selections.push_back({all[i]});
  for (const std::vector<int>& outputs : selections) {
    const std::shared_ptr<const Lowerable> source = model.graph_for(outputs);
    DryRunner runner(device_, options_, gaps_);
    runner.run_model(model, *source);
    runner.note_gaps();
  }
}

void Rehearsal::cover(const onnx::Model& model, const Lowerable& source, Symbols inherited,
                      std::span<const Datum> arguments) {
  options_.classical = model.is_classical;
  std::set<std::string> known_already;
  DryRunner(device_, options_, known_already).run_like(source, inherited, arguments);
}

}  // namespace omnifer

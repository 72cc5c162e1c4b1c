// Functions: what becomes a graph once the kinds, types and ranks of its arguments are known. A model is one, and so
// are a branch, a loop's body, and the rest of a graph whose building was postponed.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace omnifer {

class Function {
 public:
  virtual ~Function() = default;

  // Fills an empty graph for these arguments: one input for each, the nodes and the outputs. The runtime keeps the
  // result for all arguments that fit its inputs and guards. Arguments may lie on a GPU, except those in `by_value`.
  virtual void build(Graph& graph, std::span<const Datum> arguments) const = 0;

  int inherited_symbols = 0;
  std::vector<int> by_value;  // the arguments whose elements `build` reads
};

// A function with the values of an outer graph that it uses. Call it with its own arguments followed by `arguments`.
struct Closure {
  std::shared_ptr<const Function> function;
  std::vector<Value> arguments;
};

// Sets the graph's outputs, given the function's own arguments followed by the captured values. It must hold no Value
// of the outer graph. It may hold and use the outer graph's sizes.
using ClosureBody = std::function<void(Graph& graph, std::vector<Value> values)>;

// Captured constants and symbolic values stay what they are, and other tensors keep their symbolic shapes. The captures
// numbered in `by_value` become constants, with one graph for each of their values.
Closure make_closure(Graph& outer, int own_arguments, const std::vector<Value>& captures, ClosureBody body,
                     const std::vector<int>& by_value = {});

// What a host call may ask of the run that it is in.
class Executor {
 public:
  virtual ~Executor() = default;

  // Arguments and results may lie on either side, and nothing waits for the GPU. A result that is a constant, a size or
  // an argument stays on the host if it was there. Results may share memory with arguments.
  virtual std::vector<Datum> call(const Function& function, std::vector<Datum> arguments) = 0;
  virtual Tensor to_host(const Tensor& tensor) = 0;
  // Joins tensors of one type and shape, at least one, along a new first axis.
  virtual Tensor stack(const std::vector<Tensor>& tensors) = 0;
  // A size of the graph that holds the host call.
  virtual int64_t evaluate(const Dim& size) = 0;
  // Calls `body` for each task in [0, tasks), on the session's CPU threads if it has them. A task must not use this
  // object, and should be worth some tens of microseconds.
  virtual void parallel_for(int64_t tasks, const std::function<void(int64_t)>& body) = 0;
  // Throws if the run is cancelled or out of time. `call` does so too.
  virtual void poll() = 0;
};

}  // namespace omnifer

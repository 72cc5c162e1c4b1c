// What the host calls of control flow, sequences and recurrent layers share. Tensors here may lie on a GPU.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "graph/build.h"
#include "graph/function.h"

namespace omnifer::ops {

using Data = std::vector<Datum>;

// A host call that leaves its inputs where they are, and of whose results nothing is known before a run.
Values steering_call(Graph& graph, const char* reason, const Values& inputs, int result_count, HostCall::Body body);

// A function of tensors whose ranks only a run tells.
std::shared_ptr<const Function> tensor_function(Graph& graph, int argument_count,
                                                std::function<Value(const Values&)> formula);

// `what` names the datum in the error.
const Tensor& tensor_in(const Datum& datum, const char* what);
// The one element of an integer or bool tensor.
int64_t read_integer(Executor& executor, const Datum& datum, const char* what);

// Element `index` of the first axis, as a view.
Tensor row_of(const Tensor& tensor, int64_t index);

// Joins tensors along a new axis.
class Stacker {
 public:
  // `axis` is the new one's place in the result.
  Stacker(Graph& graph, int64_t axis);

  // At least one. Fails unless they agree in type and shape.
  Tensor stack(Executor& executor, const std::vector<Tensor>& tensors) const;
  // Moves the first axis to its place.
  Tensor place(Executor& executor, const Tensor& stacked) const;

 private:
  std::shared_ptr<const Function> move_;  // null if the axis is the first
};

}  // namespace omnifer::ops

// What the host calls of control flow, sequences and recurrent layers share.
#include "ops/run_time.h"

namespace omnifer::ops {

Values steering_call(Graph& graph, const char* reason, const Values& inputs, int result_count, HostCall::Body body) {
  return host_call(graph, reason, inputs, std::vector<Type>(result_count), std::move(body), false);
}

std::shared_ptr<const Function> tensor_function(Graph& graph, int argument_count,
                                                std::function<Value(const Values&)> formula) {
  const auto body = [formula = std::move(formula)](Graph& inner, const Values& arguments) {
    inner.outputs = {whole(formula(arguments))};
  };
  return make_closure(graph, argument_count, {}, body).function;
}

const Tensor& tensor_in(const Datum& datum, const char* what) {
  if (!datum.is_tensor()) fail(Code::kInvalidArgument, what, " must be a tensor, not ", datum);
  return datum.tensor;
}

int64_t read_integer(Executor& executor, const Datum& datum, const char* what) {
  const Tensor& tensor = tensor_in(datum, what);
  if (tensor.count() != 1 || !(is_integer(tensor.dtype) || tensor.dtype == DType::kBool)) {
    fail(Code::kInvalidArgument, what, " must be one integer or bool, not ", tensor);
  }
  return tensor.place == kHost ? tensor.int_at(0) : executor.to_host(tensor).int_at(0);
}

Tensor row_of(const Tensor& tensor, int64_t index) {
  return tensor.view({tensor.shape.begin() + 1, tensor.shape.end()}, {tensor.strides.begin() + 1, tensor.strides.end()},
                     index * tensor.strides[0]);
}

Stacker::Stacker(Graph& graph, int64_t axis) {
  if (axis != 0) move_ = tensor_function(graph, 1, [axis](const Values& x) { return move_axis(x[0], 0, axis); });
}

Tensor Stacker::stack(Executor& executor, const std::vector<Tensor>& tensors) const {
  if (tensors[0].rank() >= kMaxRank) fail(Code::kUnsupported, "a tensor may have at most ", kMaxRank, " axes");
  return place(executor, executor.stack(tensors));
}

Tensor Stacker::place(Executor& executor, const Tensor& stacked) const {
  return move_ ? executor.call(*move_, {stacked})[0].tensor : stacked;
}

}  // namespace omnifer::ops

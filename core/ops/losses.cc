// The classification losses.
#include "ops/arguments.h"
#include "ops/arrays.h"
#include "ops/normalization.h"
#include "ops/registry.h"

namespace omnifer::ops {
namespace {

// `scores` is [batch, classes, ...], and holds logarithms of probabilities.
Value negative_log_likelihood(Op& op, const Value& scores) {
  Graph& graph = op.graph();
  const Shape shape = Shape{scores.dim(0)} + sub_shape(scores.shape, 2, scores.rank());
  const Value labels = cast(expect_shape(integer_input(op, 1), shape, "the labels"), DType::kInt64);
  const Value ignored = op.has("ignore_index") ? equal(labels, size_scalar(graph, op.get_int("ignore_index")))
                                               : full(graph, DType::kBool, shape, 0);
  const Value classes = where(ignored, 0, labels);
  Value weights = full(graph, scores.dtype(), shape, 1);
  if (op.has_input(2)) weights = widen(take(expect_shape(op.input(2), {scores.dim(1)}, "the weights"), 0, classes));
  Value loss = where(ignored, 0, -squeeze(take_along(scores, 1, unsqueeze(classes, 1)), 1) * weights);
  const auto total = [](const Value& x) { return reduce(Reduction::kSum, x, axes_between(0, x.rank()), false); };
  const std::string_view reduction = get_choice(op, "reduction", {"mean", "sum", "none"});
  if (reduction != "none") loss = total(loss);
  if (reduction == "mean") loss = loss / total(where(ignored, 0, weights));
  return cast(loss, op.input(0).dtype());
}

Value scores_input(Op& op) { return widen(expect_least_rank(float_input(op, 0), 2, "the scores")); }

Values softmax_cross_entropy(Op& op) {
  const Value scores = log_softmax(scores_input(op), 1);
  return {negative_log_likelihood(op, scores), cast(scores, op.input(0).dtype())};
}

}  // namespace

Table loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss", [](Op& op) { return negative_log_likelihood(op, scores_input(op)); }},
      {"SoftmaxCrossEntropyLoss", softmax_cross_entropy},
  };
}

}  // namespace omnifer::ops

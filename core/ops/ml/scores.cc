// What the predictors of ai.onnx.ml share.
#include "ops/ml/scores.h"

#include <numbers>

#include "ops/arguments.h"
#include "ops/text/vocabulary.h"

namespace omnifer::ops {
namespace {

Tensor labels_of(const Op& op) {
  return get_list(op, {"classlabels_strings", "classlabels_int64s", "classlabels_ints"});
}

// By Winitzki's approximation of the inverse error function, as ONNX's reference implementation has it.
Value probit(const Value& p) {
  constexpr double kA = 0.147;
  const Value x = cast(p, DType::kFloat64) * 2 - 1;  // terms cancel near a half
  const Value logarithm = log((1 - x) * (1 + x));
  const Value v = logarithm * 0.5 + 2 / (std::numbers::pi * kA);
  const Value size = sqrt(maximum(sqrt(v * v - logarithm / kA) - v, 0)) * std::numbers::sqrt2;
  return cast(where(less(x, 0), -size, size), p.dtype());
}

}  // namespace

Value feature_rows(Op& op) {
  const Value x = number_input(op, 0);
  return x.rank() == 1 ? unsqueeze(x, 0) : expect_rank(x, 2, "the input");
}

Value float_list(Op& op, const char* name) { return cast(op.graph().constant(get_list(op, {name})), DType::kFloat32); }

Transform post_transform(const Op& op) {
  const std::string_view name =
      get_choice(op, "post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
  if (name.starts_with("SOFTMAX")) return name == "SOFTMAX" ? Transform::kSoftmax : Transform::kSoftmaxZero;
  return name == "NONE" ? Transform::kNone : name == "LOGISTIC" ? Transform::kLogistic : Transform::kProbit;
}

Value transformed(const Value& scores, Transform transform) {
  switch (transform) {
    case Transform::kSoftmax: return softmax(scores, -1);
    case Transform::kLogistic: return sigmoid(scores);
    case Transform::kProbit: return probit(scores);
    case Transform::kSoftmaxZero: {
      const Value zero = less(abs(scores), 1e-7);
      return where(zero, 0, softmax(where(zero, -kInfinity, scores), -1));
    }
    default: return scores;
  }
}

Value both_classes(const Value& margin) { return concat({-margin, margin}, 1); }

Value labels_at(Op& op, const Value& places) { return take(op.graph().constant(labels_of(op)), 0, places); }

int64_t label_count(const Op& op) { return labels_of(op).count(); }

Values classified(Op& op, const Value& scores) {
  if (scores.dim(1) != label_count(op))
    invalid("there are ", label_count(op), " labels for ", scores.dim(1), " classes");
  return {labels_at(op, reduce(Reduction::kArgMax, scores, {1}, false)),
          cast(transformed(scores, post_transform(op)), DType::kFloat32)};
}

}  // namespace omnifer::ops

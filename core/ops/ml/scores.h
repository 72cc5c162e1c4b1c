// What the predictors of ai.onnx.ml share: reading features, and turning scores into their outputs.
#pragma once

#include "ops/op.h"

namespace omnifer::ops {

// Input 0 as [rows, features]. A vector is one row.
Value feature_rows(Op& op);
// A list of floats as a constant vector.
Value float_list(Op& op, const char* name);

// Numbered as TreeEnsemble's attribute is.
enum class Transform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };
Transform post_transform(const Op& op);  // from the attribute, as a string
Value transformed(const Value& scores, Transform transform);

// A column of margins as the scores of two classes.
Value both_classes(const Value& margin);
// The classifier's labels at these int64 places, which are [rows].
Value labels_at(Op& op, const Value& places);
int64_t label_count(const Op& op);
// A classifier's two outputs from its scores before the transform, [rows, classes].
Values classified(Op& op, const Value& scores);

}  // namespace omnifer::ops

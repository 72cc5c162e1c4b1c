// Constant folding, which happens as nodes are added. Large results are computed only when they are loaded.
#pragma once

#include "graph/graph.h"

namespace omnifer {

// The output of a kernel with one output, if it follows from constants alone and is within the limits on folding. The
// result has a `source_count` if it is larger than what it is made from, and so had better be computed in each run.
std::shared_ptr<const Constant> fold(const Node& node);

// Whether the view's sizes, strides and offset are all numbers.
bool is_fixed(const Value& view);

// A fixed view of `buffer`.
Tensor view_of(const Tensor& buffer, const Value& view);

}  // namespace omnifer

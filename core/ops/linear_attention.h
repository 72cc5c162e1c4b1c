// Linear attention, as the standard and the contrib operators share it.
#pragma once

#include "graph/recurrence.h"
#include "ops/op.h"

namespace omnifer::ops {

// That of the attribute `update_rule`, which must agree with the node's inputs 4 (the decay) and 5 (beta).
LinearRecurrence update_rule(const Op& op);
// The attribute `scale`, where 0 asks for the usual one for keys of that size.
double linear_scale(Op& op, const Dim& key_size);
// x is [batch, time, count, size]. Each of its heads serves equally many of `heads` that follow each other.
Value repeat_heads(const Value& x, const Dim& heads, const char* what);

// With `shares_heads`, queries and keys may have fewer heads than the values.
Values linear_attention(Op& op, bool shares_heads);

}  // namespace omnifer::ops

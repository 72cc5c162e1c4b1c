// Attention and rotary embeddings, as the standard and the contrib operators share them.
#pragma once

#include "ops/op.h"

namespace omnifer::ops {

// [batch, heads, length, size], from that or from [batch, length, heads * size]. `heads` names an attribute.
Value with_heads(const Op& op, const Value& x, const char* heads, const char* what);
Value without_heads(const Value& x);

// The result, and the scores at each stage: [batch, heads, queries, keys].
struct Attended {
  Value y;
  Value scaled;
  Value capped;
  Value masked;
  Value weights;
};

// Of operands with heads, where k and v may have fewer than q. It reads the attribute `softcap`. The bias has q's
// compute type and broadcasts to the scores. A head's sink is one more score in each row, which takes weight and has no
// value. Both may be null. A row that the bias hides wholly is NaN, or else zeros.
Attended attend(const Op& op, const Value& q, const Value& k, const Value& v, std::optional<double> scale,
                const Value& bias, const Value& sinks = {}, bool zero_masked_rows = false);

// Turns the first 2 * pairs elements of each head of x, which is [batch, length, heads, size]. The cosines and sines
// broadcast to [batch, length, pairs].
Value rotate(const Value& x, const Value& cosines, const Value& sines, const Dim& pairs, bool interleaved);

}  // namespace omnifer::ops

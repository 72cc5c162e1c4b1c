// What the contrib operators with a key-value cache share.
#pragma once

#include "ops/attention.h"

namespace omnifer::ops {

// The attribute `scale`, where 0 asks for the default.
double scale_of(const Op& op, const Value& q);
// x has heads. `places` broadcasts to [batch, length], and picks rows of the inputs `tables` and `tables + 1`.
Value rotate_at(Op& op, const Value& x, const Value& places, int tables, bool interleaved, int64_t turned = 0);
// Q and the new K and V, which may lie side by side in the first input.
AttentionInputs grouped_heads(Op& op);

struct UpdatedCache {
  Value whole;
  Value filled;  // its first `total` rows
};
// Input number `index`, made at least `total` long, with the new rows at their places, [batch, length]. With a table it
// is a pool of pages, as in graph/pages.h.
UpdatedCache updated_cache(Op& op, int index, const Value& table, const Value& rows, const Value& places,
                           const Dim& total);

// For a past in the pages that the table lists, if there is one.
Values group_query_attention(Op& op, const Value& table);

}  // namespace omnifer::ops

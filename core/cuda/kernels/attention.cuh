// What both attention kernels know of graph/attention.h. Included after the generated text, which has a view and a flag
// for each optional input.
#pragma once
#include "fold.cuh"

using Element = decltype(queries(*static_cast<Params*>(nullptr)))::Type;
using Real = Either<kSame<Element, double>, double, float>;
constexpr bool kWindowed = kLimitsBehind || kLimitsAhead;
// Queries and keys number fewer than this, so a place plus a query fits an int.
constexpr int kFarthest = 1 << 30;

DEVICE i64 within(i64 number, i64 low, i64 high) { return min(max(number, low), high); }

DEVICE int key_count(P p) { return kPaged ? paged_keys(p) : keys(p).size[2]; }

// The last axis of a view, at one position of the three before it.
template <class V>
DEVICE auto* line(const V& view, i64 sequence, u32 head, i64 position) {
  return view.data + sequence * view.stride[0] + head * view.stride[1] + position * view.stride[2];
}

DEVICE u32 page_size(P p) { return max(int(keys(p).size[2]), 1); }
DEVICE int row_in_page(P p, int key) { return kPaged ? key % page_size(p) : key; }
// The table's entry for the key, or else its last.
DEVICE const i64* page_entry(P p, u32 sequence, int key) {
  const auto table = pages(p);
  return table.data + sequence * table.stride[0] + min(key / page_size(p), u32(table.size[1]) - 1) * table.stride[1];
}

// Of the keys or of the values.
template <class V>
DEVICE auto* key_line(P p, const V& view, u32 sequence, u32 group, int key) {
  return line(view, kPaged ? *page_entry(p, sequence, key) : sequence, group, row_in_page(p, key));
}

DEVICE Real outer_bias_at(P p, u32 sequence, u32 head, int key) {
  return widen(*line(outer_bias(p), sequence, head, key));
}

DEVICE Real sink_of(P p, u32 head) { return widen(sinks(p).data[head * sinks(p).stride[0]]); }

// The score, from a product that is scaled and capped.
DEVICE Real biased(Real product, Real bias) { return kFilled && bias == -infinity() ? fill() : product + bias; }

// Which keys the queries of one sequence see.
struct Sight {
  int length;
  int low;  // the window of query 0, not yet cut to the length
  int high;

  DEVICE Sight(P p, u32 sequence) {
    constexpr i64 kUnbounded = 1ll << 60;
    length = key_count(p);
    if (kHasLengths) length = within(lengths(p).data[sequence * lengths(p).stride[0]], 0, length);
    i64 place = within(first_place(p), -kUnbounded, kUnbounded);
    if (kHasPlaces) place += within(places(p).data[sequence * places(p).stride[0]], -kUnbounded, kUnbounded);
    low = within(place - kBehind, -kFarthest, kFarthest);
    high = within(place + kAhead + 1, -kFarthest, kFarthest);
  }

  DEVICE int first(int query) const { return kLimitsBehind ? min(max(low + query, 0), length) : 0; }
  DEVICE int end(int query) const { return kLimitsAhead ? min(max(high + query, 0), length) : length; }
};

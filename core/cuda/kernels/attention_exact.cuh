// Attention's scores without tensor cores. The generated text gives QueryRun and KeyRun, of kDepthWidth elements.
#pragma once
#include "attention.cuh"

DEVICE Real product_with(P p, const Element* query, const Element* key) {
  const auto q = queries(p);
  const auto k = keys(p);
  Real dot = 0;
#pragma unroll 8
  for (i64 d = 0; d < q.size[3]; d += kDepthWidth) {
    const auto a = QueryRun::load(query + d * q.stride[3], q.stride[3]);
    const auto b = KeyRun::load(key + d * k.stride[3], k.stride[3]);
    UNROLL for (int i = 0; i < kDepthWidth; ++i) dot += widen(a[i]) * widen(b[i]);
  }
  return kCapped ? soft_cap() * tanh(dot * scale() / soft_cap()) : dot * scale();
}

// Of a key that is not hidden from the query.
DEVICE Real exact_score(P p, const Sight& sight, u32 sequence, u32 head, u32 group, int query, int key) {
  const bool outside = key < sight.first(query) || key >= sight.end(query);
  const Real added = kOuterBiased && outside ? outer_bias_at(p, sequence, head, key)
                     : kBiased               ? widen(line(bias(p), sequence, head, query)[key * bias(p).stride[3]])
                                             : 0;
  return biased(product_with(p, line(queries(p), sequence, head, query), key_line(p, keys(p), sequence, group, key)),
                added);
}

// A warp computes and stores the result of one query, in up to kCount columns from `first_column` on.
template <int kCount>
DEVICE void attend_by_warp(P p, const Sight& sight, u32 sequence, u32 head, u32 group, int query, int first_column) {
  constexpr int kOwn = (kCount + 31) / 32;
  const auto v = values(p);
  const int lane = threadIdx.x % 32;
  const int end_column = min(first_column + kCount, int(v.size[3]));
  Real sums[kOwn] = {};
  Real largest = kHasSinks ? sink_of(p, head) : -infinity();
  Real total = lane == 0 && largest != -infinity() ? exp(largest - largest) : 0;
  const int end = kOuterBiased ? sight.length : sight.end(query);
  for (int first = kOuterBiased ? 0 : sight.first(query); first < end; first += 32) {
    const int key = first + lane;
    const Real score = key < end ? exact_score(p, sight, sequence, head, group, query, key) : -infinity();
    const Real top = fmax(largest, fold_lanes<Most>(score, 32));
    const Real shift = top == -infinity() ? 0 : top;
    const Real decay = exp(largest - shift);
    const Real weight = exp(score - shift);
    largest = top;
    total = total * decay + weight;
    UNROLL for (int i = 0; i < kOwn; ++i) sums[i] *= decay;
#pragma unroll 4
    for (int j = 0; j < min(32, end - first); ++j) {
      const Real share = __shfl_sync(~0u, weight, j);
      const Element* row = key_line(p, v, sequence, group, first + j);
      UNROLL for (int i = 0; i < kOwn; ++i) {
        sums[i] += share * widen(row[min(first_column + lane + 32 * i, end_column - 1) * v.stride[3]]);
      }
    }
  }
  total = fold_lanes<Add>(total, 32);
  UNROLL for (int i = 0; i < kOwn; ++i) {
    const int column = first_column + lane + 32 * i;
    const Real result = total == 0 && kZeroMaskedRows ? 0 : sums[i] / total;
    if (column < end_column) line(out(p), sequence, head, query)[column] = narrow<Out>(result);
  }
}

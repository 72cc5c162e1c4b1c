// A map and the scatters after it in one launch, as where a layer turns its keys and writes its cache. The grid's y is
// the part, and a thread takes 16 bytes. A scatter of the map's result computes that again, so none waits for another.
//
// The generated text has the map in the namespace `map`, and `with_scatter`, which hands a part's views to a Scatter.

using Run = Pack<Element, kWidth>;

#if HAS_MAP
// Of the map's elements in row-major order.
DEVICE Run mapped(P p, u64 at) {
  const auto to = map::out(p);
  const u32 columns = to.size[decltype(to)::kRank - 1];
  const map::Inputs inputs = map::fetch(p, u32(at) / columns, u32(at) % columns);
  map::Result values[kWidth];
  UNROLL for (int i = 0; i < kWidth; ++i) values[i] = map::result(inputs, i, 0);
  return narrowed<Element>(values);
}
#endif

struct Scatter {
  P p;
  u32 at;

  template <class Updates, class Target, class Locate>
  DEVICE void operator()(const Updates& updates, const Target& target, Locate locate, bool is_mapped) const {
    const u32 columns = updates.size[Updates::kRank - 1];
    const Element* from = element(updates, at / columns, at % columns);
#if HAS_MAP
    const Run run = is_mapped ? mapped(p, from - map::out(p).data) : Run::load(from);
#else
    const Run run = Run::load(from);
#endif
    i64 offset = 0;
    if (locate(at / columns, at % columns, offset)) run.save(element(target, at / columns, at % columns) + offset);
  }
};

KERNEL(128) omnifer_scatters(PARAMS) {
  begin();
  const u32 at = global_thread() * kWidth;
  if (at >= p.counts[blockIdx.y]) return;
#if HAS_MAP
  if (blockIdx.y == 0) return mapped(p, at).save(map::out(p).data + at);
#endif
  with_scatter(p, blockIdx.y, Scatter{p, at});
}

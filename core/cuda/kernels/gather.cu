// A thread moves a run of kWidth elements that share their indices. A bad index gives zeros.

KERNEL(256) omnifer_gather(PARAMS) {
  begin();
  const auto from = data(p);
  const u64 at = global_thread() * kWidth;
  if (at >= p.count) return;
  const u64 columns = from.size[decltype(from)::kRank - 1];
  Out values[kWidth] = {};
  i64 offset = 0;
  if (locate(p, at / columns, at % columns, offset)) {
    const Run run =
        Run::load(element(from, at / columns, at % columns) + offset, from.stride[decltype(from)::kRank - 1]);
    UNROLL for (int i = 0; i < kWidth; ++i) values[i] = run[i];
  }
  store(element(out(p), at / columns, at % columns), values);
}

// Weighted taps at computed places. A thread takes a run of kWidth elements that share their taps, along the output's
// last axis. The generated `find_taps` gives it those of each of the kAxes sampled axes.

struct Terms {
  Number values[kWidth];
  bool any = false;
  i64 step;  // between the run's elements

  DEVICE explicit Terms(i64 element_step) : step(element_step) {
    UNROLL for (int i = 0; i < kWidth; ++i) values[i] = kLargest ? lowest<Number>() : Number(0);
  }

  // Goes through the taps of the axes from kAxis on. `is_zero` says that an earlier axis had a weight of zero.
  template <int kAxis, class Element>
  DEVICE void add(const Taps (&axes)[kAxes], const Element* from, Number weight, bool is_zero) {
    if constexpr (kAxis == kAxes) {
      Run run = {};
      if (!is_zero) run = Run::load(from, step);
      UNROLL for (int i = 0; i < kWidth; ++i) {
        const Number term = is_zero ? Number(0) : widen(run[i]) * weight;
        values[i] = kLargest ? fn::most(values[i], term) : values[i] + term;
      }
      any = true;
    } else {
      const Taps& taps = axes[kAxis];
      constexpr int kUnrolled = kHeld || kAxis + 2 >= kAxes ? 4 : 1;
#pragma unroll kUnrolled
      for (i64 tap = 0; tap < (kHeld ? 4 : taps.count); ++tap) {
        if (kHeld && tap >= taps.count) continue;
        const i32 index = taps.index<kHeld>(tap);
        const Number factor = taps.weight<kHeld>(tap);
        if (u32(index) >= u32(taps.size)) continue;
        add<kAxis + 1>(axes, from + index * taps.stride, weight * factor, is_zero | (factor == 0));
      }
    }
  }
};

template <int kCount>
DEVICE void store_run(Out* to, const Number (&values)[kCount]) {
  if constexpr (kCount == 3) {
    UNROLL for (int i = 0; i < kCount; ++i) to[i] = narrow<Out>(values[i]);
  } else {
    store(to, values);
  }
}

KERNEL(256) omnifer_resample(PARAMS) {
  begin();
  const auto from = data(p);
  constexpr int kLast = decltype(from)::kRank - 1;
  const u64 at = global_thread() * kWidth;
  if (at >= p.count) return;
  const u64 row = at / u64(from.size[kLast]);
  const i64 column = at % u64(from.size[kLast]);
  Taps axes[kAxes];
  find_taps(p, row, column, axes);
  Terms terms(from.stride[kLast]);
  terms.add<0>(axes, element(from, row, column), Number(1), false);
  UNROLL for (int i = 0; i < kWidth; ++i) terms.values[i] = kLargest && !terms.any ? Number(0) : terms.values[i];
  store_run(out(p).data + at, terms.values);
}

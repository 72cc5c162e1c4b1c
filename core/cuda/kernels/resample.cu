// Weighted taps at computed places. A thread takes a run of kWidth elements that share their taps, along the output's
// last axis. The generated `find_taps` gives it those of each of the kAxes sampled axes. If they make only a few terms,
// kFewTerms is their number, and all are loaded at once; otherwise it is zero.

// One tap on each of the axes so far.
struct Term {
  const decltype(data(*static_cast<Params*>(nullptr)))::Type* from;
  Number weight = 1;
  bool is_inside = true;
  bool is_zero = false;  // one of its weights is, so that an infinity there does no harm
};

template <int kAxis, class Visit>
DEVICE void each_term(const Taps (&axes)[kAxes], const Term& term, Visit visit) {
  if constexpr (kAxis == kAxes) {
    visit(term);
  } else {
    const Taps& taps = axes[kAxis];
    constexpr int kUnrolled = kFewTerms > 4 ? kFewTerms : kFewTerms > 0 || kHeld || kAxis + 2 >= kAxes ? 4 : 1;
#pragma unroll kUnrolled
    for (i64 tap = 0; tap < (kHeld ? 4 : taps.count); ++tap) {
      if (kHeld && tap >= taps.count) continue;
      const i32 index = taps.index<kHeld>(tap);
      const Number factor = taps.weight<kHeld>(tap);
      const bool is_inside = term.is_inside & (u32(index) < u32(taps.size));
      if (kFewTerms == 0 && !is_inside) continue;
      each_term<kAxis + 1>(
          axes, {term.from + index * taps.stride, term.weight * factor, is_inside, bool(term.is_zero | (factor == 0))},
          visit);
    }
  }
}

DEVICE Run load_term(const Term& term, i64 stride) {
  Run run = {};
  if (term.is_inside && !term.is_zero) run = Run::load(term.from, stride);
  return run;
}

// A colour's channels may be planes. They go one by one, so that a term finds the line that its neighbour has fetched.
template <class Runs, int kCount>
DEVICE void load_all(const Term (&terms)[kCount], i64 stride, Runs (&runs)[kCount]) {
  if constexpr (kWidth == 3) {
    UNROLL for (int channel = 0; channel < 3; ++channel) {
      UNROLL for (int i = 0; i < kCount; ++i) {
        runs[i].at[channel] = read_if(terms[i].is_inside && !terms[i].is_zero, terms[i].from + channel * stride);
      }
      keep_order();
    }
  } else {
    UNROLL for (int i = 0; i < kCount; ++i) runs[i] = load_term(terms[i], stride);
    keep_order();
  }
}

struct Blend {
  Number values[kWidth];
  bool any = false;

  DEVICE Blend() { UNROLL for (int i = 0; i < kWidth; ++i) values[i] = kLargest ? lowest<Number>() : Number(0); }

  DEVICE void add(const Term& term, const Run& run) {
    if (!term.is_inside) return;
    UNROLL for (int i = 0; i < kWidth; ++i) {
      const Number x = term.is_zero ? Number(0) : widen(run[i]) * term.weight;
      values[i] = kLargest ? fn::most(values[i], x) : values[i] + x;
    }
    any = true;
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
  const Term origin = {element(from, row, column)};
  Blend blend;
  if constexpr (kFewTerms > 0) {
    Term terms[kFewTerms > 0 ? kFewTerms : 1];
    Run runs[kFewTerms > 0 ? kFewTerms : 1];
    int count = 0;
    each_term<0>(axes, origin, [&](const Term& term) { terms[count++] = term; });
    load_all(terms, from.stride[kLast], runs);
    UNROLL for (int i = 0; i < kFewTerms; ++i) blend.add(terms[i], runs[i]);
  } else {
    each_term<0>(axes, origin, [&](const Term& term) { blend.add(term, load_term(term, from.stride[kLast])); });
  }
  UNROLL for (int i = 0; i < kWidth; ++i) blend.values[i] = kLargest && !blend.any ? Number(0) : blend.values[i];
  store_run(out(p).data + at, blend.values);
}

// An elementwise expression. A thread takes kRepeats runs of kWidth neighbours, a block apart, and loads all of them
// before it computes.

KERNEL(256) omnifer_map(PARAMS) {
  begin();
  const auto to = out(p);
  const u64 runs_in_row = to.size[decltype(to)::kRank - 1] / kWidth;
  const u64 first = u64(blockIdx.x) * blockDim.x * kRepeats + threadIdx.x;
  Inputs inputs[kRepeats];
  UNROLL for (int r = 0; r < kRepeats; ++r) {
    const u64 run = min(first + r * blockDim.x, u64(p.runs - 1));
    inputs[r] = kOneRow ? fetch(p, 0u, run * kWidth) : fetch(p, run / runs_in_row, run % runs_in_row * kWidth);
  }
  UNROLL for (int r = 0; r < kRepeats; ++r) {
    const u64 run = first + r * blockDim.x;
    Result values[kWidth];
    UNROLL for (int i = 0; i < kWidth; ++i) values[i] = result(inputs[r], i, 0);
    if (run < p.runs) store(to.data + run * kWidth, values);
  }
}

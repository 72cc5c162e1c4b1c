// The running sum or product along the last axis. A block takes a row, a block's width at a time, with a carry.

KERNEL(1024) omnifer_scan(PARAMS) {
  begin();
  const auto from = in(p);
  using Number = Total<Wide<decltype(from)::Type>>;
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  __shared__ Number of_warp[32];
  Number carry = Op::none<Number>();
  for (i64 first = 0; first < p.length; first += blockDim.x) {
    const i64 column = first + threadIdx.x;
    Number value = column < p.length ? Number(widen(*element(from, blockIdx.x, column))) : Op::none<Number>();
    UNROLL for (int step = 1; step < 32; step *= 2) {
      const Number before = __shfl_up_sync(~0u, value, step);
      if (lane >= step) value = Op::join(before, value);
    }
    if (lane == 31) of_warp[warp] = value;
    __syncthreads();
    for (int other = 0; other < blockDim.x / 32; ++other) {
      if (other == warp) value = Op::join(carry, value);
      carry = Op::join(carry, of_warp[other]);
    }
    if (column < p.length) out(p).data[blockIdx.x * p.length + column] = narrow<Out>(value);
    __syncthreads();
  }
}

// The instructions of sm_90a: transaction barriers, the tensor memory accelerator, warpgroup products and clusters.
#pragma once
#include "hopper_arguments.cuh"
#include "tensor_cores.cuh"

// ---- Barriers in shared memory, named by their addresses.

DEVICE void barrier_init(u32 barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}
// What was written to shared memory in the ordinary way, for them and for the tensor memory accelerator.
DEVICE void show_to_tensor_cores() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
DEVICE void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  show_to_tensor_cores();
}
// Has the phase wait for this thread's `copy_async`s too.
DEVICE void barrier_await_copies(u32 barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}
DEVICE void barrier_arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}
// Arrives, and has the phase wait for that many bytes too.
DEVICE void barrier_expect(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}
// Waits until the phase of that parity is over. On a new barrier, parity 1 passes.
DEVICE void barrier_wait(u32 barrier, u32 parity) {
  asm volatile(
      "{ .reg .pred over;\n"
      "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
      "@!over bra AGAIN; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

// Counts round the stages of a ring of buffers.
struct Ring {
  u32 stages;
  u32 stage = 0;
  u32 parity = 0;

  DEVICE void advance() {
    if (++stage < stages) return;
    stage = 0;
    parity ^= 1;
  }
  DEVICE void skip(u32 count) {
    parity ^= (stage + count) / stages & 1;
    stage = (stage + count) % stages;
  }
};

// The barriers of a ring's stages: pairs at the start of shared memory, from number `first` on.
struct Supply {
  u32 first;

  DEVICE u32 full(u32 stage) const { return shared_address(shared_memory) + 16 * (first + stage); }
  DEVICE u32 empty(u32 stage) const { return full(stage) + 8; }
  DEVICE void init(u32 stage, int readers) const {
    barrier_init(full(stage), 1);
    barrier_init(empty(stage), readers);
    publish_barriers();
  }
  // Waits until the stage is free, and gives the barrier on which copies are to count that many bytes.
  DEVICE u32 claim(const Ring& ring, u32 bytes) const {
    barrier_wait(empty(ring.stage), ring.parity ^ 1);
    barrier_expect(full(ring.stage), bytes);
    return full(ring.stage);
  }
  DEVICE void await(const Ring& ring) const { barrier_wait(full(ring.stage), ring.parity); }
  // A reader is a warp.
  DEVICE void give_back(u32 stage) const {
    if (threadIdx.x % 32 == 0) barrier_arrive(empty(stage));
  }
};

// The block's numbered barriers, for some of its threads. Number 0 is that of __syncthreads.
DEVICE void named_sync(u32 number, u32 threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}
DEVICE void named_arrive(u32 number, u32 threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// True in one lane of a whole warp. The assembler knows that, and otherwise puts a loop over the lanes round each copy.
DEVICE bool is_elected() {
  u32 elected;
  asm volatile("{ .reg .pred is; elect.sync _|is, 0xFFFFFFFF; selp.b32 %0, 1, 0, is; }" : "=r"(elected));
  return elected != 0;
}

// ---- Tensor copies, which count their bytes on `barrier`.

DEVICE void prefetch_map(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory"); }

DEVICE void copy_bytes(u32 to, const void* from, u32 barrier, u32 bytes) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %3, [%2];"
               :
               : "r"(to), "l"(from), "r"(barrier), "r"(bytes)
               : "memory");
}
// A policy for the L2 cache, for what is read only once.
DEVICE u64 evicting_first() {
  u64 policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  return policy;
}
DEVICE void copy_bytes(u32 to, const void* from, u32 barrier, u32 bytes, u64 policy) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], [%1], %3, [%2], %4;"
      :
      : "r"(to), "l"(from), "r"(barrier), "r"(bytes), "l"(policy)
      : "memory");
}
DEVICE void copy_box(u32 to, const TensorMap& map, u32 barrier, const int (&at)[3], u64 policy) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%3, %4, %5}], [%2], %6;"
      :
      : "r"(to), "l"(&map), "r"(barrier), "r"(at[0]), "r"(at[1]), "r"(at[2]), "l"(policy)
      : "memory");
}
DEVICE void copy_box(u32 to, const TensorMap& map, u32 barrier, int a, int b) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4}], [%2];"
               :
               : "r"(to), "l"(&map), "r"(barrier), "r"(a), "r"(b)
               : "memory");
}
// To both blocks of a cluster of two.
DEVICE void copy_box_to_pair(u32 to, const TensorMap& map, u32 barrier, int a, int b) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%3, %4}], [%2], %5;"
      :
      : "r"(to), "l"(&map), "r"(barrier), "r"(a), "r"(b), "h"(u16(3))
      : "memory");
}
DEVICE void copy_box(u32 to, const TensorMap& map, u32 barrier, int a, int b, int c, int d) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6}], [%2];"
      :
      : "r"(to), "l"(&map), "r"(barrier), "r"(a), "r"(b), "r"(c), "r"(d)
      : "memory");
}
DEVICE void copy_box(u32 to, const TensorMap& map, u32 barrier, int a, int b, int c, int d, int e) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5, %6, %7}], [%2];"
      :
      : "r"(to), "l"(&map), "r"(barrier), "r"(a), "r"(b), "r"(c), "r"(d), "r"(e)
      : "memory");
}
// One tap of the windows from the one that starts at `at` in `item` on.
DEVICE void copy_windows(u32 to, const TensorMap& map, u32 barrier, int channel, const int (&at)[2], int item,
                         const u16 (&shift)[2]) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};"
      :
      : "r"(to), "l"(&map), "r"(barrier), "r"(channel), "r"(at[0]), "r"(at[1]), "r"(item), "h"(shift[0]), "h"(shift[1])
      : "memory");
}
DEVICE void copy_windows(u32 to, const TensorMap& map, u32 barrier, int channel, const int (&at)[3], int item,
                         const u16 (&shift)[3]) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10};"
      :
      : "r"(to), "l"(&map), "r"(barrier), "r"(channel), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(item), "h"(shift[0]),
        "h"(shift[1]), "h"(shift[2])
      : "memory");
}
// The map's three middle axes put each 32 lines of the weights in `shuffled` order.
DEVICE void copy_weights(u32 to, const TensorMap& map, u32 barrier, int k, int column) {
  copy_box(to, map, barrier, k, 0, 0, 0, column / 32);
}
// The same, to both blocks of a cluster of two.
DEVICE void copy_weights_to_pair(u32 to, const TensorMap& map, u32 barrier, int k, int column) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%3, %5, %5, %5, %4}], [%2], %6;"
      :
      : "r"(to), "l"(&map), "r"(barrier), "r"(k), "r"(column / 32), "r"(0), "h"(u16(3))
      : "memory");
}
DEVICE void prefetch_weight_tile(const TensorMap& map, int k, int column) {
  asm volatile("cp.async.bulk.prefetch.tensor.5d.L2.global [%0, {%1, %3, %3, %3, %2}];"
               :
               : "l"(&map), "r"(k), "r"(column / 32), "r"(0)
               : "memory");
}

// ---- Warpgroup products.

// Describes lines of kBytes in shared memory, swizzled as the tensor memory accelerator leaves them. Each eight follow
// one another, and start `apart` lines after the eight before. The swizzle goes by address, so any line can be the
// first.
template <int kBytes = 128>
DEVICE u64 matrix_descriptor(u32 address, u32 apart = 8) {
  constexpr u64 kSwizzle = kBytes == 128 ? 1 : kBytes == 64 ? 2 : 3;
  return (address & 0x3FFFF) >> 4 | 1ull << 16 | u64(apart * kBytes / 16) << 32 | kSwizzle << 62;
}
// For a right factor whose lines of 128 bytes hold 64 columns. The next 64 lie `panel_bytes` further on.
DEVICE u64 transposed_descriptor(u32 address, u32 panel_bytes) {
  return (address & 0x3FFFF) >> 4 | u64(panel_bytes / 16) << 16 | 64ull << 32 | 1ull << 62;
}
// For one that is not swizzled, and lies as [blocks of 8 columns, 2, 8 columns, 16 bytes].
DEVICE u64 packed_descriptor(u32 address) { return (address & 0x3FFFF) >> 4 | 8ull << 16 | 16ull << 32; }

// A warpgroup's threads go down or up to that many registers each.
template <int kCount>
DEVICE void release_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}
template <int kCount>
DEVICE void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int kPending>
DEVICE void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}
// Keeps the compiler from moving a use of the sums across this point.
template <int kCount>
DEVICE void pin(float (&sums)[kCount]) {
  UNROLL for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}
template <int kCount>
DEVICE void pin(i32 (&sums)[kCount]) {
  UNROLL for (int i = 0; i < kCount; ++i) asm volatile("" : "+r"(sums[i])::"memory");
}

// ---- Clusters.

DEVICE void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
// Arrives once the other blocks can see what this thread has written. A block's own barrier does not ensure that.
DEVICE void cluster_publish() { asm volatile("barrier.cluster.arrive.release;" ::: "memory"); }
DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// The same address in the shared memory of another block of the cluster.
DEVICE u32 in_block(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}
// Adds four floats of any block's shared memory.
DEVICE void add_four(float* sums, u32 from) {
  float four[4];
  asm volatile("ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(four[0]), "=f"(four[1]), "=f"(four[2]), "=f"(four[3])
               : "r"(from)
               : "memory");
  UNROLL for (int i = 0; i < 4; ++i) sums[i] += four[i];
}
DEVICE void barrier_arrive_in(u32 barrier, u32 rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(barrier, rank)) : "memory");
}
DEVICE void send(u32 to, u32 barrier, float number) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %2, [%1];"
               :
               : "r"(to), "r"(barrier), "r"(bit_cast<u32>(number))
               : "memory");
}
template <class Sum>
DEVICE void send(u32 to, u32 barrier, Sum a, Sum b, Sum c, Sum d) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, %3, %4, %5}, [%1];"
               :
               : "r"(to), "r"(barrier), "r"(bit_cast<u32>(a)), "r"(bit_cast<u32>(b)), "r"(bit_cast<u32>(c)),
                 "r"(bit_cast<u32>(d))
               : "memory");
}

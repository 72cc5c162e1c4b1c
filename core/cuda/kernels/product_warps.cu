// A product or a convolution on the tensor cores of sm_80 and later. A block computes kRows by kColumns sums, and a
// warp 16 * kBlocks by 32 of them. kStages slices of both factors, 128 bytes deep, are in shared memory at once; the
// 16-byte chunks of a line are permuted by its number so that the matrix loads meet no bank twice. If kInParts, float32
// keeps its accuracy, at six products for one. Where there are few tiles, the grid's y cuts the depth into parts.
#include "epilogue.cuh"
#include "factors.cuh"

using Loaded = Either<kInParts, u32, Left::Type>;
constexpr int kChunk = 16 / sizeof(Left::Type);
constexpr int kDepth = 8 * kChunk;
constexpr int kStageBytes = (kRows + kColumns) * 128;
// Where products take most of the time, they are left out for a slice that lies in the padding for the whole tile, as
// many do under a wide dilation.
constexpr bool kSkipsPadding = kInParts && kSpatial > 0;

DEVICE u32 chunk_offset(int line, int chunk) { return line * 128 + (chunk ^ line % 8) * 16; }

// Eight threads take a line. If kWhole, chunks are aligned runs in memory; otherwise they are gathered by element.
template <class Factor, int kLines, bool kWhole, bool kShuffle>
struct Loader {
  static constexpr int kOwn = kLines * 8 / kThreads;
  using Type = typename Factor::Type;
  Part lines[kOwn];

  static DEVICE int line(int i) { return threadIdx.x / 8 + i * (kThreads / 8); }

  DEVICE Loader(P p, Index batch, Index first, Index count) {
    UNROLL for (int i = 0; i < kOwn; ++i) {
      lines[i] = Factor::line(p, batch, min(first + (kShuffle ? shuffled(line(i)) : line(i)), count - 1));
    }
  }

  // False if all that this thread loads is padding.
  DEVICE bool load(P p, Index slice, char* to) const {
    bool has_any = !kWhole;
    const int chunk = threadIdx.x % 8;
    const Index k = slice * kDepth + chunk * kChunk;
    if constexpr (kWhole) {
      const Part step = Factor::step(p, k);
      UNROLL for (int i = 0; i < kOwn; ++i) {
        const bool present = k < Index(p.k) && Factor::holds(p, lines[i], step);
        const Type* from = Factor::data(p) + (present ? lines[i].offset + step.offset : 0);
        copy_async(shared_address(to) + chunk_offset(line(i), chunk), from, present);
        has_any |= present;
      }
    } else {
      Pack<Type, kChunk> packs[kOwn] = {};
      UNROLL for (int e = 0; e < kChunk; ++e) {
        const Part step = Factor::step(p, k + e);
        UNROLL for (int i = 0; i < kOwn; ++i) {
          const bool present = k + e < Index(p.k) && Factor::holds(p, lines[i], step);
          packs[i].set(e, read_if(present, Factor::data(p) + lines[i].offset + step.offset));
        }
      }
      UNROLL for (int i = 0; i < kOwn; ++i) packs[i].save_shared(
          reinterpret_cast<Type*>(to + chunk_offset(line(i), chunk)));
    }
    return has_any;
  }
};

template <class Total>
DEVICE void multiply_into(Total* sums, const u32 (&a)[4], const u32* b) {
  if constexpr (kInParts && kSame<Total, float>) {
    multiply_add_parts(sums, ThreeParts<4>(a), ThreeParts<2>(b));
  } else {
    multiply_add<Left::Type, Right::Type>(sums, a, b[0], b[1]);
  }
}

// The first launch stores each thread's sums, and gives false. The second adds up those of the same thread.
DEVICE bool join_parts(P p, Sum (&sums)[kBlocks][16]) {
  const auto place = [&](u32 part, int i) {
    return address<Sum>(p.partial) +
           (((blockIdx.x * u32(p.parts) + part) * kBlocks * 4 + i) * kThreads + threadIdx.x) * 4;
  };
  if (!p.is_joining) {
    UNROLL for (int i = 0; i < kBlocks * 4; ++i) {
      const Sum* own = sums[i / 4] + i % 4 * 4;
      const Sum four[4] = {own[0], own[1], own[2], own[3]};
      store(place(blockIdx.y, i), four);
    }
    return false;
  }
#pragma unroll(4 / kBlocks)
  for (u32 part = 0; part < u32(p.parts); ++part) {
    UNROLL for (int i = 0; i < kBlocks * 4; ++i) {
      const auto four = Pack<Sum, 4>::load(place(part, i));
      UNROLL for (int e = 0; e < 4; ++e) sums[i / 4][i % 4 * 4 + e] += four[e];
    }
  }
  return true;
}

KERNEL(kThreads) omnifer_product_warps(PARAMS) {
  let_next_start();
  const Tile<kRows, kColumns> tile(p);
  const Loader<LeftFactor, kRows, kLeftWhole, false> left_loader(p, tile.batch, tile.row, p.m);
  const Loader<RightFactor, kColumns, kRightWhole, true> right_loader(p, tile.batch, tile.column, p.n);
  const int lane = threadIdx.x % 32;
  const int warp_row = threadIdx.x / 32 / (kColumns / 32) * 16 * kBlocks;
  const int warp_column = threadIdx.x / 32 % (kColumns / 32) * 32;
  const u32 all_slices = (p.k + kDepth - 1) / kDepth;
  const int first = blockIdx.y * all_slices / gridDim.y;
  const int slices = p.is_joining ? 1 - kStages : int((blockIdx.y + 1) * all_slices / gridDim.y) - first;
  await_previous();

  Sum sums[kBlocks][16] = {};
  u32 filled = 0;  // a bit for each slice under way, the earliest lowest
  for (int slice = 1 - kStages; slice < slices; ++slice) {
    await_copies<kStages - 2>();
    const bool is_padding = kSkipsPadding ? !__syncthreads_or(filled & 1) : (__syncthreads(), false);
    filled >>= 1;
    if (const int next = slice + kStages - 1; next < slices) {
      char* to = shared_memory + next % kStages * kStageBytes;
      right_loader.load(p, first + next, to + kRows * 128);
      filled |= left_loader.load(p, first + next, to) << (kStages - 2);
    }
    commit_copies();
    if (slice < 0 || is_padding) continue;
    const u32 stage = shared_address(shared_memory) + slice % kStages * kStageBytes;
    UNROLL for (int chunk = 0; chunk < 8; chunk += 2) {
      u32 b[2][4];
      UNROLL for (int j = 0; j < 2; ++j) {
        const int line = kRows + warp_column + j * 16 + lane / 16 * 8 + lane % 8;
        load_matrices<Loaded>(b[j], stage + chunk_offset(line, chunk + lane / 8 % 2));
      }
      UNROLL for (int block = 0; block < kBlocks; ++block) {
        u32 a[4];
        load_matrices<Loaded>(a, stage + chunk_offset(warp_row + block * 16 + lane % 16, chunk + lane / 16));
        UNROLL for (int j = 0; j < 4; ++j) { multiply_into(sums[block] + 4 * j, a, b[j / 2] + j % 2 * 2); }
      }
    }
  }

  if (p.parts > 1 && !join_parts(p, sums)) return;

  const u32 column = tile.first_column(p) + tile.column + warp_column + lane % 4 * 8;
  const u32 end = tile.first_column(p) + p.n;
  UNROLL for (int block = 0; block < kBlocks; ++block) {
    const u32 row = tile.row + warp_row + block * 16 + lane / 4;
    Octet octets[2];
    UNROLL for (int half = 0; half < 2; ++half) {
      octets[half].load(p, tile.first_row(p) + min(row + 8 * half, u32(p.m - 1)), column, end);
    }
    UNROLL for (int half = 0; half < 2; ++half) {
      Sum eight[8];
      take_octet(sums[block], half, eight);
      Out* output_row = out(p).data + (tile.first_row(p) + row + 8 * half) * p.output_pitch;
      if (row + 8 * half < p.m) octets[half].finish(output_row, column, end, eight);
    }
  }
}

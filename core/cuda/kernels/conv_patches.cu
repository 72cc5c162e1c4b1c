// A convolution with few output channels in a group and no stride along x and y, on sm_90a. Fetching a window's taps
// one by one would take far longer than multiplying them. So the patch under a whole tile is fetched once, and each
// tap is that patch, read from another pixel on.
//
// A tile is kBlocks blocks of 64 pixels, each a square of 8 by 8 or (kIsLine) a piece of a line. The grid's y is the
// group. A patch has kSliceBytes of channels, from one sheet of a volume. The weights come in stages of kStageTaps
// taps, packed as they are to lie in shared memory, and stay there from tile to tile if all fit. One thread fills both
// rings, and one warpgroup multiplies. If kGathers, that thread's warp fetches the patches pixel by pixel.
#include "epilogue.cuh"
#include "indices.cuh"

constexpr int kTaps = kTapsX * kTapsY;
constexpr int kSlice = kSliceBytes / kElementBytes;
constexpr int kStepBytes = kColumns * 32;  // of the weights for one product
constexpr int kWeightBytes = kStageTaps * kSliceBytes * kColumns;
constexpr int kPatchBytes = kPatchWidth * kPatchHeight * kSliceBytes;
constexpr int kPatchPitch = (kPatchBytes + 1023) / 1024 * 1024;
constexpr int kBlockWidth = kIsLine ? 64 : 8;
constexpr int kTileWidth = kAcross * kBlockWidth;
constexpr int kTileHeight = kIsLine ? 1 : kBlocks / kAcross * 8;
constexpr int kUnits = kBlocks * kColumns / 32;

// Shared memory: 1024 bytes of barriers, the patches, and the weights.
DEVICE Supply patch_supply() { return {0}; }
DEVICE Supply weight_supply() { return {8}; }
DEVICE u32 patch_address(u32 stage) { return shared_address(shared_memory) + 1024 + stage * kPatchPitch; }
DEVICE u32 weight_address(P p, u32 stage) { return patch_address(p.patch_stages) + stage * kWeightBytes; }

DEVICE u32 patches_in_tile(P p) { return u32(p.sheets) * ((u32(p.channels) + kSlice - 1) / kSlice); }
DEVICE u32 stages_in_tile(P p) { return patches_in_tile(p) * (kTaps / kStageTaps); }
DEVICE bool weights_stay(P p) { return stages_in_tile(p) == u32(p.weight_stages); }

// Its first pixel in the output.
struct Tile {
  u32 x;
  u32 y;
  u32 sheet;  // counts over the batch too

  DEVICE Tile(P p, u32 number) {
    const u32 across = (u32(p.sizes[0]) + kTileWidth - 1) / kTileWidth;
    const u32 down = (u32(p.sizes[1]) + kTileHeight - 1) / kTileHeight;
    x = number % across * kTileWidth;
    y = number / across % down * kTileHeight;
    sheet = number / across / down;
  }
};

// In elements of the source, or -1 outside the picture.
DEVICE int offset_along(const Pixels& pixels, int number, int place) {
  const PixelAxis& axis = pixels.axes[number];
  if (u32(place) >= u32(axis.size)) return -1;
  i64 index = place;
  if (axis.table != nullptr) {
    index = 0;
    const i64 given = address<i64>(axis.table)[place * axis.table_stride];
    if (!add_index(pixels.fault, pixels.origin, given, axis.extent, 1, index)) return -1;
  }
  return u32(index) / u32(axis.repeat) * int(axis.stride);
}

// A warp lays the patch down as the tensor memory accelerator would. Lane y knows where line y lies.
DEVICE void gather_patch(P p, const Tile& tile, int z, int channel, u32 to, u32 barrier) {
  constexpr int kChunks = kSliceBytes / 16;  // of a pixel
  const Pixels& pixels = p.neighbours.pixels;
  const int lane = threadIdx.x % 32;
  const int own_line = offset_along(pixels, 1, tile.y - int(p.before[1]) + lane);
  const int sheet = offset_along(pixels, 2, z);
  channel += lane % kChunks * (16 / kElementBytes);
  const i64 start = tile.sheet / u32(p.sizes[2]) * pixels.item_stride + blockIdx.y * p.channels + channel + sheet;
#pragma unroll 3
  for (int first = 0; first < kPatchWidth; first += 32 / kChunks) {
    const int x = first + lane / kChunks;
    const int column = offset_along(pixels, 0, tile.x - int(p.before[0]) + x);
    const bool is_there = (sheet | column) >= 0 && channel < int(p.channels);
#pragma unroll 2
    for (int y = 0; y < kPatchHeight; ++y) {
      const int line = __shfl_sync(~0u, own_line, y);
      const bool is_inside = is_there && line >= 0;
      const u32 at = (y * kPatchWidth + x) * kSliceBytes + lane % kChunks * 16;
      const char* from = address<char>(pixels.source) + (is_inside ? (start + column + line) * kElementBytes : 0);
      if (x < kPatchWidth) copy_async(to + (at ^ at / 128 % kChunks * 16), from, is_inside);
    }
  }
  barrier_await_copies(barrier);
  __syncwarp();
  if (lane == 0) barrier_arrive(barrier);
}

DEVICE void produce(P p) {
  const char* weights = address<char>(p.weights) + u64(blockIdx.y) * stages_in_tile(p) * kWeightBytes;
  Ring patch_ring{u32(p.patch_stages)};
  Ring weight_ring{u32(p.weight_stages)};
  const auto fetch_weights = [&](u32 number) {
    if (!kGathers || threadIdx.x == 128) {
      const u32 barrier = weight_supply().claim(weight_ring, kWeightBytes);
      copy_bytes(weight_address(p, weight_ring.stage), weights + u64(number) * kWeightBytes, barrier, kWeightBytes);
    }
    weight_ring.advance();
  };
  u32 fetched = 0;  // of this tile's weights
#pragma unroll 1
  for (; fetched < min(weight_ring.stages, stages_in_tile(p)); ++fetched) fetch_weights(fetched);
  await_previous();
  for (u32 number = blockIdx.x; number < u32(p.tiles); number += gridDim.x) {
    const Tile tile(p, number);
    const int first_z = int(tile.sheet % u32(p.sizes[2])) * int(p.sheet_stride) - int(p.before[2]);
    u32 needed = 0;
#pragma unroll 1
    for (int sheet = 0; sheet < int(p.sheets); ++sheet) {
#pragma unroll 1
      for (int channel = 0; channel < int(p.channels); channel += kSlice) {
        const int z = first_z + sheet * int(p.sheet_dilation);
        if constexpr (kGathers) {
          barrier_wait(patch_supply().empty(patch_ring.stage), patch_ring.parity ^ 1);
          gather_patch(p, tile, z, channel, patch_address(patch_ring.stage), patch_supply().full(patch_ring.stage));
        } else {
          const u32 barrier = patch_supply().claim(patch_ring, kPatchBytes);
          UNROLL for (int x = 0; x < kPatchWidth; x += kBoxWidth) {
            copy_box(patch_address(patch_ring.stage) + x * kSliceBytes, p.left_map, barrier,
                     blockIdx.y * int(p.channels) + channel, tile.x + x - int(p.before[0]), tile.y - int(p.before[1]),
                     z, tile.sheet / u32(p.sizes[2]));
          }
        }
        patch_ring.advance();
#pragma unroll 1
        for (needed += kTaps / kStageTaps; fetched < needed; ++fetched) fetch_weights(fetched);
      }
    }
    if (!weights_stay(p)) fetched = 0;
  }
  if constexpr (kGathers) {
    commit_copies();
    await_copies<0>();
  }
}

using Sums = Sum[kBlocks][kColumns / 2];

DEVICE void multiply_tile(P p, Ring& patch_ring, Ring& weight_ring, Sums& sums) {
  const bool stay = weights_stay(p);
  u32 last_patch = 0;
  u32 last_weights = 0;
  for (u32 patch = 0; patch < patches_in_tile(p); ++patch, patch_ring.advance()) {
    const u64 a = matrix_descriptor<kSliceBytes>(patch_address(patch_ring.stage), kIsLine ? 8 : kPatchWidth);
    patch_supply().await(patch_ring);
    if constexpr (kGathers) show_to_tensor_cores();
#pragma unroll 1
    for (u32 first_tap = 0; first_tap < kTaps; first_tap += kStageTaps, weight_ring.advance()) {
      const u64 b = packed_descriptor(weight_address(p, weight_ring.stage));
      const bool goes_on = patch > 0 || first_tap > 0;
      barrier_wait(weight_supply().full(weight_ring.stage), stay ? 0 : weight_ring.parity);
      begin_products();
      UNROLL for (int i = 0; i < kStageTaps; ++i) {
        const u32 tap = first_tap + i;
        const u32 shift = tap / kTapsX * kDilationY * kPatchWidth + tap % kTapsX * kDilationX;
        UNROLL for (int step = 0; step < kSliceBytes / 32; ++step) {
          UNROLL for (int block = 0; block < kBlocks; ++block) {
            const u32 pixel = shift + block / kAcross * 8 * kPatchWidth + block % kAcross * kBlockWidth;
            // Descriptors count in 16 bytes.
            multiply_group(sums[block], a + (pixel * (kSliceBytes / 16) + 2 * step),
                           b + (i * kSliceBytes / 32 + step) * (kStepBytes / 16), goes_on || i > 0 || step > 0);
          }
        }
      }
      commit_products();
      await_products<1>();
      if (goes_on && !stay) weight_supply().give_back(last_weights);
      if (goes_on && first_tap == 0) patch_supply().give_back(last_patch);
      last_weights = weight_ring.stage;
    }
    last_patch = patch_ring.stage;
  }
  await_products<0>();
  if (!stay) weight_supply().give_back(last_weights);
  patch_supply().give_back(last_patch);
  UNROLL for (int block = 0; block < kBlocks; ++block) pin(sums[block]);
}

// As Epilogue asks.
struct Places {
  P p;
  Tile tile;
  u32 number;

  DEVICE u32 x(int unit, int half) const {
    const u32 in_block = threadIdx.x % 32 / 4 + (kIsLine ? threadIdx.x / 32 * 16 + 8 * half : 0);
    return tile.x + unit / (kColumns / 32) % kAcross * kBlockWidth + in_block;
  }
  DEVICE u32 y(int unit, int half) const {
    return tile.y + (kIsLine ? 0 : unit / (kColumns / 32) / kAcross * 8 + threadIdx.x / 32 * 2 + half);
  }
  DEVICE bool holds(int unit, int half) const {
    return x(unit, half) < u32(p.sizes[0]) && y(unit, half) < u32(p.sizes[1]);
  }
  DEVICE u32 row(int unit, int half) const {
    return holds(unit, half) ? (tile.sheet * u32(p.sizes[1]) + y(unit, half)) * u32(p.sizes[0]) + x(unit, half) : 0;
  }
  DEVICE u32 column(int unit) const {
    return blockIdx.y * u32(p.n) + unit % (kColumns / 32) * 32 + threadIdx.x % 4 * 8;
  }
  DEVICE u32 end() const { return (blockIdx.y + 1) * u32(p.n); }
  DEVICE const Tallies& tallies() const { return p.neighbours.tallies; }
  DEVICE u32 slab() const { return number; }
  DEVICE bool has_slab() const { return true; }
};

KERNEL(160, 2) omnifer_conv_patches(PARAMS) {
  let_next_start();
  if (!kGathers && threadIdx.x == 128) prefetch_map(p.left_map);
  if (threadIdx.x < 64) patch_supply().init(threadIdx.x, 4);
  __syncthreads();
  if (__shfl_sync(~0u, threadIdx.x / 128, 0) == 1) {
    if (kGathers || threadIdx.x == 128) produce(p);
    return;
  }
  Ring patch_ring{u32(p.patch_stages)};
  Ring weight_ring{u32(p.weight_stages)};
  await_previous();
  for (u32 number = blockIdx.x; number < u32(p.tiles); number += gridDim.x) {
    Epilogue<kUnits, kBlocks, kAheadBytes, Places> epilogue(p, {p, Tile(p, number), number});
    Sums sums;
    multiply_tile(p, patch_ring, weight_ring, sums);
    epilogue.finish(p, p.pitch, [&](int unit, int half, Sum(&eight)[8]) {
      take_octet(sums[unit / (kColumns / 32)] + unit % (kColumns / 32) * 16, half, eight);
      return true;
    });
  }
}

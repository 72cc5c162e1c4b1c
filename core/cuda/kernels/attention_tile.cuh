// One warp's part of the tiled attention: 16 queries against a tile of 32 keys, under a running softmax. Lane 4g + t
// holds the scores of the queries g and g + 8, its upper and lower half, for the keys 8t to 8t + 7. For that, keys and
// values lie in shared memory in `shuffled` order.
#pragma once
#include "attention_scores.cuh"
#include "tensor_cores.cuh"

constexpr int kChunk = 16 / sizeof(Element);
constexpr int kDepthSteps = (kDepth + 2 * kChunk - 1) / (2 * kChunk);  // of 32 bytes
constexpr int kValueBlocks = (kValueWidth + 15) / 16 * 2;              // of 8 columns

// Where a 16-byte chunk of a line lies. Lines are 64 bytes or a multiple of 128, and their chunks are permuted so that
// the matrix loads meet no bank twice.
template <int kPitch>
DEVICE u32 chunk_offset(u32 line, u32 chunk) {
  return line * kPitch + (chunk ^ (kPitch == 64 ? line / 2 % 4 : line % 8)) * 16;
}

// The keys of a tile that each of a lane's two queries sees.
struct Seen {
  int first[2];
  int end[2];

  DEVICE bool holds(int half, int key) const { return (!kLimitsBehind || key >= first[half]) && key < end[half]; }
};

DEVICE void multiply_keys(float (&products)[16], u32 query_lines, const char* key_lines) {
  const int lane = threadIdx.x % 32;
  UNROLL for (int step = 0; step < kDepthSteps; ++step) {
    u32 a[4];
    load_matrices<Element>(a, query_lines + chunk_offset<kKeyPitch>(lane % 16, 2 * step + lane / 16));
    UNROLL for (int pair = 0; pair < 2; ++pair) {
      u32 b[4];
      const u32 offset = chunk_offset<kKeyPitch>(lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2);
      load_matrices<Element>(b, shared_address(key_lines) + pair * 16 * kKeyPitch + offset);
      multiply_add<Element>(products + 8 * pair, a, b[0], b[1]);
      multiply_add<Element>(products + 8 * pair + 4, a, b[2], b[3]);
    }
  }
}

// Whether a tile's values hold no NaN and no infinity. An exponent of all ones carries into the sign's place.
DEVICE bool are_finite(const char* values) {
  constexpr u32 kExponents = kSame<Element, float> ? 0x7F800000 : kSame<Element, f16> ? 0x7C007C00 : 0x7F807F80;
  constexpr u32 kOnes = kExponents & ~(kExponents << 1);
  constexpr u32 kSigns = kExponents + kOnes;
  u32 carries = 0;
  UNROLL for (int i = 0; i < kValuePitch / 16; ++i) {
    const auto chunk = Pack<u32, 4>::load(reinterpret_cast<const u32*>(values) + (32 * i + threadIdx.x % 32) * 4);
    UNROLL for (int word = 0; word < 4; ++word) carries |= (chunk.word[word] & kExponents) + kOnes;
  }
  return !__any_sync(~0u, (carries & kSigns) != 0);
}

struct Running {
  float sums[kValueBlocks][4] = {};
  float largest[2] = {-infinity(), -infinity()};
  float total[2] = {};

  // Turns the scores into weights, and brings what earlier tiles gave to the new top.
  DEVICE void weigh(float (&scores)[16]) {
    UNROLL for (int half = 0; half < 2; ++half) {
      float top = largest[half];
      UNROLL for (int i = 0; i < 8; ++i) top = fmaxf(top, scores[sum_of(half, i)]);
      top = fold_quad<Most>(top);
      const float decay = weight_of(largest[half], top);
      largest[half] = top;
      total[half] *= decay;
      UNROLL for (int i = 0; i < 8; ++i) {
        float& score = scores[sum_of(half, i)];
        score = weight_of(score, top);
        total[half] += score;
      }
      UNROLL for (int i = 0; i < 2 * kValueBlocks; ++i) sums[i / 2][2 * half + i % 2] *= decay;
    }
  }

  DEVICE void add_values(const float (&weights)[16], const char* values) {
    const int lane = threadIdx.x % 32;
    if constexpr (kSame<Element, float>) {
      // A lane's weights for keys 2t and 2t + 1 stand in the product's places t and t + 4.
      UNROLL for (int step = 0; step < 4; ++step) {
        u32 a[4];
        UNROLL for (int i = 0; i < 4; ++i) a[i] = to_tf32(__float_as_uint(weights[4 * step + i % 2 * 2 + i / 2]));
        UNROLL for (int block = 0; block < kValueBlocks; ++block) {
          u32 b[2];
          UNROLL for (int i = 0; i < 2; ++i) {
            const char* chunk =
                values + 8 * step * kValuePitch + chunk_offset<kValuePitch>(lane % 4 * 2 + i, 2 * block + lane / 16);
            b[i] = to_tf32(reinterpret_cast<const u32*>(chunk)[lane / 4 % 4]);
          }
          multiply_add<Element>(sums[block], a, b[0], b[1]);
        }
      }
    } else {
      UNROLL for (int step = 0; step < 2; ++step) {
        u32 a[4];
        UNROLL for (int i = 0; i < 4; ++i) {
          a[i] = narrow_pair<Element>(weights[8 * step + 2 * i], weights[8 * step + 2 * i + 1]);
        }
        UNROLL for (int block = 0; block < kValueBlocks; block += 2) {
          u32 b[4];
          load_matrices_transposed(b, shared_address(values) + 16 * step * kValuePitch +
                                          chunk_offset<kValuePitch>(lane % 16, block + lane / 16));
          multiply_add<Element>(sums[block], a, b[0], b[1]);
          multiply_add<Element>(sums[block + 1], a, b[2], b[3]);
        }
      }
    }
  }

  // Without tensor cores, which would multiply a hidden NaN by its weight of zero.
  DEVICE void add_seen_values(const float (&weights)[16], const char* values, const Seen& seen) {
    const int lane = threadIdx.x % 32;
#pragma unroll 1
    for (int key = 0; key < 32; ++key) {
      UNROLL for (int half = 0; half < 2; ++half) {
        float weight = 0;  // picked by products, since an index would move the weights out of their registers
        UNROLL for (int i = 0; i < 8; ++i) weight += weights[sum_of(half, i)] * float(1 << key % 8 >> i & 1);
        weight = __shfl_sync(~0u, weight, lane / 4 * 4 + key / 8);
        UNROLL for (int i = 0; i < 2 * kValueBlocks; ++i) {
          const int column = i / 2 * 8 + lane % 4 * 2 + i % 2;
          const char* chunk = values + chunk_offset<kValuePitch>(shuffled(key), column / kChunk);
          const float value = widen(reinterpret_cast<const Element*>(chunk)[column % kChunk]);
          sums[i / 2][2 * half + i % 2] += weight * (seen.holds(half, key) ? value : 0);
        }
      }
    }
  }
};

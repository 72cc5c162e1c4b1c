// Winograd's transforms. F(2, 3) interpolates at 0, 1, -1 and infinity. F(4, 3) does at 0, a, -a, b, -b and infinity.
// In integers a is 1 and b is 2, and the filter is scaled so that nothing is divided until the end. F(4, 4) has c
// besides.
#include "cpu/winograd.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/winograd.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

// Exact in binary, and nearly each other's inverse, which keeps the rounding errors small.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kC = 4;
constexpr float kAA = kA * kA;
constexpr float kBB = kB * kB;

HWY_INLINE F add_scaled(F sum, float scale, F x) { return hn::MulAdd(splat(scale), x, sum); }

using Shorts = hn::Vec<hn::Repartition<int16_t, Floats>>;
using Sums = hn::Vec<hn::RebindToUnsigned<Floats>>;  // unsigned, since they wrap
template <class V>
constexpr bool kIsFloat = hwy::IsFloat<hn::TFromV<V>>();

template <int kFactor, class V>
HWY_INLINE V times(V x) {
  return kFactor == 2 ? x + x : hn::ShiftLeft<2>(x);
}

template <class V>
HWY_INLINE V as(F words) {
  return hn::BitCast(hn::DFromV<V>(), words);
}

// Each of these transforms one line, whose elements are `step` vectors apart, into a dense one.

template <int kTile>
HWY_INLINE void filter_line(const F* g, int step, F* out) {
  out[kTile + 1] = g[2 * step];
  const auto pair = [&](float point, float weight, F* to) HWY_ATTR {
    const F even = add_scaled(g[0], point * point, g[2 * step]) * splat(weight);
    to[0] = add_scaled(even, point * weight, g[step]);
    to[1] = add_scaled(even, -point * weight, g[step]);
  };
  if constexpr (kTile == 2) {
    out[0] = g[0];
    pair(1, 0.5F, out + 1);
  } else {
    out[0] = g[0] * splat(1 / (kAA * kBB));
    pair(kA, 0.5F / (kAA * (kAA - kBB)), out + 1);
    pair(kB, 0.5F / (kBB * (kBB - kAA)), out + 3);
  }
}

// A point is at most 7 * 7 * 255.
template <int kTile>
HWY_INLINE void filter_line(const Shorts* g, int step, Shorts* out) {
  const Shorts first = g[0], middle = g[step], last = g[2 * step];
  if constexpr (kTile == 2) {
    out[0] = times<2>(first);
    out[1] = first + last + middle;
    out[2] = first + last - middle;
    out[3] = times<2>(last);
  } else {
    out[0] = times<4>(first) + times<2>(first);
    out[1] = hn::Neg(first + last + middle);
    out[2] = middle - first - last;
    out[3] = first + times<4>(last) + times<2>(middle);
    out[4] = first + times<4>(last) - times<2>(middle);
    out[5] = times<4>(last) + times<2>(last);
  }
}

// In integers a point is at most 10 * 10 * 255.
template <int kTile, class V>
HWY_INLINE void input_line(const V* d, int step, V* out) {
  const V d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step];
  if constexpr (kTile == 2) {
    out[0] = d0 - d2;
    out[1] = d1 + d2;
    out[2] = d2 - d1;
    out[3] = d3 - d1;
  } else if constexpr (!kIsFloat<V>) {
    const V even_a = d[4 * step] - times<4>(d2), odd_a = d3 - times<4>(d1);
    const V even_b = d[4 * step] - d2, odd_b = times<2>(d3 - d1);
    out[0] = times<4>(d0 - d2) + even_b;
    out[1] = even_a + odd_a;
    out[2] = even_a - odd_a;
    out[3] = even_b + odd_b;
    out[4] = even_b - odd_b;
    out[5] = d[5 * step] - d3 - times<2>(odd_b);
  } else {
    const F d4 = d[4 * step];
    const F even_a = add_scaled(d4, -kBB, d2), odd_a = add_scaled(d3, -kBB, d1);
    const F even_b = add_scaled(d4, -kAA, d2), odd_b = add_scaled(d3, -kAA, d1);
    out[0] = add_scaled(add_scaled(d4, -(kAA + kBB), d2), kAA * kBB, d0);
    out[1] = add_scaled(even_a, kA, odd_a);
    out[2] = add_scaled(even_a, -kA, odd_a);
    out[3] = add_scaled(even_b, kB, odd_b);
    out[4] = add_scaled(even_b, -kB, odd_b);
    out[5] = add_scaled(add_scaled(d[5 * step], -(kAA + kBB), d3), kAA * kBB, d1);
  }
}

template <int kTile, class V>
HWY_INLINE void output_line(const V* m, int step, V* out) {
  const V sum_a = m[step] + m[2 * step], difference_a = m[step] - m[2 * step];
  if constexpr (kTile == 2) {
    out[0] = m[0] + sum_a;
    out[1] = difference_a + m[3 * step];
  } else if constexpr (!kIsFloat<V>) {
    // The filter's points 1, 2 and 5 lack a factor of 4, for which int16 has no room.
    const V sum_b = m[3 * step] + m[4 * step], difference_b = times<2>(m[3 * step] - m[4 * step]);
    out[0] = m[0] + times<4>(sum_a) + sum_b;
    out[1] = times<4>(difference_a) + difference_b;
    out[2] = times<4>(sum_a + sum_b);
    out[3] = times<4>(difference_a + difference_b + m[5 * step]);
  } else {
    const F sum_b = m[3 * step] + m[4 * step], difference_b = m[3 * step] - m[4 * step];
    out[0] = m[0] + sum_a + sum_b;
    out[1] = add_scaled(splat(kA) * difference_a, kB, difference_b);
    out[2] = add_scaled(splat(kAA) * sum_a, kBB, sum_b);
    out[3] = add_scaled(add_scaled(m[5 * step], kAA * kA, difference_a), kBB * kB, difference_b);
  }
}

// Point (i, j), for vertical i and horizontal j, is number j * kSide + i.

template <class V, int kTile, int kSide = kTile + 2>
void transform_filter(const float* taps, int64_t channels, int64_t width, float* points) {
  const int64_t stride = channels * width;
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t column = 0; column < width; column += kLanes) {
      V half[3][kSide];
      OMNIFER_EACH(i, 3) {
        V line[3];
        OMNIFER_EACH(j, 3) line[j] = as<V>(load(taps + (channel * 9 + i * 3 + j) * width + column));
        filter_line<kTile>(line, 1, half[i]);
      }
      float* to = points + channel * width + column;
      OMNIFER_EACH(j, kSide) {
        V line[kSide];
        filter_line<kTile>(&half[0][0] + j, kSide, line);
        OMNIFER_EACH(i, kSide) store(hn::BitCast(kF, line[i]), to + (j * kSide + i) * stride);
      }
    }
  }
}

// For floats it returns the energy in each lane.
template <class V, int kTile, bool kWhole, int kSide = kTile + 2>
HWY_INLINE F input_vector(const Patch& patch, int64_t channel, int64_t count, float* to, int64_t stride) {
  V half[kSide][kSide];
  F energies[2] = {zeros(), zeros()};
  const float* row = patch.corner + channel;
  for (int i = 0; i < kSide; ++i, advance(row, patch.row_stride)) {
    V line[kSide];
    OMNIFER_EACH(j, kSide) {
      const bool inside = kWhole || (i >= patch.top && i < patch.bottom && j >= patch.left && j < patch.right);
      line[j] = as<V>(inside ? load_some(row + j * patch.pixel_stride, count) : zeros());
      if constexpr (kIsFloat<V>) energies[j % 2] = hn::MulAdd(line[j], line[j], energies[j % 2]);
    }
    input_line<kTile>(line, 1, half[i]);
  }
  for (int j = 0; j < kSide; ++j) {
    V line[kSide];
    input_line<kTile>(&half[0][0] + j, kSide, line);
    OMNIFER_EACH(i, kSide) {
      store(hn::BitCast(kF, line[i]), to);
      advance(to, stride);
    }
  }
  return energies[0] + energies[1];
}

HWY_INLINE F lane_energies(const float* pixel, int64_t channels) {
  F sum = zeros();
  for (int64_t c = 0; c < channels; c += kLanes) {
    const F x = load_some(pixel + c, channels - c);
    sum = hn::MulAdd(x, x, sum);
  }
  return sum;
}

float pixel_energy(const float* pixel, int64_t channels) { return hn::ReduceSum(kF, lane_energies(pixel, channels)); }

// Every window holds one of the four pixels in the tile's middle, or else the nearest to it that is inside. It is
// enough, and nearly always so, that each of those has the energy in a single lane.
template <int kTile>
HWY_INLINE bool middle_has_energy(const Patch& patch, int64_t channels, float tile_energy) {
  if (patch.top >= patch.bottom || patch.left >= patch.right) return true;
  const F needed = splat(tile_energy * (1 / kMostTileEnergy));
  bool has = tile_energy < kInfinity;
  OMNIFER_EACH(corner, 4) {
    const int i = std::clamp(kTile / 2 + corner / 2, patch.top, patch.bottom - 1);
    const int j = std::clamp(kTile / 2 + corner % 2, patch.left, patch.right - 1);
    const F energies = lane_energies(patch.corner + i * patch.row_stride + j * patch.pixel_stride, channels);
    has &= !hn::AllFalse(kF, hn::Ge(energies, needed));
  }
  return has;
}

template <class V, int kTile>
bool transform_input(const Patch& given, int64_t channels, float* points, int64_t stride) {
  const Patch patch = given;
  F energy = zeros();
  int64_t c = 0;
  if (patch.top <= 0 && patch.left <= 0 && patch.bottom >= kTile + 2 && patch.right >= kTile + 2) {
    for (; c + kLanes <= channels; c += kLanes) {
      energy += input_vector<V, kTile, true>(patch, c, kLanes, points + c, stride);
    }
  }
  for (; c < channels; c += kLanes) energy += input_vector<V, kTile, false>(patch, c, channels - c, points + c, stride);
  return !kIsFloat<V> || middle_has_energy<kTile>(patch, channels, hn::ReduceSum(kF, energy));
}

template <class V, int kTile, int kSide = kTile + 2>
void transform_output(const float* points, int64_t stride, int64_t channels, const float* bias, const Finish& finish,
                      const Patch& given) {
  const Patch patch = given;
  const F low = splat(finish.low);
  const F high = splat(finish.high);
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    const int64_t count = channels - channel;
    const F start = bias == nullptr ? zeros() : load_some(bias + channel, count);
    V half[kSide][kTile];
    const float* from = points + channel;
    for (int j = 0; j < kSide; ++j) {
      V line[kSide];
      OMNIFER_EACH(i, kSide) {
        line[i] = as<V>(load(from));
        advance(from, stride);
      }
      output_line<kTile>(line, 1, half[j]);
    }
    for (int i = 0; i < patch.bottom; ++i) {
      V line[kTile];
      output_line<kTile>(&half[0][0] + i, kTile, line);
      float* to = patch.corner + i * patch.row_stride + channel;
      OMNIFER_EACH(j, kTile) {
        if (j >= patch.right) continue;
        if constexpr (kIsFloat<V>) {
          store_some(clamp(line[j] + start, low, high), to + j * patch.pixel_stride, count);
        } else {
          constexpr uint32_t kNinth = 0x38E38E39;  // modulo 2^32
          const auto scaled = hn::BitCast(kI, kTile == 2 ? line[j] : line[j] * hn::Set(hn::DFromV<V>(), kNinth));
          const auto sum = hn::ShiftRight<kTile == 2 ? 2 : 6>(scaled) + hn::BitCast(kI, start);
          store_some(hn::BitCast(kF, sum), to + j * patch.pixel_stride, count);
        }
      }
    }
  }
}

// The points of F(4, 4) are those of F(4, 3), and then c.

void transform_line_filter(const float* taps, int64_t words, float* points, int64_t stride) {
  constexpr double kPlaces[] = {0, kA, -kA, kB, -kB, kC};
  for (int i = 0; i < 6; ++i) {
    double divisor = 1;
    for (const double other : kPlaces) divisor *= other == kPlaces[i] ? 1 : kPlaces[i] - other;
    const F place = splat(static_cast<float>(kPlaces[i]));
    const F scale = splat(static_cast<float>(1 / divisor));
    for (int64_t word = 0; word < words; word += kLanes) {
      F value = load(taps + 3 * words + word);
      OMNIFER_EACH(tap, 3) value = hn::MulAdd(value, place, load(taps + (2 - tap) * words + word));
      store(value * scale, points + (i < 5 ? i : 6) * stride + word);
    }
  }
  std::copy_n(taps + 3 * words, words, points + 5 * stride);
}

LineWinograd::Energy transform_line_input(const LineWinograd::Pixels<const float>& given, int64_t channels,
                                          float* points, int64_t stride) {
  const auto pixels = given;
  F energies[4] = {zeros(), zeros(), zeros(), zeros()};  // of the pixels 2 and 3, and of the rest
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    F d[7], lessened[6], line[7];
    OMNIFER_EACH(i, 7) {
      const float* pixel = pixels.first + i * pixels.stride + channel;
      d[i] = i >= pixels.begin && i < pixels.end ? load_some(pixel, channels - channel) : zeros();
      F& energy = energies[i == 2 || i == 3 ? i - 2 : 2 + i % 2];
      energy = hn::MulAdd(d[i], d[i], energy);
    }
    OMNIFER_EACH(i, 6) lessened[i] = add_scaled(d[i + 1], -kC, d[i]);
    input_line<4>(lessened, 1, line);
    line[6] = add_scaled(add_scaled(d[5], -(kAA + kBB), d[3]), kAA * kBB, d[1]);
    OMNIFER_EACH(i, 7) store(line[i], points + i * stride + channel);
  }
  return {hn::ReduceSum(kF, energies[0] + energies[1] + energies[2] + energies[3]),
          hn::ReduceSum(kF, hn::Min(energies[0], energies[1]))};
}

void transform_line_output(const float* points, int64_t stride, int64_t channels, const float* bias,
                           const Finish& finish, const LineWinograd::Pixels<float>& given) {
  constexpr float kPowers[] = {1, kC, kC * kC, kC * kC * kC};
  const auto pixels = given;
  const F low = splat(finish.low);
  const F high = splat(finish.high);
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    const int64_t count = channels - channel;
    const F start = bias == nullptr ? zeros() : load_some(bias + channel, count);
    F m[7], line[4];
    OMNIFER_EACH(i, 7) m[i] = load(points + i * stride + channel);
    output_line<4>(m, 1, line);
    OMNIFER_EACH(i, 4) {
      const F sum = add_scaled(line[i], kPowers[i], m[6]) + start;
      if (i < pixels.end) store_some(clamp(sum, low, high), pixels.first + i * pixels.stride + channel, count);
    }
  }
}

template <class Operands, class Results, int kTile>
constexpr Winograd kTransforms = {transform_filter<Operands, kTile>, transform_input<Operands, kTile>,
                                  transform_output<Results, kTile>, pixel_energy};

}  // namespace

LineWinograd find_line_winograd() {
  return {transform_line_filter, transform_line_input, transform_line_output, pixel_energy};
}

Winograd find_winograd(int tile_size, Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::kFloats) return tile_size == 2 ? kTransforms<F, F, 2> : kTransforms<F, F, 4>;
  return tile_size == 2 ? kTransforms<Shorts, Sums, 2> : kTransforms<Shorts, Sums, 4>;
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

HWY_EXPORT(find_line_winograd);
LineWinograd line_winograd() { return HWY_DYNAMIC_DISPATCH(find_line_winograd)(); }

HWY_EXPORT(find_winograd);
Winograd winograd(int tile_size, Arithmetic arithmetic) {
  return HWY_DYNAMIC_DISPATCH(find_winograd)(tile_size, arithmetic);
}

}  // namespace omnifer::cpu
#endif

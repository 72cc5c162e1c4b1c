// Adding up pixels: with vectors across the channels where those lie side by side, and otherwise a few at a time.
#include "cpu/blend.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/blend.cc"
#include <hwy/foreach_target.h>
// Only after foreach_target.h:
#include "cpu/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace omnifer::cpu::HWY_NAMESPACE {
namespace {

// kVectors vectors of one point's channels, each of which has `count` lanes or more.
template <bool kLargest, int kVectors, class T>
HWY_INLINE void blend_vectors(const BlendedPoint<T>& point, const WeightedPixel<T>* terms, const T* data, int64_t count,
                              T* out) {
  Vector<T> folded[kVectors];
  OMNIFER_EACH(v, kVectors)
  folded[v] = point.resumes ? load_some(out + v * kLanesOf<T>, count) : hn::Set(Lanes<T>(), point.start);
  for (const WeightedPixel<T>* term = terms; term < terms + point.terms; ++term) {
    const Vector<T> weight = hn::Set(Lanes<T>(), term->weight);
    OMNIFER_EACH(v, kVectors) {
      const Vector<T> x = load_some(data + term->offset + v * kLanesOf<T>, count);
      folded[v] = kLargest ? larger(folded[v], x * weight) : hn::MulAdd(x, weight, folded[v]);
    }
  }
  OMNIFER_EACH(v, kVectors) store_some(folded[v], out + v * kLanesOf<T>, count);
}

template <bool kLargest, class T>
void blend_side_by_side(const Blending<T>& given) {
  const Blending<T> blending = given;
  const WeightedPixel<T>* terms = blending.terms;
  for (const BlendedPoint<T> point : blending.points) {
    T* out = blending.out + point.offset;
    int64_t c = 0;
    for (; c + 4 * kLanesOf<T> <= blending.channels; c += 4 * kLanesOf<T>) {
      blend_vectors<kLargest, 4>(point, terms, blending.data + c, kLanesOf<T>, out + c);
    }
    for (; c < blending.channels; c += kLanesOf<T>) {
      blend_vectors<kLargest, 1>(point, terms, blending.data + c, blending.channels - c, out + c);
    }
    terms += point.terms;
  }
}

// kChannels channels from `first` on, through all the points.
template <bool kLargest, int kChannels, class T>
void blend_planes(const Blending<T>& given, int64_t first) {
  const Blending<T> blending = given;
  const WeightedPixel<T>* term = blending.terms;
  const T* data = blending.data + first * blending.data_step;
  for (const BlendedPoint<T> point : blending.points) {
    T* out = blending.out + point.offset + first * blending.out_step;
    T folded[kChannels];
    OMNIFER_EACH(c, kChannels) folded[c] = point.resumes ? out[c * blending.out_step] : point.start;
    for (const WeightedPixel<T>* end = term + point.terms; term < end; ++term) {
      OMNIFER_EACH(c, kChannels) {
        const T x = data[term->offset + c * blending.data_step] * term->weight;
        folded[c] = !kLargest ? folded[c] + x : x > folded[c] || std::isnan(x) ? x : folded[c];
      }
    }
    OMNIFER_EACH(c, kChannels) out[c * blending.out_step] = folded[c];
  }
}

template <bool kLargest, class T>
void blend_as(const Blending<T>& blending) {
  if (blending.data_step == 1 && blending.out_step == 1) return blend_side_by_side<kLargest>(blending);
  int64_t c = 0;
  for (; c + 8 <= blending.channels; c += 8) blend_planes<kLargest, 8>(blending, c);
  for (; c + 3 <= blending.channels; c += 3) blend_planes<kLargest, 3>(blending, c);
  for (; c < blending.channels; ++c) blend_planes<kLargest, 1>(blending, c);
}

// Pixels without gaps between them are one long pixel.
template <class T>
HWY_INLINE PixelRun<T> joined(const PixelRun<T>& run) {
  return run.stride == run.channels ? PixelRun<T>{run.first, 0, 1, run.pixels * run.channels} : run;
}

// Sets each vector of channels to `update(its place, pixel, channel, count)`.
template <class Update, class T>
HWY_INLINE void update_pixels(const PixelRun<T> run, const Update& update) {
  for (int64_t pixel = 0; pixel < run.pixels; ++pixel) {
    T* sums = run.first + pixel * run.stride;
    int64_t c = 0;
    for (; c + kLanesOf<T> <= run.channels; c += kLanesOf<T>)
      store_some(update(sums + c, pixel, c, kLanesOf<T>), sums + c, kLanesOf<T>);
    if (c < run.channels) store_some(update(sums + c, pixel, c, run.channels - c), sums + c, run.channels - c);
  }
}

}  // namespace

template <class T>
void run_blend(const Blending<T>& blending) {
  blending.takes_largest ? blend_as<true>(blending) : blend_as<false>(blending);
}

template <class T>
void run_start_pixels(const PixelRun<T>& sums, const T* bias) {
  update_pixels(bias == nullptr ? joined(sums) : sums, [bias](T*, int64_t, int64_t c, int64_t count) HWY_ATTR {
    return bias == nullptr ? hn::Zero(Lanes<T>()) : load_some(bias + c, count);
  });
}

template <class T>
void run_add_pixels(const PixelRun<T>& sums, const T* from, int64_t stride, int64_t step) {
  const bool has_no_gaps = (step == 1 || sums.channels == 1) && stride == sums.channels && sums.stride == stride;
  // A masked store would hold up the load of the pixel after it, so a few channels go one by one.
  if (has_no_gaps || (step == 1 && sums.channels >= kLanesOf<T>)) {
    const auto add = [from, stride](T* to, int64_t pixel, int64_t c, int64_t count)
                         HWY_ATTR { return load_some(to, count) + load_some(from + pixel * stride + c, count); };
    return update_pixels(has_no_gaps ? joined(sums) : sums, add);
  }
  for (int64_t c = 0; c < sums.channels; ++c) {
    for (int64_t pixel = 0; pixel < sums.pixels; ++pixel) {
      sums.first[pixel * sums.stride + c] += from[pixel * stride + c * step];
    }
  }
}

void run_finish_pixels(const PixelRun<float>& sums, const Finish& finish) {
  const float low = finish.low;
  const float high = finish.high;
  update_pixels(joined(sums), [low, high](float* to, int64_t, int64_t, int64_t count)
                                  HWY_ATTR { return clamp(load_some(to, count), splat(low), splat(high)); });
}

}  // namespace omnifer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace omnifer::cpu {

template <class T>
void blend(const Blending<T>& blending) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(run_blend<T>)(blending);
}
template <class T>
void start_pixels(const PixelRun<T>& sums, const T* bias) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(run_start_pixels<T>)(sums, bias);
}
template <class T>
void add_pixels(const PixelRun<T>& sums, const T* from, int64_t stride, int64_t step) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(run_add_pixels<T>)(sums, from, stride, step);
}
HWY_EXPORT(run_finish_pixels);
void finish_pixels(const PixelRun<float>& sums, const Finish& finish) {
  HWY_DYNAMIC_DISPATCH(run_finish_pixels)(sums, finish);
}

template void blend(const Blending<float>&);
template void start_pixels(const PixelRun<float>&, const float*);
template void add_pixels(const PixelRun<float>&, const float*, int64_t, int64_t);
template void blend(const Blending<double>&);
template void start_pixels(const PixelRun<double>&, const double*);
template void add_pixels(const PixelRun<double>&, const double*, int64_t, int64_t);

}  // namespace omnifer::cpu
#endif

// A model's scores for the next token.
#include "generation/logits.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/narrow_float.h"

namespace omnifer::generation {
namespace {

// Flipping a negative float's other bits puts all floats in the order of integers, with NaNs beyond the infinities.
template <class Int, class Bits>
Bits flipped(Bits bits) {
  return bits ^ ((bits >> (8 * sizeof(Int) - 1)) & std::numeric_limits<Int>::max());
}

float real_of(int16_t bits) { return from_float16(bits); }
float real_of(int32_t bits) { return std::bit_cast<float>(bits); }

// False if there is a NaN or a positive infinity.
template <class Int>
bool find_peaks(const std::byte* scores, int64_t count, std::span<float> peaks) {
  typedef Int Lanes __attribute__((vector_size(16)));  // NOLINT(modernize-use-using): g++ drops it from an alias
  constexpr int kLanes = sizeof(Lanes) / sizeof(Int);
  Int last[Logits::kStretch];  // the last stretch, filled up with its first score
  Lanes least = {};
  bool is_sound = true;
  for (float& peak : peaks) {
    if (count < Logits::kStretch) {
      for (int64_t i = 0; i < Logits::kStretch; ++i)
        std::memcpy(last + i, scores + (i < count ? i : 0) * sizeof(Int), sizeof(Int));
      scores = reinterpret_cast<const std::byte*>(last);
    }
    Lanes most = Lanes{} + std::numeric_limits<Int>::min();
#pragma GCC unroll 16
    for (int i = 0; i < Logits::kStretch / kLanes; ++i, scores += sizeof(Lanes)) {
      Lanes keys;
      std::memcpy(&keys, scores, sizeof(keys));
      keys = flipped<Int>(keys);
      most = keys > most ? keys : most;
      least = keys < least ? keys : least;
    }
    Int top = most[0];
    for (int lane = 1; lane < kLanes; ++lane) top = std::max<Int>(top, most[lane]);
    peak = real_of(flipped<Int, Int>(top));
    is_sound = is_sound && peak <= FLT_MAX;
    count -= Logits::kStretch;
  }
  for (int lane = 0; lane < kLanes; ++lane) is_sound = is_sound && !std::isnan(real_of(flipped<Int, Int>(least[lane])));
  return is_sound;
}

void expect_sound(bool is_sound) {
  if (!is_sound) fail(Code::kInvalidModel, "the model's logits hold NaN or infinity. If it is in float16, try float32");
}

}  // namespace

Logits::Logits(Tensor scores) : count_(scores.count()), peaks_(ceil_div(count_, kStretch)) {
  const bool is_narrow = scores.dtype == DType::kFloat16;
  if (!is_narrow && scores.dtype != DType::kFloat32)
    scores = Tensor::of_doubles(DType::kFloat32, scores.shape, scores.to_doubles());
  expect_sound((is_narrow ? find_peaks<int16_t> : find_peaks<int32_t>)(scores.data(), count_, peaks_));
  is_wide_.resize(peaks_.size(), !is_narrow);
  if (is_narrow) wide_ = Tensor::allocate(DType::kFloat32, {count_});
  (is_narrow ? narrow_ : wide_) = std::move(scores);
}

Logits::Logits(int64_t count, std::span<const int64_t> stretches, Tensor scores)
    : count_(count),
      places_(ceil_div(count, kStretch), -1),
      wide_(std::move(scores)),
      is_wide_(places_.size(), true),
      peaks_(places_.size(), -INFINITY) {
  std::vector<float> peaks(stretches.size());
  expect_sound(find_peaks<int32_t>(wide_.data(), wide_.count(), peaks));
  for (size_t place = 0; place < stretches.size(); ++place) {
    if (stretches[place] >= std::ssize(places_)) continue;
    places_[stretches[place]] = static_cast<int16_t>(place);
    peaks_[stretches[place]] = peaks[place];
  }
  if (places_.size() > stretches.size()) ceiling_ = peaks.back();
}

float* Logits::start_of(int64_t number) {
  const int64_t place = places_.empty() ? number : places_[number];
  return place < 0 ? nullptr : wide_.data<float>() + place * kStretch;
}

std::span<const float> Logits::stretch(int64_t number) {
  static const std::vector<float> lacking(kStretch, -INFINITY);
  if (start_of(number) == nullptr) return lacking;
  const int64_t first = number * kStretch;
  const std::span part(start_of(number), std::min(kStretch, count_ - first));
  if (!is_wide_[number]) {
    std::transform(narrow_.data<uint16_t>() + first, narrow_.data<uint16_t>() + first + part.size(), part.begin(),
                   from_float16);
    is_wide_[number] = true;
  }
  return part;
}

std::span<const float> Logits::all() {
  for (int64_t number = 0; number < std::ssize(peaks_); ++number) stretch(number);
  return {wide_.data<float>(), static_cast<size_t>(count_)};
}

void Logits::set(int64_t token, float logit) {
  if (start_of(token / kStretch) == nullptr) return;
  float& peak = peaks_[token / kStretch];
  if (at(token) == peak || logit > peak) peak = NAN;
  start_of(token / kStretch)[token % kStretch] = logit;
}

void Logits::keep_only(const std::function<bool(int64_t)>& is_allowed) {
  all();
  for (int64_t token = 0; token < count_; ++token) {
    if (!is_allowed(token)) wide_.data<float>()[token] = -INFINITY;
  }
  std::ranges::fill(peaks_, NAN);
}

std::span<const float> Logits::peaks() {
  for (int64_t number = 0; number < std::ssize(peaks_); ++number) {
    if (std::isnan(peaks_[number])) peaks_[number] = std::ranges::max(stretch(number));
  }
  return peaks_;
}

}  // namespace omnifer::generation

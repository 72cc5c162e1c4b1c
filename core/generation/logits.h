// A model's scores for the next token. Choosing one seldom needs more than a few stretches of them, so one quick pass
// finds each stretch's peak, and only those that matter are then read as float32.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/tensor.h"

namespace omnifer::generation {

class Logits {
 public:
  static constexpr int64_t kStretch = 128;

  // Of a dense list of floats on the host, which it may change. Fails with Code::kInvalidModel if there is a NaN or a
  // positive infinity.
  explicit Logits(Tensor scores);
  // Of the stretches with the highest peaks alone, in that order, as float32. All others count as minus infinity.
  Logits(int64_t count, std::span<const int64_t> stretches, Tensor scores);

  // Whether it has all the logits that are at least so high.
  bool knows_from(float least) const { return !ceiling_ || least > *ceiling_; }

  int64_t count() const { return count_; }
  bool holds(int64_t token) const { return token >= 0 && token < count_; }
  float at(int64_t token) { return stretch(token / kStretch)[token % kStretch]; }
  void set(int64_t token, float logit);
  std::span<const float> stretch(int64_t number);

  // These two need all the stretches. This sets the others to minus infinity.
  void keep_only(const std::function<bool(int64_t)>& is_allowed);
  std::span<const float> all();

  // The largest of each stretch.
  std::span<const float> peaks();

 private:
  // Null for a stretch that it lacks.
  float* start_of(int64_t number);

  int64_t count_;
  std::vector<int16_t> places_;   // of each stretch among those that it has, or -1. Empty if it has all in order.
  std::optional<float> ceiling_;  // of those that it lacks
  Tensor narrow_;                 // in float16, if the model's are
  Tensor wide_;
  std::vector<bool> is_wide_;
  std::vector<float> peaks_;  // NaN where one is out of date
};

}  // namespace omnifer::generation

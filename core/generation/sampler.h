// Choosing a token from a model's logits.
#pragma once

#include <random>
#include <span>
#include <unordered_set>
#include <vector>

#include "generation/logits.h"
#include "generation/settings.h"

namespace omnifer::generation {

// The logarithm of the sum of their exponentials.
double log_total(std::span<const float> logits);

// In order: the repetition penalty, the temperature, top-k, top-p and min-p.
class Sampler {
 public:
  // The prompt's tokens count as repetitions too.
  Sampler(const Settings& settings, uint64_t seed, const Ints& prompt);

  // It changes the logits. A token at minus infinity is never chosen. Null, with nothing drawn, if the choice needs
  // stretches that they lack.
  std::optional<int64_t> choose(Logits& logits);

 private:
  struct Candidate {
    float weight;  // first its logit, and then its probability times a constant
    int32_t token;
  };

  bool gather(Logits& logits);
  void keep_nucleus();
  int64_t draw();

  Settings settings_;
  std::mt19937_64 random_;  // the standard fixes its numbers
  std::unordered_set<int64_t> seen_;
  std::vector<Candidate> candidates_;
};

}  // namespace omnifer::generation

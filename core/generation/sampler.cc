// Choosing a token from a model's logits. No setting has the whole vocabulary sorted, unless most of it is likely.
#include "generation/sampler.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/error.h"

namespace omnifer::generation {
namespace {

constexpr auto kLikelier = [](const auto& a, const auto& b) {
  return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
};

}  // namespace

double log_total(std::span<const float> logits) {
  const float most = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - most);
  return most + std::log(total);
}

Sampler::Sampler(const Settings& settings, uint64_t seed, const Ints& prompt) : settings_(settings), random_(seed) {
  if (settings_.repetition_penalty == 1) settings_.repetition_penalty.reset();
  if (settings_.repetition_penalty) seen_.insert(prompt.begin(), prompt.end());
}

std::optional<int64_t> Sampler::choose(Logits& logits) {
  // Such a penalty may raise any token.
  if (settings_.repetition_penalty.value_or(1) < 1 && !logits.knows_from(-INFINITY)) return std::nullopt;
  for (const int64_t token : seen_) {
    if (!logits.holds(token) || std::isinf(logits.at(token))) continue;
    const double logit = logits.at(token);
    const double penalised = logit < 0 ? logit * *settings_.repetition_penalty : logit / *settings_.repetition_penalty;
    logits.set(token, static_cast<float>(std::clamp<double>(penalised, -FLT_MAX, FLT_MAX)));
  }
  const std::span peaks = logits.peaks();
  const int64_t best = std::ranges::max_element(peaks) - peaks.begin();
  const float most = peaks[best];
  if (!logits.knows_from(most)) return std::nullopt;
  if (most == -INFINITY) fail(Code::kInvalidArgument, "no token of the model's is allowed next");

  int64_t token = 0;
  if (const double temperature = settings_.temperature.value_or(0); temperature == 0) {
    const std::span stretch = logits.stretch(best);
    token = best * Logits::kStretch + (std::ranges::find(stretch, most) - stretch.begin());
  } else {
    if (!gather(logits)) return std::nullopt;
    for (Candidate& candidate : candidates_) {
      constexpr double kVanishing = -200;
      candidate.weight = std::exp(static_cast<float>(std::max((candidate.weight - most) / temperature, kVanishing)));
    }
    if (settings_.top_p.value_or(1) < 1) keep_nucleus();
    const double least = settings_.min_p.value_or(0);  // the likeliest has the weight 1
    std::erase_if(candidates_, [&](const Candidate& one) { return one.weight < least || one.weight == 0; });
    token = draw();
  }
  if (settings_.repetition_penalty) seen_.insert(token);
  return token;
}

// None of the top k lies below the k-th highest peak.
bool Sampler::gather(Logits& logits) {
  const int64_t top_k = settings_.top_k.value_or(0);
  const int64_t wanted = top_k > 0 ? std::min(top_k, logits.count()) : logits.count();
  const std::span peaks = logits.peaks();
  float floor = -FLT_MAX;
  if (wanted <= std::ssize(peaks)) {
    std::vector<float> highest(wanted);
    std::ranges::partial_sort_copy(peaks, highest, std::greater());
    floor = std::max(floor, highest.back());
  }
  if (!logits.knows_from(floor)) return false;
  candidates_.clear();
  for (int64_t number = 0; number < std::ssize(peaks); ++number) {
    if (peaks[number] < floor) continue;
    auto token = static_cast<int32_t>(number * Logits::kStretch);
    for (const float logit : logits.stretch(number)) {
      if (logit >= floor) candidates_.push_back({logit, token});
      ++token;
    }
  }
  if (wanted == logits.count()) return true;
  // The order must not depend on the C++ library, or a seed's text would.
  const auto kept = std::min<int64_t>(wanted, std::ssize(candidates_));
  std::ranges::partial_sort(candidates_, candidates_.begin() + kept, kLikelier);
  candidates_.resize(kept);
  return true;
}

// The fewest likeliest that together reach top_p.
void Sampler::keep_nucleus() {
  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.weight;
  // All that are lighter than this together weigh less than what is to be dropped.
  const double light = std::min(1.0, (1 - *settings_.top_p) * total / static_cast<double>(candidates_.size()));
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.weight < light; });
  std::ranges::sort(candidates_, kLikelier);
  size_t kept = 1;
  for (double sum = candidates_[0].weight; kept < candidates_.size() && sum < *settings_.top_p * total; ++kept)
    sum += candidates_[kept].weight;
  candidates_.resize(kept);
}

int64_t Sampler::draw() {
  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.weight;
  double left = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  for (const Candidate& candidate : candidates_) {
    if ((left -= candidate.weight) < 0) return candidate.token;
  }
  return candidates_.back().token;
}

}  // namespace omnifer::generation

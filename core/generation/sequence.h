// One generation under way: from logits to tokens and text, which wait for their reader.
#pragma once

#include <atomic>
#include <cmath>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>

#include "generation/cache.h"
#include "generation/sampler.h"
#include "generation/stops.h"
#include "generation/text.h"

namespace omnifer::generation {

// One token.
struct Piece {
  int64_t token = -1;
  std::string text;  // whole characters, so it may be empty
  double log_probability = NAN;
  const char* finish_reason = "";  // on the last: "end", "stop", "length" or "context"
};

// Whichever thread runs a step uses `context`, `accept` and `fail`. The rest is for any thread.
class Sequence {
 public:
  // The facts outlive it. `openings` are as theirs. With no tokenizer there is no text.
  Sequence(Context start, const Order& order, const Facts& facts, std::vector<Ints> openings,
           const std::optional<Tokenizer>& tokenizer);

  // Chooses the next token, and adds it to the context. Returns whether that was the last.
  bool accept(const Scores& scores, Logits best);
  void fail(std::exception_ptr error);

  void cancel() { cancelled_ = true; }
  bool is_cancelled() const { return cancelled_; }
  // The oldest piece that was not yet taken. After the last of them, it throws what ended the generation.
  std::optional<Piece> take();

  Context context;

 private:
  void forbid(Logits& logits);
  Piece choose(const Scores& scores, Logits& best);
  bool is_end(int64_t token) const { return std::ranges::count(facts_.end_tokens, token) > 0; }

  const Facts& facts_;
  Settings settings_;
  bool log_probabilities_;
  std::deque<Ints> openings_;
  int64_t count_ = 0;  // of the tokens that were chosen, apart from openings
  Sampler sampler_;
  Stops stops_;
  std::optional<Decoding> decoding_;
  std::optional<Grammar> grammar_;

  std::atomic<bool> cancelled_{false};
  std::mutex mutex_;
  std::deque<Piece> pieces_;
  std::exception_ptr error_;
};

}  // namespace omnifer::generation

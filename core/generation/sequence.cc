// One generation under way.
#include "generation/sequence.h"

namespace omnifer::generation {
namespace {

// For a model that states no context, and may never end.
constexpr int64_t kUsualMaxTokens = 4096;

uint64_t fresh_seed() {
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

int64_t likeliest_of(const Ints& tokens, Logits& logits) {
  for (const int64_t token : tokens) {
    if (!logits.holds(token))
      fail(Code::kInvalidModel, "the configuration starts the text with token ", token, ", which the model lacks");
  }
  return std::ranges::max(tokens, {}, [&](int64_t token) { return logits.at(token); });
}

void suppress(const Ints& tokens, Logits& logits) {
  for (const int64_t token : tokens) {
    if (logits.holds(token)) logits.set(token, -INFINITY);
  }
}

}  // namespace

Sequence::Sequence(Context start, const Order& order, const Facts& facts, std::vector<Ints> openings,
                   const std::optional<Tokenizer>& tokenizer)
    : context(std::move(start)),
      facts_(facts),
      settings_(order.settings.over(facts.defaults)),
      log_probabilities_(order.log_probabilities),
      openings_(std::make_move_iterator(openings.begin()), std::make_move_iterator(openings.end())),
      sampler_(settings_, order.seed ? *order.seed : fresh_seed(), context.tokens),
      stops_(order.stops) {
  if (!settings_.max_tokens) settings_.max_tokens = facts.context.value_or(kUsualMaxTokens);
  if (!tokenizer) return;
  // An answer is a text of its own, and a completion goes on from its prompt.
  decoding_.emplace(*tokenizer, order.is_chat() ? Ints() : context.tokens);
  if (order.json_schema || order.regex)
    grammar_.emplace(*tokenizer, order.json_schema ? *order.json_schema : *order.regex, order.json_schema.has_value());
}

void Sequence::forbid(Logits& logits) {
  suppress(facts_.suppressed, logits);
  if (count_ == 0) suppress(facts_.suppressed_at_first, logits);
  if (!grammar_) return;
  const Grammar::Allowed allowed = grammar_->allowed();
  logits.keep_only([&](int64_t token) { return allowed.holds(token) || (allowed.may_end() && is_end(token)); });
  if (!allowed.may_end()) suppress(facts_.end_tokens, logits);
}

Piece Sequence::choose(const Scores& scores, Logits& best) {
  if (!log_probabilities_ && !grammar_) {
    forbid(best);
    if (const std::optional<int64_t> token = sampler_.choose(best)) return {.token = *token};
  }
  Logits logits = scores.fetch_all();
  const std::span given = log_probabilities_ ? logits.all() : std::span<const float>();
  const std::vector<float> own(given.begin(), given.end());
  forbid(logits);
  Piece piece{.token = sampler_.choose(logits).value_or(0)};
  if (log_probabilities_) piece.log_probability = own[piece.token] - log_total(own);
  return piece;
}

bool Sequence::accept(const Scores& scores, Logits best) {
  if (!openings_.empty()) {
    Logits logits = scores.fetch_all();
    context.tokens.push_back(likeliest_of(openings_.front(), logits));
    openings_.pop_front();
    return false;
  }
  Piece piece = choose(scores, best);
  context.tokens.push_back(piece.token);
  ++count_;

  const bool is_text = !is_end(piece.token);
  if (!is_text || (grammar_ && grammar_->add(piece.token))) {
    piece.finish_reason = "end";
  } else if (facts_.context && std::ssize(context.tokens) >= *facts_.context) {
    piece.finish_reason = "context";
  } else if (count_ == settings_.max_tokens) {
    piece.finish_reason = "length";
  }
  bool is_last = *piece.finish_reason != '\0';
  if (decoding_) {
    if (is_text) piece.text = stops_.add(decoding_->add(piece.token));
    if (is_last) piece.text += stops_.add(decoding_->finish());
    if (is_last) piece.text += stops_.rest();
  }
  if (stops_.found()) {
    piece.finish_reason = "stop";
    is_last = true;
  }
  const std::scoped_lock lock(mutex_);
  pieces_.push_back(std::move(piece));
  return is_last;
}

void Sequence::fail(std::exception_ptr error) {
  const std::scoped_lock lock(mutex_);
  error_ = std::move(error);
}

std::optional<Piece> Sequence::take() {
  if (cancelled_) omnifer::fail(Code::kCancelled, "the generation was cancelled");
  const std::scoped_lock lock(mutex_);
  if (pieces_.empty() && error_) std::rethrow_exception(error_);
  if (pieces_.empty()) return std::nullopt;
  Piece piece = std::move(pieces_.front());
  pieces_.pop_front();
  return piece;
}

}  // namespace omnifer::generation

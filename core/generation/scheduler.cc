// Running a generator's sequences together, step by step.
#include "generation/scheduler.h"

#include <chrono>

namespace omnifer::generation {
namespace {

// Long enough for products to run at full speed, and short enough not to hold up the other sequences.
constexpr int64_t kPieceLength = 256;
// A model may have been traced for one row without saying so.
constexpr int kMostFailedBatches = 3;
constexpr std::chrono::milliseconds kLongestWait{50};

bool is_reading(const std::shared_ptr<Sequence>& sequence) { return sequence->context.unread() > 1; }

}  // namespace

Scheduler::Scheduler(std::unique_ptr<Cache> cache, int64_t most_running, std::function<void()> trim)
    : cache_(std::move(cache)), trim_(std::move(trim)), most_running_(most_running) {}

void Scheduler::add(std::shared_ptr<Sequence> sequence) {
  const std::scoped_lock lock(mutex_);
  // Sequences that nobody ever read must not pile up.
  while (!arrivals_.empty() && arrivals_.back()->is_cancelled()) arrivals_.pop_back();
  arrivals_.push_back(std::move(sequence));
}

std::optional<Piece> Scheduler::advance(Sequence& sequence) {
  std::unique_lock lock(mutex_);
  if (auto piece = sequence.take()) return piece;
  if (stepping_) {
    stepped_.wait_for(lock, kLongestWait);
    return sequence.take();
  }
  stepping_ = true;
  waiting_.splice(waiting_.end(), arrivals_);
  lock.unlock();
  std::exception_ptr error;
  try {
    step();
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  stepping_ = false;
  stepped_.notify_all();
  if (error) std::rethrow_exception(error);
  return sequence.take();
}

void Scheduler::step() {
  const Sequences before = running_;
  for (const auto& sequence : before) {
    if (sequence->is_cancelled()) retire(*sequence);
  }
  if (running_.empty()) piece_length_ = kPieceLength;

  // Short prompts share a step, so that those that come together also go on together.
  Sequences served;
  admit();
  for (int64_t left = piece_length_; left > 0; admit()) {
    const auto prompt = std::ranges::find_if(running_, is_reading);
    if (prompt == running_.end()) break;
    // A model that reads no pieces takes the whole prompt, and then any later tokens as it first did.
    const Context& context = served.emplace_back(*prompt)->context;
    const int64_t most = cache_->reads_pieces() ? piece_length_ : context.cached == 0 ? context.prompt_length : 1;
    const int64_t count = std::min(context.unread(), most);
    if (!read({prompt->get()}, count)) return;
    left -= count;
  }

  const Sequences all = running_;  // which keeps those that leave
  std::vector<std::vector<Sequence*>> batches;
  for (const auto& sequence : all) {
    if (is_reading(sequence) || std::ranges::count(served, sequence) > 0) continue;
    const auto fellows = std::ranges::find_if(batches, [&](const auto& batch) {
      return may_batch_ && cache_->batches(batch[0]->context, sequence->context);
    });
    (fellows != batches.end() ? *fellows : batches.emplace_back()).push_back(sequence.get());
  }
  for (const auto& batch : batches) {
    if (!read(batch, 1)) return;
  }
  has_shrunk_ = false;
}

void Scheduler::admit() {
  std::erase_if(waiting_, [](const auto& sequence) { return sequence->is_cancelled(); });
  // One prompt is read at a time, so a later one loses nothing by waiting, and may then reuse its start.
  while (!waiting_.empty() && !is_full_ && length_of(running_) < most_running_ &&
         std::ranges::none_of(running_, is_reading)) {
    Sequence& sequence = *waiting_.front();
    try {
      cache_->admit(sequence.context);
      counts_.reused_tokens += sequence.context.cached;
      running_.splice(running_.end(), waiting_, waiting_.begin());
    } catch (...) {
      if (is_lack_of_memory() && !running_.empty()) {
        is_full_ = true;
      } else if (!is_lack_of_memory() || !relieve_memory(1)) {
        sequence.fail(std::current_exception());
        waiting_.pop_front();
      }
    }
  }
}

bool Scheduler::read(const std::vector<Sequence*>& batch, int64_t count) {
  std::vector<Context*> contexts;
  for (Sequence* sequence : batch) contexts.push_back(&sequence->context);
  Interrupt interrupt;
  interrupt.set_callback([&] { return std::ranges::all_of(batch, &Sequence::is_cancelled); });
  std::vector<Scores> scores;
  try {
    scores = cache_->read(contexts, count, interrupt);
  } catch (...) {
    if (is_lack_of_memory() && relieve_memory(count)) return false;
    const std::exception_ptr error = std::current_exception();
    if (batch.size() > 1) {
      // Only the sequences that fail alone are to blame.
      const bool is_batch_to_blame = std::ranges::all_of(batch, [&](Sequence* one) { return read({one}, 1); });
      if (is_batch_to_blame && ++failed_batches_ == kMostFailedBatches) may_batch_ = false;
    } else {
      batch[0]->fail(error);
      retire(*batch[0]);
    }
    return false;
  }
  if (batch.size() > 1) failed_batches_ = 0;
  ++counts_.runs;
  counts_.read_tokens += count * length_of(batch);
  counts_.largest_batch = std::max(counts_.largest_batch.load(), length_of(batch));
  // Taken first, since a spoilt cache sets all contexts back.
  std::vector<bool> is_ready;
  for (const Sequence* sequence : batch) is_ready.push_back(sequence->context.unread() == 0);
  bool is_sound = true;
  for (size_t i = 0; i < batch.size(); ++i) is_sound = accept(*batch[i], scores[i], is_ready[i]) && is_sound;
  return is_sound;
}

bool Scheduler::accept(Sequence& sequence, const Scores& scores, bool is_ready) {
  bool is_finite = false;
  bool is_last = true;
  try {
    Logits best = scores.best();
    is_finite = true;
    // A piece's logits only show whether it has left NaNs in the cache.
    if (!is_ready) return true;
    ++counts_.generated_tokens;  // before its reader can see the piece
    is_last = sequence.accept(scores, std::move(best));
    if (!is_last) cache_->review(sequence.context);
  } catch (...) {
    sequence.fail(std::current_exception());
  }
  if (is_last) retire(sequence, !is_finite);
  return is_finite;
}

// Each call gives up something more: spare memory, the youngest sequence's place, and then the length of a piece. The
// sequence is read again when its turn comes. Returns false if nothing is left to give.
bool Scheduler::relieve_memory(int64_t count) {
  if (std::exchange(has_shrunk_, true)) {
    if (running_.size() > 1) {
      waiting_.push_front(running_.back());
      retire(*running_.back());
      is_full_ = true;
    } else if (count > 1 && cache_->reads_pieces()) {
      piece_length_ = count / 2;
    } else {
      return has_shrunk_ = false;
    }
  }
  trim_();
  cache_->shrink();
  return true;
}

void Scheduler::retire(Sequence& sequence, bool spoilt) {
  const auto place = std::ranges::find(running_, &sequence, [](const auto& each) { return each.get(); });
  Sequences leaving;
  leaving.splice(leaving.end(), running_, place);
  is_full_ = has_shrunk_ = false;
  cache_->release(sequence.context, spoilt);
}

}  // namespace omnifer::generation

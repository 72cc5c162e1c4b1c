// Running a generator's sequences together, step by step.
//
// It has no thread. A reader that finds no piece runs a step for all sequences, unless another reader is doing so. A
// step admits those that wait, reads a piece of a prompt or some short ones, and then makes one token for every other
// sequence that has been read.
#pragma once

#include <condition_variable>
#include <list>
#include <memory>

#include "generation/sequence.h"

namespace omnifer::generation {

class Scheduler {
 public:
  struct Counts {
    std::atomic<int64_t> runs{0};
    std::atomic<int64_t> read_tokens{0};
    std::atomic<int64_t> reused_tokens{0};
    std::atomic<int64_t> generated_tokens{0};
    std::atomic<int64_t> largest_batch{0};
  };

  // `trim` gives back the memory of the model's runs.
  Scheduler(std::unique_ptr<Cache> cache, int64_t most_running, std::function<void()> trim);

  void add(std::shared_ptr<Sequence> sequence);
  // The sequence's next piece, if it has one now or after one step. It does not wait long for another thread's.
  std::optional<Piece> advance(Sequence& sequence);
  const Counts& counts() const { return counts_; }

 private:
  using Sequences = std::list<std::shared_ptr<Sequence>>;

  void step();
  void admit();
  // These return false if sequences may have been set back, which ends the step.
  bool read(const std::vector<Sequence*>& batch, int64_t count);
  bool accept(Sequence& sequence, const Scores& scores, bool is_ready);
  bool relieve_memory(int64_t count);
  void retire(Sequence& sequence, bool spoilt = false);

  std::mutex mutex_;
  std::condition_variable stepped_;
  bool stepping_ = false;
  Sequences arrivals_;

  // The rest belongs to the thread that is stepping.
  std::unique_ptr<Cache> cache_;
  std::function<void()> trim_;
  const int64_t most_running_;
  Sequences waiting_;
  Sequences running_;       // the oldest first
  int failed_batches_ = 0;  // in a row, and whose sequences were each sound
  bool may_batch_ = true;
  // What lack of memory has changed.
  bool is_full_ = false;  // nothing is admitted until a sequence leaves
  bool has_shrunk_ = false;
  int64_t piece_length_ = 0;
  Counts counts_;
};

}  // namespace omnifer::generation

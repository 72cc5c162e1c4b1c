// What a model remembers of the sequences that it has read, and running it on more of them.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "generation/network.h"

namespace omnifer::generation {

// std::ssize has another type than int64_t on some platforms.
template <class Items>
int64_t length_of(const Items& items) {
  return static_cast<int64_t>(items.size());
}

// Of the exception that is being handled.
inline bool is_lack_of_memory() {
  try {
    throw;
  } catch (const Error& error) {
    return error.code() == Code::kOutOfMemory;
  } catch (const std::bad_alloc&) {
    return true;
  } catch (...) {
    return false;
  }
}

// A sequence, as the model sees it.
struct Context {
  Ints tokens;
  int64_t cached = 0;  // the model has read so many of them. The cache sets it.
  int64_t prompt_length = 0;
  Tensor source;  // an encoder's input

  int64_t unread() const { return length_of(tokens) - cached; }
};

// It serves one thread at a time. A call that throws leaves it usable.
class Cache {
 public:
  virtual ~Cache() = default;

  // Makes a place for the context, with as much of its start as is already known, but never all of it.
  virtual void admit(Context& context) = 0;
  // What it has read may serve a later context, unless it is `spoilt`, and may hold NaNs.
  virtual void release(Context& context, bool spoilt) = 0;
  // For a context that has gained a token. It forgets what it has read of it, if that no longer serves.
  virtual void review(Context& context) = 0;
  // Gives back the memory that no admitted context needs.
  virtual void shrink() = 0;

  // Whether a prompt may be read in several calls.
  virtual bool reads_pieces() const = 0;
  // Whether their next tokens may be read together, and so with any other's that may be with one of them.
  virtual bool batches(const Context& a, const Context& b) const = 0;
  // Reads `count` more tokens of each, which is 1 if there are several. Gives each one's scores for the token after,
  // which last until the next call.
  virtual std::vector<Scores> read(std::span<Context* const> contexts, int64_t count, Interrupt& interrupt) = 0;
};

// Pages that the model writes in place. The arguments outlive the cache.
std::unique_ptr<Cache> make_paged_cache(const Decoder& decoder, const Facts& facts, const Setup& setup);

// For any other model: each sequence keeps the outputs of its last run. `later` and `encoder` may be null.
std::unique_ptr<Cache> make_growing_cache(const Decoder& first, const Decoder* later, const Encoder* encoder,
                                          const Setup& setup);

// How many of the context's tokens, short of the last, `known` starts with.
inline int64_t shared_start(const Ints& known, const Context& context) {
  return std::mismatch(known.begin(), known.end(), context.tokens.begin(), context.tokens.end() - 1).first -
         known.begin();
}

}  // namespace omnifer::generation

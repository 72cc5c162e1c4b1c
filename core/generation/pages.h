// The pages of a cache that a model writes in place. Each of its tensors is [pages, heads, kPageTokens, size]. Past a
// sequence's tokens all is finite, since a mask may only multiply it by zero.
#pragma once

#include "generation/network.h"

namespace omnifer::generation {

// A call that throws leaves the pages as they were.
class Pages {
 public:
  // The arguments outlive it.
  Pages(const Decoder& decoder, const Setup& setup);

  int64_t token_bytes() const { return page_bytes_ / kPageTokens; }
  // One for each of the decoder's states.
  Tensor tensor(size_t state) const;

  // Whether so many are free, after it has grown as far as the memory limit lets it.
  bool try_reserve(int64_t count);
  int64_t take();
  // A page is free again when all who took or shared it have given it back.
  void share(int64_t page) { ++users_[page]; }
  void give_back(int64_t page) { --users_[page]; }
  bool is_shared(int64_t page) const { return users_[page] > 1; }
  void copy(int64_t from, int64_t to);

  // Moves the pages in use to the front, and returns each one's new number.
  Ints compact();
  // Gives back the memory of the free pages at the end. With none in use, nothing that was written stays.
  void trim();

 private:
  int64_t spare_after(int64_t count) const;
  void resize(int64_t count);

  const Decoder& decoder_;
  const Setup& setup_;
  std::unique_ptr<Stream> stream_;
  int64_t page_bytes_ = 0;    // in all the tensors
  int64_t widest_bytes_ = 0;  // in the largest
  std::vector<Tensor> tensors_;
  Ints users_;  // of each page. After a failure a tensor may have more pages than these.
};

}  // namespace omnifer::generation

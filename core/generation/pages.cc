// The pages of a cache that a model writes in place.
#include "generation/pages.h"

#include <limits>
#include <numeric>

#include "generation/cache.h"

namespace omnifer::generation {
namespace {

Tensor some_of(const Tensor& pages, int64_t first, int64_t count) {
  return pages.view({count, pages.shape[1], pages.shape[2], pages.shape[3]}, pages.strides, first * pages.strides[0]);
}

Ints shape_of(const Decoder::State& state, int64_t count) {
  return {count, state.empty_shape[1], kPageTokens, state.empty_shape[3]};
}

}  // namespace

Pages::Pages(const Decoder& decoder, const Setup& setup)
    : decoder_(decoder),
      setup_(setup),
      stream_(setup.device.open_stream(setup.session.kernels)),
      tensors_(decoder.states().size()) {
  for (const Decoder::State& state : decoder.states()) {
    const int64_t bytes = checked_mul(count_of(shape_of(state, 1)), size_of(state.dtype));
    page_bytes_ = checked_add(page_bytes_, bytes);
    widest_bytes_ = std::max(widest_bytes_, bytes);
  }
}

Tensor Pages::tensor(size_t state) const {
  const Tensor& all = tensors_[state];
  return all.shape[0] == length_of(users_) ? all : some_of(all, 0, length_of(users_));
}

// What the memory limit leaves, at the fullest moment of a `resize`.
int64_t Pages::spare_after(int64_t count) const {
  if (setup_.session.memory_limit == 0) return std::numeric_limits<int64_t>::max();
  const int64_t more = checked_mul(std::max<int64_t>(count - length_of(users_), 0), page_bytes_);
  return setup_.session.memory_limit - setup_.session.budget->used() - more -
         std::min(length_of(users_), count) * widest_bytes_;
}

bool Pages::try_reserve(int64_t count) {
  const int64_t needed = length_of(users_) + count - std::ranges::count(users_, 0);
  if (needed <= length_of(users_)) return true;
  const int64_t spare = spare_after(needed);
  if (spare < 0) return false;
  // Room to grow takes no more than half of what the limit leaves, since runs need memory too.
  if (const int64_t ample = needed + needed / 2 + 1; spare_after(ample) >= spare / 2) {
    try {
      resize(ample);
      return true;
    } catch (...) {
      if (!is_lack_of_memory()) throw;
    }
  }
  resize(needed);
  return true;
}

int64_t Pages::take() {
  const auto page = std::ranges::find(users_, 0);
  *page = 1;
  return page - users_.begin();
}

void Pages::copy(int64_t from, int64_t to) {
  for (const Tensor& pages : tensors_) stream_->copy(some_of(pages, from, 1), some_of(pages, to, 1));
  stream_->finish();
}

Ints Pages::compact() {
  Ints numbers(users_.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  Ints users = users_;
  for (int64_t gap = 0, last = length_of(users) - 1; gap < last; --last) {
    while (gap < last && users[gap] > 0) ++gap;
    if (gap == last || users[last] == 0) continue;
    copy(last, gap);
    std::swap(users[gap], users[last]);
    numbers[last] = gap;
  }
  users_ = std::move(users);
  return numbers;
}

void Pages::trim() {
  int64_t count = length_of(users_);
  while (count > 0 && users_[count - 1] == 0) --count;
  if (count == 0) {
    std::ranges::fill(tensors_, Tensor());
    return users_.clear();
  }
  if (spare_after(count) < 0) return;
  try {
    resize(count);
  } catch (...) {
    if (!is_lack_of_memory()) throw;
  }
}

// It goes one tensor at a time, so that only one exists twice.
void Pages::resize(int64_t count) {
  users_.reserve(count);
  const int64_t kept = std::min(count, length_of(users_));
  users_.resize(kept);
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (tensors_[i].memory != nullptr && tensors_[i].shape[0] == count) continue;
    const Decoder::State& state = decoder_.states()[i];
    const int64_t bytes = checked_mul(count_of(shape_of(state, count)), size_of(state.dtype));
    const Memory memory = setup_.session.budget->spend(bytes, [&] { return setup_.device.allocate(bytes); });
    const Tensor pages = Tensor::over(state.dtype, shape_of(state, count), memory, setup_.device.place());
    if (kept > 0) stream_->copy(some_of(tensors_[i], 0, kept), some_of(pages, 0, kept));
    if (count > kept) {
      stream_->copy(Tensor::zeros(state.dtype, shape_of(state, 1)), some_of(pages, kept, 1));
      Tensor zeros = some_of(pages, kept, count - kept - 1);
      zeros.strides[0] = 0;
      if (zeros.count() > 0) stream_->copy(zeros, some_of(pages, kept + 1, count - kept - 1));
    }
    stream_->finish();
    tensors_[i] = pages;
  }
  users_.resize(count);
}

}  // namespace omnifer::generation

// Tensors with their elements, and the sequences and maps made of them.
#include "base/tensor.h"

#include <cstring>
#include <new>
#include <utility>

#include "base/allowance.h"
#include "base/error.h"
#include "base/poll.h"
#include "base/string_store.h"

namespace omnifer {
namespace {

constexpr std::align_val_t kAlignment{64};

Tensor boxed(DType dtype, Ints shape, std::vector<std::string> values) {
  if (count_of(shape) != std::ssize(values)) fail(Code::kInternal, values.size(), " strings do not fill ", shape);
  StringStore store{std::move(values), {}};
  store.pointers.reserve(store.strings.size() + 1);
  for (std::string& text : store.strings) {
    store.pointers.push_back({&text});
    if (store.pointers.size() % 1024 == 0) count_work(4096);
  }
  auto* elements = reinterpret_cast<std::byte*>(store.pointers.data());
  return Tensor::over(dtype, std::move(shape), Memory(elements, std::move(store)));
}

}  // namespace

Memory allocate_host(int64_t bytes) {
  // glibc cannot reuse a freed aligned block for the next of its size, so weights that are loaded one after another
  // would each leave a hole in the heap. Large blocks are therefore aligned here.
  const bool is_large = bytes >= int64_t{1} << 16;
  if (std::cmp_greater(bytes, PTRDIFF_MAX)) fail(Code::kOutOfMemory, bytes, " bytes do not fit the address space");
  const auto size = static_cast<size_t>(bytes > 0 ? bytes : 1);
  constexpr auto kSlack = static_cast<size_t>(kAlignment);
  void* block = is_large ? ::operator new(size + kSlack, std::nothrow) : ::operator new(size, kAlignment, std::nothrow);
  if (block == nullptr) fail(Code::kOutOfMemory, "cannot allocate ", bytes, " bytes of host memory");
  if (!is_large)
    return {static_cast<std::byte*>(block), [](std::byte* start) { ::operator delete(start, kAlignment); }};
  std::byte* start = static_cast<std::byte*>(block) + (kSlack - reinterpret_cast<uintptr_t>(block) % kSlack);
  return {start, [block](std::byte* /*start*/) { ::operator delete(block); }};
}

Tensor Tensor::over(DType dtype, Ints shape, Memory memory, Place place) {
  Ints strides = dense_strides(shape);
  return {dtype, std::move(shape), std::move(strides), std::move(memory), place};
}

Tensor Tensor::allocate(DType dtype, Ints shape) {
  const int64_t count = count_of(shape);
  if (is_boxed(dtype)) {
    Allowance::require_strings(count);
    std::vector<std::string> strings = large_vector<std::string>(count);
    const int bytes = bits_of(dtype) / 8;
    for (int64_t i = 0; i < count && bytes > 0; ++i) {
      strings[i].resize(bytes);
      count_work(4);
    }
    return boxed(dtype, std::move(shape), std::move(strings));
  }
  const int64_t bytes = checked_mul(count, size_of(dtype));
  Allowance::require(bytes);
  return over(dtype, std::move(shape), allocate_host(bytes));
}

Tensor Tensor::zeros(DType dtype, Ints shape) {
  Tensor tensor = allocate(dtype, std::move(shape));
  if (is_boxed(dtype)) return tensor;
  for (int64_t done = 0, bytes = tensor.bytes(); done < bytes; done += kWorkPerPoll) {
    const int64_t more = std::min(kWorkPerPoll, bytes - done);
    std::memset(tensor.data() + done, 0, more);
    count_work(more);
  }
  return tensor;
}

Tensor Tensor::of_strings(Ints shape, std::vector<std::string> values) {
  return boxed(DType::kString, std::move(shape), std::move(values));
}

Tensor Tensor::view(Ints new_shape, Ints new_strides, int64_t offset) const {
  Memory start(memory, data() + offset * size_of(dtype));
  return {dtype, std::move(new_shape), std::move(new_strides), std::move(start), place, read_only};
}

Tensor Tensor::reshaped(Ints new_shape) const {
  Tensor tensor = over(dtype, std::move(new_shape), memory, place);
  tensor.read_only = read_only;
  return tensor;
}

Tensor Tensor::clone() const {
  if (is_boxed(dtype)) {
    Allowance::require_strings(count());
    std::vector<Box> pointers(count());
    copy_to_dense(*this, reinterpret_cast<std::byte*>(pointers.data()));
    int64_t characters = 0;
    for (const Box box : pointers) characters = checked_add(characters, std::ssize(*box.text));
    Allowance::require_strings(count(), characters);
    std::vector<std::string> strings;
    strings.reserve(pointers.size());
    for (const Box box : pointers) count_work(32 + std::ssize(strings.emplace_back(*box.text)));
    return boxed(dtype, shape, std::move(strings));
  }
  Tensor copy = allocate(dtype, shape);
  copy_to_dense(*this, copy.data());
  return copy;
}

Tensor Tensor::contiguous() const { return dense() ? *this : clone(); }

void append(std::string& text, const Tensor& tensor) { text += cat(tensor.dtype, tensor.shape); }

Datum::Datum(Tensor value) : kind(Kind::kTensor), tensor(std::move(value)) {}

Datum Datum::sequence(std::vector<Datum> items) {
  Datum datum;
  datum.kind = Kind::kSequence;
  datum.items = std::make_shared<std::vector<Datum>>(std::move(items));
  return datum;
}

Datum Datum::map(Tensor keys, Tensor values) {
  Datum datum = sequence({std::move(keys), std::move(values)});
  datum.kind = Kind::kMap;
  return datum;
}

void append(std::string& text, const Datum& datum) {
  switch (datum.kind) {
    case Datum::Kind::kNone: text += "none"; break;
    case Datum::Kind::kTensor: append(text, datum.tensor); break;
    case Datum::Kind::kSequence: text += cat("a sequence of ", datum.items->size()); break;
    case Datum::Kind::kMap: text += "a map"; break;
  }
}

}  // namespace omnifer

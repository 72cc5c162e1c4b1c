// Gathering rows of several stacks into one.
#include "generation/stack.h"

#include <algorithm>

namespace omnifer::generation {
namespace {

// A row of a dense tensor, as [blocks, length, width], and the part of each block that is the row's own.
struct Part {
  Tensor tensor;
  int64_t row = 0;
  int64_t start = 0;
  int64_t length = 0;
};

// Along `axis` each part is padded with zeros to the longest. With no such axis, that is the last, and they are equal.
Tensor joined(const std::vector<Part>& parts, int axis, bool pads_left, const Setup& setup, Stream& stream) {
  Ints shape = parts[0].tensor.shape;
  shape[0] = std::ssize(parts);
  const int64_t longest = shape[axis] = std::ranges::max(parts, {}, &Part::length).length;
  const int64_t blocks = count_of(Ints(shape.begin() + 1, shape.begin() + axis));
  const int64_t width = count_of(Ints(shape.begin() + axis + 1, shape.end()));
  const DType dtype = parts[0].tensor.dtype;
  const int64_t bytes = checked_mul(count_of(shape), size_of(dtype));
  const Memory memory = setup.session.budget->spend(bytes, [&] { return setup.device.allocate(bytes); });
  Tensor result = Tensor::over(dtype, shape, memory, setup.device.place());

  for (int64_t row = 0; row < shape[0]; ++row) {
    const auto& [tensor, source, start, length] = parts[row];
    const auto run = [&](const Tensor& of, int64_t block, int64_t from, int64_t count) {
      return of.view({count * width}, {1}, (block * of.shape[axis] + from) * width);
    };
    if (blocks * longest * width == 0) break;
    if (length == longest && tensor.shape[axis] == longest) {
      stream.copy(run(tensor, source * blocks, 0, blocks * longest), run(result, row * blocks, 0, blocks * longest));
      continue;
    }
    const int64_t gap = longest - length;
    const Tensor zeros = Tensor::zeros(dtype, {gap * width});
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t target = row * blocks + block;
      if (length > 0)
        stream.copy(run(tensor, source * blocks + block, start, length),
                    run(result, target, pads_left ? gap : 0, length));
      if (gap > 0) stream.copy(zeros, run(result, target, pads_left ? 0 : length, gap));
    }
  }
  return result;
}

}  // namespace

std::shared_ptr<const Stack> stack_up(std::span<const StackRow> rows, const Decoder& decoder, const Setup& setup,
                                      Stream& stream) {
  const std::shared_ptr<const Stack>& first = rows[0].stack;
  bool is_whole = rows.size() == first->lengths.size();
  for (int64_t i = 0; i < std::ssize(rows); ++i) is_whole = is_whole && rows[i].stack == first && rows[i].number == i;
  if (is_whole) return first;

  const auto made = std::make_shared<Stack>();
  for (const auto& [stack, number] : rows) {
    made->lengths.push_back(stack->lengths[number]);
    made->source_lengths.push_back(stack->source_lengths[number]);
  }
  // `tensor_of` picks it from a stack. An `axis` of 0 says that it has no length.
  const auto join = [&](const auto& tensor_of, int axis, bool of_source) {
    const bool pads_left = !of_source && decoder.batching() == Batching::kPaddedLeft;
    const int along = axis > 0 ? axis : 1;
    std::vector<Part> parts;
    for (const auto& [stack, number] : rows) {
      const Tensor& tensor = tensor_of(*stack);
      const Ints& lengths = of_source ? stack->source_lengths : stack->lengths;
      bool fits = tensor.rank() > along && tensor.shape[0] == std::ssize(lengths) && tensor.dense();
      if (fits && !parts.empty()) {
        Ints shape = parts[0].tensor.shape;
        shape[0] = tensor.shape[0];
        shape[along] = axis > 0 ? tensor.shape[along] : shape[along];
        fits = shape == tensor.shape && parts[0].tensor.dtype == tensor.dtype;
      }
      if (!fits) fail(Code::kUnsupported, "the decoder's state ", tensor, " has no row for each sequence");
      // A sliding window may have cut off the row's padding, and then its start.
      const bool is_padded = axis > 0 && lengths[number] < std::ranges::max(lengths);
      const int64_t length = is_padded ? std::min(lengths[number], tensor.shape[along]) : tensor.shape[along];
      parts.push_back({tensor, number, pads_left ? tensor.shape[along] - length : 0, length});
    }
    return joined(parts, along, pads_left, setup, stream);
  };
  for (const Decoder::State& state : decoder.states()) {
    const auto tensor_of = [&](const Stack& stack) -> const Tensor& { return stack.states.at(state.name); };
    const auto free = std::ranges::find(state.empty_shape, 0);
    const auto axis = static_cast<int>(free == state.empty_shape.end() ? 0 : free - state.empty_shape.begin());
    made->states[state.name] = join(tensor_of, axis, is_of_source(state.name));
  }
  if (decoder.reads_encoder())
    made->encoded = join([](const Stack& stack) -> const Tensor& { return stack.encoded; }, 1, true);
  stream.finish();
  return made;
}

}  // namespace omnifer::generation

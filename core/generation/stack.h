// The states of several sequences as the rows of one tensor each, for a decoder that is run as it was exported.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "generation/network.h"

namespace omnifer::generation {

// What one run leaves. Nothing changes it afterwards.
struct Stack {
  std::map<std::string, Tensor> states;  // by their outputs' names
  Tensor encoded;
  Ints lengths;         // how many tokens each row holds
  Ints source_lengths;  // of each row of an encoder's output, which is padded on the right
};

struct StackRow {
  std::shared_ptr<const Stack> stack;
  int64_t number = 0;
};

// A stack of these rows, with what the decoder reads. It is their own, if they are the whole of that and in order.
std::shared_ptr<const Stack> stack_up(std::span<const StackRow> rows, const Decoder& decoder, const Setup& setup,
                                      Stream& stream);

}  // namespace omnifer::generation

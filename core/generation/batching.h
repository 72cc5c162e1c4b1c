// Judging whether a decoder gives each row of a batch what it gives that row alone.
#pragma once

#include <cstdint>

#include "onnx/parsed.h"

namespace omnifer::generation {

// Which sequences may share a run of the decoder as it was exported.
enum class Batching : uint8_t {
  kNone,
  kEqualLengths,
  kPaddedLeft,   // any, if their caches end together
  kPaddedRight,  // any, if their caches start together
};

Batching judge_batching(const onnx::ParsedGraph& graph);

}  // namespace omnifer::generation

// Tracing a convolution's pixels back through the steps that padded or enlarged its picture.
#pragma once

#include <optional>

#include "cuda/kernels/neighbours_arguments.cuh"
#include "cuda/runtime/launch.h"

namespace omnifer::cuda {

// Whether the node only repeats or picks whole pixels: it is a copy with a repeated axis, or a gather whose indices
// each run along one axis.
bool moves_pixels(const Node& node);

// `steps` are such a copy, such a gather, or both in that order, and `picture` is the last one's output. Null unless
// each of its axes can be traced on its own, to aligned runs of channels that lie within 32 bits of their item.
std::optional<Pixels> trace_pixels(std::span<const Step> steps, const Operand& picture, Launcher& launcher);

}  // namespace omnifer::cuda

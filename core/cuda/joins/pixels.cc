// Tracing a convolution's pixels back through the steps that padded or enlarged its picture.
#include "cuda/joins/pixels.h"

#include <algorithm>

#include "graph/views.h"

namespace omnifer::cuda {
namespace {

// From an axis of the gather's output to one of its data.
bool undo_gather(const Call& gather, PixelAxis& axis) {
  const Operand& output = gather.outputs[0];
  int own = 0;
  while (own < output.rank() && (output.shape[own] != axis.size || output.strides[own] != axis.stride)) ++own;
  if (own == output.rank()) return false;
  const Operand& data = gather.inputs[0];
  axis.stride = data.strides[own];
  for (int i = 1; i < std::ssize(gather.inputs); ++i) {
    const Operand& index = gather.inputs[i];
    if (index.strides[own] == 0) continue;
    if (axis.stride != 0 || axis.table != nullptr) return false;
    const int indexed = output.rank() + i - 1;
    axis = {axis.size, index.data, index.strides[own], data.shape[indexed], 1, data.strides[indexed]};
  }
  return true;
}

// From an axis of the copy's output to one of its input. It lies within one of those, or spans one and its repetitions.
bool undo_copy(const Call& copy, PixelAxis& axis) {
  const Operand& output = copy.outputs[0];
  const Operand& input = copy.inputs[0];
  int64_t stride = axis.stride;
  int64_t count = axis.extent;
  for (int own = output.rank() - 1; own >= 0 && stride > 0; --own) {
    const int64_t span = output.shape[own] * output.strides[own];
    if (stride >= span) continue;
    if (stride % output.strides[own] != 0) return false;
    if (span % (stride * count) == 0) {
      axis.stride = stride / output.strides[own] * input.strides[own];
      return true;
    }
    if (input.strides[own] != 0 || span % stride != 0 || count % (span / stride) != 0) return false;
    axis.repeat *= span / stride;
    count /= span / stride;
    stride = span;
  }
  return axis.stride == 0;
}

}  // namespace

bool moves_pixels(const Node& node) {
  if (node.inputs.empty() || node.inputs[0].dtype() != node.outputs[0].dtype || node.seat.pitch != 0) return false;
  const auto varying_axes = [](const Value& x) {
    int count = 0;
    for (int axis = 0; axis < x.rank(); ++axis) count += is_constant_along(x, axis) ? 0 : 1;
    return count;
  };
  if (node.kind() == Kind::kMap) {
    const Value& input = node.inputs[0];
    const auto size_ones = std::ranges::count(input.shape, Dim(1));
    return is_identity(node.primitive->expr) && varying_axes(input) + size_ones < input.rank();
  }
  return node.kind() == Kind::kGather && std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](const Value& x) {
           return x.dtype() == DType::kInt64 && varying_axes(x) == 1 && x.strides.back() == 0;
         });
}

std::optional<Pixels> trace_pixels(std::span<const Step> steps, const Operand& picture, Launcher& launcher) {
  // Those of the picture, with three spatial ones.
  std::vector<PixelAxis> axes;
  for (int axis = 0; axis < picture.rank(); ++axis) {
    const int64_t size = picture.shape[axis];
    axes.push_back({.size = size, .extent = size, .repeat = 1, .stride = size > 1 ? picture.strides[axis] : 0});
  }
  if (axes.size() == 4) axes.insert(axes.begin() + 1, {.size = 1, .extent = 1, .repeat = 1});

  const std::byte* start = picture.data;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const Call& call = step->call;
    const bool gathers = step->node->kind() == Kind::kGather;
    if (start != call.outputs[0].data) return std::nullopt;
    for (PixelAxis& axis : axes) {
      if (axis.size > 1 && !(gathers ? undo_gather : undo_copy)(call, axis)) return std::nullopt;
    }
    const auto tables = axes.size() - std::ranges::count(axes, nullptr, &PixelAxis::table);
    if (gathers && tables + 1 != call.inputs.size()) return std::nullopt;
    start = call.inputs[0].data;
  }

  const PixelAxis item = axes.front();
  const PixelAxis channel = axes.back();
  const int64_t chunk = 16 / size_of(picture.dtype);
  const auto is_plain = [](const PixelAxis& axis) { return axis.table == nullptr && axis.repeat == 1; };
  if (!is_plain(item) || !is_plain(channel) || channel.stride != 1 || word_of(start) % 16 != 0 ||
      item.stride % chunk != 0)
    return std::nullopt;
  int64_t reach = 0;
  for (const PixelAxis& axis : std::span(axes).subspan(1, 3)) {
    reach += axis.extent * axis.stride;
    if (axis.stride < 0 || axis.stride % chunk != 0 || reach > INT32_MAX / 2) return std::nullopt;
  }
  return Pixels{start,
                item.stride,
                {axes[3], axes[2], axes[1]},
                launcher.fault_address(),
                launcher.fault_origin(*steps.back().node)};
}

}  // namespace omnifer::cuda

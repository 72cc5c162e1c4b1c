// Overlap-add. A task is a piece of one line of the output, along the last spatial axis, or a few short lines. It stays
// in the cache while each tap that reaches it adds runs of evenly spaced pixels.
#include "graph/overlap_add.h"

#include "cpu/blend.h"
#include "cpu/epilogue.h"
#include "cpu/kernel.h"
#include "cpu/map.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kTaskElements = 1 << 12;

// ceil(a / b) for a positive b, but at least zero.
int64_t steps_to_reach(int64_t a, int64_t b) { return a <= 0 ? 0 : b == 1 ? a : ceil_div(a, b); }

template <class T>
struct Piece {
  const OverlapAdd& overlap;
  const Call& call;
  int64_t position[kMaxRank];  // of its first pixel, along the spatial axes
  int64_t lines;
  PixelRun<T> line;  // the first. The others follow it.

  // Adds what falls on the piece from the patches at `from`, whose axes before this one are settled. Once the lines'
  // axis is, `reached` lines from `first_line` on are those that get something.
  void add_taps(int axis, const T* from, int64_t first_line = 0, int64_t reached = 1) const {
    const Operand& patches = call.inputs[0];
    const int axes = overlap.spatial_axes();
    const int64_t extent = axis + 1 == axes ? line.pixels : axis + 2 == axes ? lines : 1;
    const int64_t stride = overlap.window.strides[axis];
    const int64_t pixel_stride = patches.strides[1 + axis];
    for (int64_t tap = 0; tap < patches.shape[1 + axes + axis]; ++tap) {
      // Pixel q of the input falls on the piece's pixel q * stride - shift.
      const int64_t shift = position[axis] + call.sizes[axis] - tap * overlap.window.dilations[axis];
      const int64_t begin = steps_to_reach(shift, stride);
      const int64_t count = std::min(steps_to_reach(shift + extent, stride), patches.shape[1 + axis]) - begin;
      count_work(8 + std::max<int64_t>(count, 0) * reached * line.channels);
      if (count <= 0) continue;
      const T* first = from + begin * pixel_stride + tap * patches.strides[1 + axes + axis];
      if (axis + 1 < axes) {
        add_taps(axis + 1, first, begin * stride - shift, count);
        continue;
      }
      const int64_t line_step = axes > 1 ? overlap.window.strides[axis - 1] * line.pixels * line.stride : 0;
      PixelRun<T> sums{line.first + (first_line * line.pixels + begin * stride - shift) * line.stride,
                       stride * line.stride, count, line.channels};
      for (int64_t i = 0; i < reached; ++i, sums.first += line_step, first += patches.strides[axis])
        add_pixels(sums, first, pixel_stride, patches.strides.back());
    }
  }
};

template <class T>
class OverlapAddKernel final : public CpuKernel {
 public:
  explicit OverlapAddKernel(const Node& node)
      : CpuKernel("overlap add", Denormals::kKeep),
        overlap_(node.primitive->as<OverlapAdd>()),
        widen_(Routine::conversion(node.inputs[0].dtype(), compute_type(node.inputs[0].dtype()))),
        epilogue_(node, Epilogue::Residual::kInProgram) {}

  void run(const Call& call, Team& team) const override {
    const Operand& patches = call.inputs[0];
    const Ints& shape = call.outputs[0].shape;
    const int last = overlap_.spatial_axes();
    const int64_t channels = shape.back();
    const T* data = reals_in_same_places<T>(widen_, patches, team.left, team);
    const Ending ending = epilogue_.bind(call, team);
    const int64_t pitch = ending.rest == nullptr ? channels : padded(channels);
    const int64_t width = even_part(shape[last], std::max<int64_t>(8, kTaskElements / pitch));
    const int64_t across = ceil_div(shape[last], width);
    const int64_t all_lines = last > 1 ? shape[last - 1] : 1;
    const int64_t height = across > 1 ? 1 : even_part(all_lines, std::max<int64_t>(1, kTaskElements / (width * pitch)));
    const int64_t down = ceil_div(all_lines, height);

    ScratchPlan plan;
    const auto room = plan.add<T>(ending.rest == nullptr ? 0 : height * width * pitch);
    const auto rest = plan.add<std::byte>(ending.scratch_bytes());
    const int threads = team.threads_for(static_cast<double>(patches.count() + call.outputs[0].count()) / 2);
    const int64_t sheets = count_between(shape, 0, last) / all_lines;
    team.run(sheets * down * across, threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
      const int64_t top = task / across % down * height;
      int64_t line = task / (across * down) * all_lines + top;
      const int64_t start = task % across * width;
      const int64_t pixel = line * shape[last] + start;
      T* first = ending.rest == nullptr ? reinterpret_cast<T*>(ending.output.at(pixel, 0)) : room.in(scratch);
      Piece<T> piece{overlap_,
                     call,
                     {},
                     std::min(height, all_lines - top),
                     {first, pitch, std::min(width, shape[last] - start), channels}};
      piece.position[last - 1] = start;
      for (int axis = last - 1; axis > 0; line /= shape[axis--]) piece.position[axis - 1] = line % shape[axis];

      const PixelRun<T> sums{first, pitch, piece.lines * piece.line.pixels, channels};
      start_pixels(sums, reinterpret_cast<const T*>(ending.bias));
      piece.add_taps(0, data + line * patches.strides[0]);
      if constexpr (std::is_same_v<T, float>) {
        if (ending.finish.clamps) finish_pixels(sums, ending.finish);
      }
      if (ending.rest != nullptr)
        ending.run_rest({pixel, sums.pixels, 0, channels}, reinterpret_cast<const float*>(first), pitch * ending.span,
                        rest.in(scratch));
    });
  }

 private:
  const OverlapAdd& overlap_;
  Routine widen_;
  Epilogue epilogue_;
};

}  // namespace

KernelPointer make_overlap_add(const Node& node) {
  const DType type = compute_type(node.inputs[0].dtype());
  if (type == DType::kFloat32) return std::make_unique<OverlapAddKernel<float>>(node);
  return type == DType::kFloat64 ? std::make_unique<OverlapAddKernel<double>>(node) : nullptr;
}

}  // namespace omnifer::cpu

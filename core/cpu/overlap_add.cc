// Overlap-add. A task is a piece of one line of the output, along the last spatial axis. It stays in the cache while
// each tap that reaches it adds a run of evenly spaced pixels.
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

struct Piece {
  const OverlapAdd& overlap;
  const Call& call;
  int64_t position[kMaxRank];  // of its first pixel, along the spatial axes
  PixelRun sums;

  // Adds what falls on the piece from the patches at `from`, whose axes before this one are settled.
  void add_taps(int axis, const float* from) const {
    const Operand& patches = call.inputs[0];
    const int axes = overlap.spatial_axes();
    const bool is_last = axis + 1 == axes;
    const int64_t stride = overlap.window.strides[axis];
    const int64_t pixel_stride = patches.strides[1 + axis];
    for (int64_t tap = 0; tap < patches.shape[1 + axes + axis]; ++tap) {
      // Pixel q of the input falls on the piece's pixel q * stride - shift.
      const int64_t shift = position[axis] + call.sizes[axis] - tap * overlap.window.dilations[axis];
      const int64_t begin = steps_to_reach(shift, stride);
      const int64_t end =
          std::min(steps_to_reach(shift + (is_last ? sums.pixels : 1), stride), patches.shape[1 + axis]);
      count_work(8 + std::max<int64_t>(end - begin, 0) * sums.channels);
      if (begin >= end) continue;
      const float* first = from + begin * pixel_stride + tap * patches.strides[1 + axes + axis];
      if (is_last) {
        const PixelRun reached{sums.first + (begin * stride - shift) * sums.stride, stride * sums.stride, end - begin,
                               sums.channels};
        add_pixels(reached, first, pixel_stride, patches.strides.back());
      } else {
        add_taps(axis + 1, first);
      }
    }
  }
};

class OverlapAddKernel final : public CpuKernel {
 public:
  explicit OverlapAddKernel(const Node& node)
      : CpuKernel("overlap add", Denormals::kKeep),
        overlap_(node.primitive->as<OverlapAdd>()),
        widen_(Routine::conversion(node.inputs[0].dtype(), DType::kFloat32)),
        epilogue_(node, Epilogue::Residual::kInProgram) {}

  void run(const Call& call, Team& team) const override {
    const Operand& patches = call.inputs[0];
    const Ints& shape = call.outputs[0].shape;
    const int last = overlap_.spatial_axes();
    const int64_t channels = shape.back();
    const float* data = floats_in_same_places(widen_, patches, team.left, team);
    const Ending ending = epilogue_.bind(call, team);
    const int64_t pitch = ending.rest == nullptr ? channels : padded(channels);
    const int64_t width = even_part(shape[last], std::max<int64_t>(8, kTaskElements / pitch));
    const int64_t across = ceil_div(shape[last], width);

    ScratchPlan plan;
    const auto sums = plan.add<float>(ending.rest == nullptr ? 0 : width * pitch);
    const auto rest = plan.add<std::byte>(ending.scratch_bytes());
    const int threads = team.threads_for(static_cast<double>(patches.count() + call.outputs[0].count()) / 2);
    team.run(count_between(shape, 0, last) * across, threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
      int64_t line = task / across;
      const int64_t start = task % across * width;
      const int64_t pixel = line * shape[last] + start;
      float* first = ending.rest == nullptr ? ending.output_at(pixel, 0) : sums.in(scratch);
      Piece piece{overlap_, call, {}, {first, pitch, std::min(width, shape[last] - start), channels}};
      piece.position[last - 1] = start;
      for (int axis = last - 1; axis > 0; line /= shape[axis--]) piece.position[axis - 1] = line % shape[axis];

      start_pixels(piece.sums, ending.bias);
      piece.add_taps(0, data + line * patches.strides[0]);
      if (ending.finish.clamps) finish_pixels(piece.sums, ending.finish);
      if (ending.rest != nullptr)
        ending.run_rest({pixel, piece.sums.pixels, 0, channels}, first, pitch, rest.in(scratch));
    });
  }

 private:
  const OverlapAdd& overlap_;
  Routine widen_;
  Epilogue epilogue_;
};

}  // namespace

KernelPointer make_overlap_add(const Node& node) {
  return compute_type(node.inputs[0].dtype()) == DType::kFloat32 ? std::make_unique<OverlapAddKernel>(node) : nullptr;
}

}  // namespace omnifer::cpu

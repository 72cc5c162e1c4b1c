// Convolution with few outputs in a group, which would leave most of a product's lanes idle.
//
// A task is a band of one sheet of the output (its last two spatial axes) and a few groups. It copies the input under
// the band to a plane for each channel, tap of the outer axes, and phase of the strides. Planes and results have one
// pitch, so each tap is then one offset along a whole plane.
#include <cstring>

#include "cpu/copy.h"
#include "cpu/epilogue.h"
#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/planar.h"
#include "cpu/window.h"
#include "runtime/weights.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kTaskFloats = 1 << 16;  // of the planes
constexpr int64_t kMostPlaneFloats = 1 << 20;
constexpr int64_t kWidestBand = 512;

// One of the last two spatial axes.
struct Course {
  Course(const Window& window, const Ints& filter, int from_end)
      : axis(static_cast<int>(filter.size()) - 1 - from_end),
        stride(window.strides[axis - 1]),
        dilation(window.dilations[axis - 1]),
        taps(filter[axis]),
        halo((taps - 1) * dilation / stride) {}

  int axis;
  int64_t stride, dilation, taps;
  int64_t halo;  // how much longer a plane is than its band
};

// How one call is cut.
struct Bands {
  int64_t height, width;
  int64_t pitch, plane;  // in floats
  int64_t groups;        // of a task
};

class PlanarKernel final : public CpuKernel {
 public:
  PlanarKernel(const Node& node, Weights& weights)
      : CpuKernel("planar conv", Denormals::kFlush),
        conv_(node.primitive->as<Conv>()),
        filter_(*fixed_sizes(node.inputs[1].shape)),
        down_(conv_.window, filter_, 2),
        along_(conv_.window, filter_, 1),
        inputs_(filter_.back()),
        outputs_(filter_[0] / conv_.groups),
        sheets_(count_between(filter_, 1, down_.axis)),
        terms_(count_of(filter_) / filter_[0]),
        widen_(Routine::conversion(node.inputs[0].dtype(), DType::kFloat32)),
        epilogue_(node, Epilogue::Residual::kInProgram) {
    // As [inputs, taps..., all outputs], so that one term after another reads the same plane.
    weights_ = weights.packed(node.inputs[1], "planar", [&](const Tensor& filter) {
      Strides strides(filter_, 1);
      for (int64_t& stride : std::span(strides.of_axis, strides.rank)) stride *= filter_[0];
      strides.of_axis[0] = 1;
      strides.of_axis[strides.rank - 1] = strides.count;
      Memory memory = weights.allocate(filter.count() * 4);
      Team alone(1);
      convert_into(Routine::conversion(filter.dtype, DType::kFloat32), Operand::of(filter), memory.get(), 4, strides,
                   alone);
      return memory;
    });
  }

  bool owns(size_t input) const override { return input == 1; }

  void run(const Call& call, Team& team) const override {
    const Ints& shape = call.outputs[0].shape;
    const float* input = floats_in_same_places(widen_, call.inputs[0], team.left, team);
    const Ending ending = epilogue_.bind(call, team);
    const Bands bands = bands_for(shape[down_.axis], shape[along_.axis]);
    const int64_t* offsets = list_offsets(bands, team);
    const int64_t result_plane = padded(bands.height * bands.pitch) + kPlaneSlack + kChunk;
    ScratchPlan plan;
    const auto planes = plan.add<float>(plane_count(bands.groups) * bands.plane + kPlaneSlack + bands.pitch);
    const auto results = plan.add<float>(bands.groups * outputs_ * result_plane);
    const auto pixels = plan.add<float>(bands.width * padded(bands.groups * outputs_));
    const auto rest = plan.add<std::byte>(ending.scratch_bytes());

    const int64_t blocks = ceil_div(conv_.groups, bands.groups);
    const int64_t across = ceil_div(shape[along_.axis], bands.width);
    const int64_t deep = ceil_div(shape[down_.axis], bands.height);
    const int64_t tasks = count_between(shape, 0, down_.axis) * deep * across * blocks;
    const int threads =
        team.threads_for(static_cast<double>(call.outputs[0].count()) * static_cast<double>(terms_ + 16) / 12);
    team.run(tasks, threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
      const int64_t group = task % blocks * bands.groups;
      const int64_t groups = std::min(bands.groups, conv_.groups - group);
      const int64_t x = task / blocks % across * bands.width;
      const int64_t y = task / (blocks * across) % deep * bands.height;
      const int64_t sheet = task / (blocks * across * deep);
      const Region band{y, std::min(bands.height, shape[down_.axis] - y), x,
                        std::min(bands.width, shape[along_.axis] - x)};
      copy_planes(call, input + group * inputs_ * call.inputs[0].strides.back(), groups, sheet, band, bands,
                  planes.in(scratch));

      const int64_t first = group * outputs_;
      const int64_t channels = groups * outputs_;
      for (int64_t c = 0, count = 0; c < channels; c += count) {
        count = std::min(even_part(outputs_, kMostPlanes), outputs_ - c % outputs_);
        sum_planes({planes.in(scratch) + c / outputs_ * inputs_ * bands.plane, offsets, terms_,
                    reinterpret_cast<const float*>(weights_.get()) + first + c, filter_[0],
                    ending.bias == nullptr ? nullptr : ending.bias + first + c, ending.finish, static_cast<int>(count),
                    (band.rows - 1) * bands.pitch + band.columns, results.in(scratch) + c * result_plane,
                    result_plane});
        count_work(terms_ * band.rows * bands.pitch / 4);
      }

      for (int64_t row = 0; row < band.rows; ++row) {
        const int64_t pixel = (sheet * shape[down_.axis] + y + row) * shape[along_.axis] + x;
        const Plane line{reinterpret_cast<std::byte*>(results.in(scratch) + row * bands.pitch), 1, result_plane};
        float* to = ending.rest == nullptr ? ending.output_at(pixel, first) : pixels.in(scratch);
        const int64_t pitch = ending.rest == nullptr ? ending.output.rows.stride() : padded(channels);
        copy_plane(line, 4, band.columns, channels, reinterpret_cast<std::byte*>(to), pitch);
        if (ending.rest != nullptr)
          ending.run_rest({pixel, band.columns, first, channels}, to, pitch, rest.in(scratch));
      }
    });
  }

 private:
  int64_t plane_count(int64_t groups) const { return sheets_ * down_.stride * along_.stride * groups * inputs_; }

  Bands bands_for(int64_t height, int64_t width) const {
    Bands bands{};
    // A task takes whole cache lines of a pixel's channels.
    bands.groups = std::min(conv_.groups, ceil_div(kChunk, std::min(inputs_, outputs_)));
    const int64_t room = kTaskFloats / plane_count(bands.groups);
    const int64_t least_height = std::min(height, 2 * down_.halo + 1);
    const int64_t fitting = room / (least_height + down_.halo) - along_.halo;
    bands.width = even_part(
        width, std::max(std::min(fitting, height == 1 ? 8 * kWidestBand : kWidestBand), 4 * along_.halo + kChunk));
    bands.pitch = bands.width + along_.halo;
    bands.height =
        even_part(height, std::max(least_height, std::min(room, kTaskFloats / 8) / bands.pitch - down_.halo));
    bands.plane = padded((bands.height + down_.halo) * bands.pitch) | kChunk;
    return bands;
  }

  // The planes lie as [sheet, phase down, phase along, channel].
  const int64_t* list_offsets(const Bands& bands, Team& team) const {
    auto* offsets = team.offsets.hold<int64_t>(terms_);
    for (int64_t tap = 0; tap < terms_ / inputs_; ++tap) {
      const int64_t x = tap % along_.taps * along_.dilation;
      const int64_t y = tap / along_.taps % down_.taps * down_.dilation;
      const int64_t phase =
          (tap / (along_.taps * down_.taps) * down_.stride + y % down_.stride) * along_.stride + x % along_.stride;
      for (int64_t c = 0; c < inputs_; ++c) {
        offsets[c * (terms_ / inputs_) + tap] =
            (phase * bands.groups * inputs_ + c) * bands.plane + y / down_.stride * bands.pitch + x / along_.stride;
      }
    }
    return offsets;
  }

  // Where the input's sheet under a tap of the outer axes starts, or null if that is padding.
  const float* sheet_under(const Call& call, const float* input, int64_t sheet, int64_t tap) const {
    const Operand& image = call.inputs[0];
    for (int axis = down_.axis - 1; axis > 0; --axis) {
      const int64_t size = call.outputs[0].shape[axis];
      const int64_t at = sheet % size * conv_.window.strides[axis - 1] +
                         tap % filter_[axis] * conv_.window.dilations[axis - 1] - padding_before(call)[axis - 1];
      if (at < 0 || at >= image.shape[axis]) return nullptr;
      input += at * image.strides[axis];
      sheet /= size;
      tap /= filter_[axis];
    }
    return input + sheet * image.strides[0];
  }

  void copy_planes(const Call& call, const float* input, int64_t groups, int64_t sheet, const Region& band,
                   const Bands& bands, float* planes) const {
    const Operand& image = call.inputs[0];
    const int64_t rows = band.rows + down_.halo;
    const int64_t columns = band.columns + along_.halo;
    const int64_t phases = down_.stride * along_.stride;
    for (int64_t phase = 0; phase < sheets_ * phases; ++phase, planes += bands.groups * inputs_ * bands.plane) {
      const float* from = sheet_under(call, input, sheet, phase / phases);
      const int64_t top =
          band.row * down_.stride + phase / along_.stride % down_.stride - padding_before(call)[down_.axis - 1];
      const int64_t left = band.column * along_.stride + phase % along_.stride - padding_before(call)[along_.axis - 1];
      const TapRange ys(top, rows, down_.stride, from == nullptr ? 0 : image.shape[down_.axis]);
      const TapRange xs(left, columns, along_.stride, image.shape[along_.axis]);
      if (ys.count() < rows || xs.count() < columns) std::memset(planes, 0, groups * inputs_ * bands.plane * 4);
      for (int64_t y = ys.begin; y < ys.end && xs.count() > 0; ++y) {
        const float* line = from + (top + y * down_.stride) * image.strides[down_.axis] +
                            (left + xs.begin * along_.stride) * image.strides[along_.axis];
        copy_plane({reinterpret_cast<const std::byte*>(line), image.strides.back(),
                    along_.stride * image.strides[along_.axis]},
                   4, groups * inputs_, xs.count(), reinterpret_cast<std::byte*>(planes + y * bands.pitch + xs.begin),
                   bands.plane);
      }
    }
  }

  const Conv& conv_;
  Ints filter_;
  Course down_, along_;
  int64_t inputs_, outputs_;  // of a group
  int64_t sheets_;            // under a window
  int64_t terms_;
  Routine widen_;
  Epilogue epilogue_;
  Memory weights_;
};

}  // namespace

KernelPointer make_planar_conv(const Node& node, Weights& weights) {
  const auto& conv = node.primitive->as<Conv>();
  if (compute_type(node.inputs[0].dtype()) != DType::kFloat32 || !is_fixed_weight(node.inputs[1])) return nullptr;
  const Ints filter = *fixed_sizes(node.inputs[1].shape);
  const int64_t taps = count_between(filter, 1, static_cast<int>(filter.size()) - 1);
  const int64_t outputs = filter[0] / conv.groups;
  // With few taps the copying would cost more than the idle lanes do.
  if (count_of(filter) == 0 || outputs > (conv.groups > 1 ? 8 : 4) || (taps * outputs < 9 && filter.back() > 4))
    return nullptr;
  const Course down(conv.window, filter, 2);
  const Course along(conv.window, filter, 1);
  const Shape& output = node.outputs[0].shape;
  const Dim pixels = output[down.axis] * output[along.axis];
  if (pixels.upper() < 100 || down.stride * along.stride > down.taps * along.taps) return nullptr;
  const double least_floats = static_cast<double>(3 * down.halo + 1) * static_cast<double>(5 * along.halo + kChunk) *
                              static_cast<double>(count_between(filter, 1, down.axis) * down.stride * along.stride) *
                              static_cast<double>(filter.back() * std::min(conv.groups, kChunk));
  return least_floats > kMostPlaneFloats ? nullptr : std::make_unique<PlanarKernel>(node, weights);
}

}  // namespace omnifer::cpu

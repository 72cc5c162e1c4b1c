// The places of each window's maximum. A task is some pixels of the output.
#include <cmath>

#include "cpu/kernel.h"
#include "cpu/map.h"
#include "cpu/window.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kTaskTerms = 1 << 16;

template <class T>
class PlacePoolKernel final : public CpuKernel {
 public:
  explicit PlacePoolKernel(const Node& node)
      : CpuKernel("place pool", Denormals::kKeep),
        pool_(node.primitive->as<Pool>()),
        widen_(Routine::cast(node.inputs[0].dtype(), sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64)) {}

  void run(const Call& call, Team& team) const override {
    const Operand& input = call.inputs[0];
    const Operand& output = call.outputs[0];
    const int64_t channels = output.shape.back();
    const int64_t pixels = output.count() / channels;
    const Strides dense(input.shape, channels);
    auto* data = team.left.hold<T>(dense.count + kChunk);
    convert_into(widen_, input, reinterpret_cast<std::byte*>(data), sizeof(T), dense, team);
    const int64_t terms = channels * count_of(pool_.taps);
    const int64_t per_task = ceil_div(kTaskTerms, terms);
    const int threads = team.threads_for(static_cast<double>(pixels) * static_cast<double>(terms));
    team.run(ceil_div(pixels, per_task), threads, 0, [&](int64_t task, std::byte* /*scratch*/) {
      for (int64_t pixel = task * per_task; pixel < std::min(pixels, (task + 1) * per_task); ++pixel) {
        find_places(call, data, pixel, output.as<int64_t>() + pixel * channels);
      }
    });
  }

 private:
  void find_places(const Call& call, const T* data, int64_t pixel, int64_t* out) const {
    const Ints& input = call.inputs[0].shape;
    const int last = static_cast<int>(input.size()) - 1;
    const int64_t channels = input.back();
    int64_t counts[kMaxRank];
    int64_t first = 0;
    for (int axis = last - 1; axis > 0; pixel /= call.outputs[0].shape[axis--]) {
      const int64_t at =
          pixel % call.outputs[0].shape[axis] * pool_.window.strides[axis - 1] - padding_before(call)[axis - 1];
      const TapRange inside(at, pool_.taps[axis - 1], pool_.window.dilations[axis - 1], input[axis]);
      counts[axis] = inside.count();
      first += (at + inside.begin * pool_.window.dilations[axis - 1]) * count_between(input, axis + 1, last);
    }
    Axes taps;
    for (int axis = 1; axis < last; ++axis)
      taps.add(counts[axis], pool_.window.dilations[axis - 1] * count_between(input, axis + 1, last));
    const int64_t count = taps.count();
    if (count == 0) return static_cast<void>(std::fill_n(out, channels, -1));
    data += (pixel * count_between(input, 1, last) + first) * channels;
    // A chunk's fixed length lets the compiler make vectors of it.
    for (int64_t channel = 0; channel < channels; channel += kChunk) {
      T best[kChunk];
      int32_t winners[kChunk] = {};
      std::copy_n(data + channel, kChunk, best);
      for (int32_t tap = 1; tap < count; ++tap) {
        const T* x = data + taps.offset(tap) * channels + channel;
        for (int i = 0; i < kChunk; ++i) {
          const bool wins = static_cast<bool>(int{!std::islessequal(x[i], best[i])} & int{!std::isnan(best[i])});
          best[i] = wins ? x[i] : best[i];
          winners[i] = wins ? tap : winners[i];
        }
      }
      int64_t offsets[kChunk];
      const bool is_listed = count <= kChunk;
      if (is_listed) taps.list(0, count, offsets);
      for (int64_t i = 0; i < std::min(kChunk, channels - channel); ++i) {
        out[channel + i] = first + (is_listed ? offsets[winners[i]] : taps.offset(winners[i]));
      }
      count_work(count);
    }
  }

  const Pool& pool_;
  Routine widen_;
};

}  // namespace

KernelPointer make_place_pooling(const Node& node) {
  const DType type = compute_type(node.inputs[0].dtype());
  if (type == DType::kFloat32 || is_byte(type)) return std::make_unique<PlacePoolKernel<float>>(node);
  return type == DType::kFloat64 ? std::make_unique<PlacePoolKernel<double>>(node) : nullptr;
}

}  // namespace omnifer::cpu

// Resampling. The "channels" are the last axis of the output along which no tap changes, and the other axes make the
// points. A task lists the terms of some points once, and then blends them for a stretch of the channels.
#include "graph/resample.h"

#include "cpu/blend.h"
#include "cpu/kernel.h"
#include "cpu/map.h"

namespace omnifer::cpu {
namespace {

constexpr int64_t kMostPoints = 256;  // of a task
constexpr int64_t kMostTerms = 1024;  // that are listed at a time
constexpr int64_t kMostAdjacentChannels = 1 << 12;
constexpr int64_t kMostDistantChannels = 256;
constexpr double kTaskTerms = 1 << 18;  // times the channels

// What all tasks of a call share.
template <class T>
struct Sampling {
  struct Axis {
    const int32_t* indices;
    const T* weights;
    Axes index_points, weight_points;
    int64_t taps, index_step, weight_step;
    int64_t size, stride;  // in the data
  };

  Sampling(const Call& call, const Blending<T>& whole)
      : axis_count(Resample::axis_count(call.inputs.size())), all(whole) {
    const Operand& data = call.inputs[0];
    const Operand& output = call.outputs[0];
    const auto has_same_taps = [&](int axis) {
      const auto is_broadcast = [&](const Operand& table) { return table.strides[axis] == 0; };
      return output.shape[axis] > 1 && std::all_of(call.inputs.begin() + 1, call.inputs.end(), is_broadcast);
    };
    int channel_axis = output.rank() - 1;
    while (channel_axis >= 0 && !has_same_taps(channel_axis)) --channel_axis;
    // Listing a point's terms costs more than blending a few channels does.
    for (int axis = channel_axis - 1; axis >= 0 && output.shape[channel_axis] <= 4; --axis) {
      if (has_same_taps(axis) && output.shape[axis] >= 16) channel_axis = axis;
    }
    all.channels = channel_axis < 0 ? 1 : output.shape[channel_axis];
    all.data_step = channel_axis < 0 ? 0 : data.strides[channel_axis];
    all.out_step = channel_axis < 0 ? 0 : output.strides[channel_axis];

    const auto find_points = [&](const Operand& operand, Axes& points) {
      for (int axis = 0; axis < output.rank(); ++axis) {
        if (axis != channel_axis) points.add(output.shape[axis], operand.strides[axis]);
      }
    };
    find_points(data, data_points);
    find_points(output, out_points);
    for (int number = 0; number < axis_count; ++number) {
      const Operand& index = call.inputs[Resample::index_input(number)];
      const Operand& weight = call.inputs[Resample::weight_input(number)];
      Axis& axis = axes[number];
      axis.indices = index.as<int32_t>();
      axis.weights = weight.as<T>();
      find_points(index, axis.index_points);
      find_points(weight, axis.weight_points);
      axis.taps = index.shape.back();
      axis.index_step = index.strides.back();
      axis.weight_step = weight.strides.back();
      axis.size = data.shape[output.rank() + number];
      axis.stride = data.strides[output.rank() + number];
      tap_count += axis.taps;
      terms *= static_cast<double>(axis.taps);
    }
  }

  int axis_count;
  Blending<T> all;  // with no points
  Axes data_points, out_points;
  Axis axes[Resample::kMostAxes];
  int64_t tap_count = 0;  // of all axes together
  double terms = 1;       // of a point, at most
};

// Lists the terms of one point after another, and blends them whenever the list is full.
template <class T>
class TermList {
 public:
  // `taps` has room for those of all axes.
  TermList(const Sampling<T>& sampling, const Blending<T>& blending, WeightedPixel<T>* taps)
      : sampling_(sampling), blending_(blending) {
    for (int axis = 0; axis < sampling.axis_count; taps += sampling.axes[axis++].taps) kept_[axis].taps = taps;
  }

  void blend_points(int64_t first, int64_t count) {
    int64_t from[kMostPoints], to[kMostPoints];
    int64_t index_offsets[Resample::kMostAxes][kMostPoints], weight_offsets[Resample::kMostAxes][kMostPoints];
    sampling_.data_points.list(first, count, from);
    sampling_.out_points.list(first, count, to);
    for (int axis = 0; axis < sampling_.axis_count; ++axis) {
      sampling_.axes[axis].index_points.list(first, count, index_offsets[axis]);
      sampling_.axes[axis].weight_points.list(first, count, weight_offsets[axis]);
    }
    for (int64_t i = 0; i < count; ++i) {
      bool has_terms = true;
      bool has_zero = false;
      for (int axis = 0; axis < sampling_.axis_count; ++axis) {
        Kept& kept = kept_[axis];
        kept.read(sampling_.axes[axis], index_offsets[axis][i], weight_offsets[axis][i], !blending_.takes_largest);
        has_terms = has_terms && (kept.count > 0 || kept.has_zero);
        has_zero = has_zero || kept.has_zero;
      }
      count_work(sampling_.tap_count);
      const bool starts_lowest = blending_.takes_largest && has_terms && !has_zero;
      points_[point_count_++] = {to[i], 0, starts_lowest ? -std::numeric_limits<T>::infinity() : 0, false};
      if (has_terms) add_terms(0, from[i], 1);
    }
    flush();
  }

 private:
  // The taps of one axis that are inside and have a weight.
  struct Kept {
    WeightedPixel<T>* taps = nullptr;
    int64_t count = 0;
    bool has_zero = false;  // some other tap is inside
    int64_t last_index_offset = INT64_MIN, last_weight_offset = INT64_MIN;

    void read(const typename Sampling<T>::Axis& axis, int64_t index_offset, int64_t weight_offset, bool may_join) {
      if (index_offset == last_index_offset && weight_offset == last_weight_offset) return;
      last_index_offset = index_offset;
      last_weight_offset = weight_offset;
      count = 0;
      has_zero = false;
      for (int64_t tap = 0; tap < axis.taps; ++tap) {
        const int64_t index = axis.indices[index_offset + tap * axis.index_step];
        const T weight = axis.weights[weight_offset + tap * axis.weight_step];
        if (index < 0 || index >= axis.size) continue;
        if (weight == 0) {
          has_zero = true;
        } else if (axis.taps <= 2 || !may_join || !join(index * axis.stride, weight)) {
          taps[count++] = {index * axis.stride, weight};
        }
      }
    }

    // Samples that follow each other closely share their pixels.
    bool join(int64_t offset, T weight) const {
      for (int64_t i = std::max<int64_t>(count - 2, 0); i < count; ++i) {
        if (taps[i].offset != offset || taps[i].weight < 0 || weight < 0) continue;
        taps[i].weight += weight;
        return true;
      }
      return false;
    }
  };

  void add_terms(int axis, int64_t offset, T weight) {
    const Kept& kept = kept_[axis];
    if (axis + 1 == sampling_.axis_count) return add_last_terms(kept, offset, weight);
    if (axis + 2 == sampling_.axis_count && kept.count == 2 && kept_[axis + 1].count == 2 &&
        term_count_ + 4 <= kMostTerms)
      return add_corners(kept.taps, kept_[axis + 1].taps, offset, weight);
    for (const WeightedPixel<T>& tap : std::span(kept.taps, kept.count)) {
      if (axis + 2 == sampling_.axis_count) {
        add_last_terms(kept_[axis + 1], offset + tap.offset, weight * tap.weight);
      } else {
        add_terms(axis + 1, offset + tap.offset, weight * tap.weight);
      }
    }
  }

  // The commonest case, with no loop to guess the end of.
  void add_corners(const WeightedPixel<T>* down, const WeightedPixel<T>* along, int64_t offset, T weight) {
    WeightedPixel<T>* to = terms_ + term_count_;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i)
      to[i] = {offset + down[i / 2].offset + along[i % 2].offset, weight * down[i / 2].weight * along[i % 2].weight};
    term_count_ += 4;
    points_[point_count_ - 1].terms += 4;
  }

  void add_last_terms(const Kept& kept, int64_t offset, T weight) {
    for (const WeightedPixel<T>& tap : std::span(kept.taps, kept.count)) {
      if (term_count_ == kMostTerms) [[unlikely]] {
        const int64_t unfinished = points_[point_count_ - 1].offset;
        flush();
        points_[point_count_++] = {unfinished, 0, 0, true};
      }
      terms_[term_count_++] = {offset + tap.offset, weight * tap.weight};
      ++points_[point_count_ - 1].terms;
    }
  }

  void flush() {
    blending_.points = {points_, point_count_};
    blending_.terms = terms_;
    blend(blending_);
    count_work(static_cast<int64_t>(point_count_ + term_count_) * (8 + blending_.channels / 4));
    point_count_ = 0;
    term_count_ = 0;
  }

  const Sampling<T>& sampling_;
  Blending<T> blending_;
  Kept kept_[Resample::kMostAxes];
  size_t point_count_ = 0;
  size_t term_count_ = 0;
  BlendedPoint<T> points_[kMostPoints];
  WeightedPixel<T> terms_[kMostTerms];
};

template <class T>
class ResampleKernel final : public CpuKernel {
 public:
  explicit ResampleKernel(const Node& node)
      : CpuKernel("resample", Denormals::kKeep),
        takes_largest_(node.primitive->as<Resample>().blend == Blend::kMax),
        widen_(Routine::conversion(node.inputs[0].dtype(), compute_type(node.inputs[0].dtype()))),
        narrow_(Routine::conversion(compute_type(node.outputs[0].dtype), node.outputs[0].dtype)) {}

  void run(const Call& call, Team& team) const override {
    const Operand& output = call.outputs[0];
    const int64_t count = output.count();
    const bool narrows = output.dtype != compute_type(output.dtype);
    T* out = narrows ? team.middle.hold<T>(count) : output.as<T>();
    const T* data = reals_in_same_places<T>(widen_, call.inputs[0], team.left, team);
    run_tasks(Sampling<T>(call, {.takes_largest = takes_largest_, .data = data, .out = out}), team);
    if (!narrows) return;
    const View sums(out, sizeof(T), 1, 0);
    run_routine(narrow_, {&sums, 1}, View(output.data, size_of(output.dtype), 1, 0), 1, count, team);
  }

 private:
  static void run_tasks(const Sampling<T>& sampling, Team& team) {
    const Blending<T>& all = sampling.all;
    const bool adjacent = all.data_step == 1 && all.out_step == 1;
    const int64_t width = even_part(all.channels, adjacent ? kMostAdjacentChannels : kMostDistantChannels, 16);
    const int64_t across = ceil_div(all.channels, width);
    const int64_t points = sampling.out_points.count();
    const double terms = sampling.terms + 1;
    const auto most = std::clamp<double>(kTaskTerms / (terms * static_cast<double>(width)), 1, kMostPoints);
    const int64_t height = even_part(points, static_cast<int64_t>(most));
    const double cycles_per_term = 8 + static_cast<double>(all.channels) / (adjacent ? 8 : 1);
    const int threads = team.threads_for(static_cast<double>(points) * terms * cycles_per_term);

    ScratchPlan plan;
    const auto taps = plan.add<WeightedPixel<T>>(sampling.tap_count);
    const int64_t down = ceil_div(points, height);
    team.run(down * across, threads, plan.bytes(), [&](int64_t task, std::byte* scratch) {
      // Neighbouring tasks write neighbouring memory.
      const int64_t point = (all.out_step == 1 ? task / across : task % down) * height;
      const int64_t channel = (all.out_step == 1 ? task % across : task / down) * width;
      Blending<T> part = all;
      part.channels = std::min(width, all.channels - channel);
      part.data += channel * all.data_step;
      part.out += channel * all.out_step;
      TermList<T>(sampling, part, taps.in(scratch)).blend_points(point, std::min(height, points - point));
    });
  }

  bool takes_largest_;
  Routine widen_;
  Routine narrow_;
};

}  // namespace

KernelPointer make_resample(const Node& node) {
  const DType type = compute_type(node.inputs[0].dtype());
  if (type == DType::kFloat32) return std::make_unique<ResampleKernel<float>>(node);
  return type == DType::kFloat64 ? std::make_unique<ResampleKernel<double>>(node) : nullptr;
}

}  // namespace omnifer::cpu

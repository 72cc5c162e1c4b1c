// Operators that read an image at coordinates: grids, regions and deformed windows.
#include "ops/arguments.h"
#include "ops/arrays.h"
#include "ops/interpolation.h"
#include "ops/registry.h"
#include "ops/sliding.h"

namespace omnifer::ops {
namespace {

// Each spatial axis doubles or quadruples the taps.
constexpr int kMostSampledAxes = 5;

Shape sampled_sizes(const Value& x) {
  if (x.rank() > kMostSampledAxes + 2) fail(Code::kUnsupported, "up to ", kMostSampledAxes, " axes can be sampled");
  return spatial_sizes(x);
}

Value affine_grid(Op& op) {
  Graph& graph = op.graph();
  const Shape size = shape_input(op, 1);
  const int rank = static_cast<int>(size.size()) - 2;
  if (rank != 2 && rank != 3) invalid("the size must have 4 or 5 values, got ", size.size());
  const Value theta = expect_shape(float_input(op, 0), {size[0], rank, rank + 1}, "theta");
  const Value matrix = insert_axes(widen(theta), 1, rank);
  Value grid = pick(matrix, -1, rank);
  for (int axis = 0; axis < rank; ++axis) {
    const Value place = cast(iota(graph, size[2 + axis], 0, 2), matrix.dtype());
    const Value length = size_as(graph, size[2 + axis], matrix.dtype());
    const Value unit = op.get_flag("align_corners") ? place / maximum(length - 1, 1) - 1 : (place + 1) / length - 1;
    grid = grid + extend_rank(unit, rank + 1 - axis) * pick(matrix, -1, rank - 1 - axis);
  }
  return cast(grid, theta.dtype());
}

Taps linear_taps(const Value& coordinate) {
  const Value around = neighbours(coordinate, 2);
  return {cast(around, DType::kInt64), linear_weight(around - coordinate)};
}

Taps grid_taps(const Op& op, const Value& unit, const Dim& size) {
  Graph& graph = unit.graph();
  const std::string_view mode = get_choice(op, "mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const std::string_view padding = get_choice(op, "padding_mode", {"zeros", "border", "reflection"});
  const bool corners = op.get_flag("align_corners");
  const Value length = size_as(graph, size, unit.dtype());
  const Value coordinate = corners ? (unit + 1) / 2 * (length - 1) : ((unit + 1) * length - 1) / 2;
  Taps taps;
  if (mode == "nearest") {
    taps.index = unsqueeze(cast(apply(Fn::kNearest, coordinate), DType::kInt64), 0);
    taps.weight = full(graph, unit.dtype(), taps.index.shape, 1);
  } else if (mode.ends_with("cubic")) {
    const Value around = neighbours(coordinate, 4);
    taps = {cast(around, DType::kInt64), cubic_weight(around - coordinate, -0.75)};
  } else {
    taps = linear_taps(coordinate);
  }
  if (padding == "zeros") return zero_outside(taps, size);
  if (padding == "border") return {clamped(taps.index, size), taps.weight};
  // Without aligned corners the mirror stands on the edge of a pixel, which is a whole place when counted in halves.
  return {corners ? mirrored(taps.index, size) : mirrored(2 * taps.index + 1, 2 * size + 1) / 2, taps.weight};
}

Value grid_sample(Op& op) {
  const Value x = op.input(0);
  const Shape sizes = sampled_sizes(x);
  const int rank = x.rank() - 2;
  const Value grid = widen(expect_rank(float_input(op, 1), x.rank(), "the grid"));
  const Value units = expect_shape(grid, Shape{x.dim(0)} + sub_shape(grid.shape, 1, -1) + Shape{rank}, "the grid");
  std::vector<Taps> axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(grid_taps(op, pick(units, -1, rank - 1 - axis), sizes[axis]));
  const Value data = insert_axes(is_float(x.dtype()) ? x : cast(x, DType::kFloat64), 1, rank);
  return move_axis(cast(interpolate(data, axes), x.dtype()), -1, 1);
}

// Samples the input under each tap, and multiplies the samples by the filter.
Value deform_conv(Op& op) {
  Graph& graph = op.graph();
  const Value x = float_input(op, 0);
  const Shape sizes = sampled_sizes(x);
  const int rank = x.rank() - 2;
  const Shape taps = filter_taps(op, x, op.input(1));
  const Sliding sliding = sliding_of(op, sizes, taps);
  const int64_t groups = get_count(op, "group", 1);
  const int64_t offset_groups = get_count(op, "offset_group", 1);
  // [batch, offset group, tap, `count`, output place]
  const auto per_tap = [&](int index, int count, const char* what) {
    const Shape shape = Shape{x.dim(0), offset_groups * product(taps) * count} + sliding.output;
    const Value given = widen(expect_shape(float_input(op, index), shape, what));
    return reshape(given, {x.dim(0), offset_groups, product(taps), count, product(sliding.output)});
  };
  const Value offsets = per_tap(2, rank, "the offset");
  std::vector<Taps> axes;
  for (int axis = 0; axis < rank; ++axis) {
    const Value tap = iota(graph, taps[axis], -sliding.before[axis], sliding.window.dilations[axis]);
    const Value window = iota(graph, sliding.output[axis], 0, sliding.window.strides[axis]);
    const Value regular = cast(extend_rank(tap, 2 * rank - axis) + extend_rank(window, rank - axis), offsets.dtype());
    const Value places = reshape(broadcast_to(regular, taps + sliding.output), {offsets.dim(2), offsets.dim(4)});
    axes.push_back(zero_outside(linear_taps(pick(offsets, 3, axis) + places), sizes[axis]));
  }
  Value samples = interpolate(insert_axes(split_groups(x, 1, offset_groups, "the channels"), 2, 2), axes);
  if (op.has_input(4)) samples = samples * move_axis(per_tap(4, 1, "the mask"), 3, 4);
  const Value columns = merge_axes(move_axis(cast(samples, x.dtype()), 4, 2), 1, 3);
  const Value filter = split_groups(merge_axes(op.input(1), 1, x.rank()), 0, groups, "the filters");
  const Value y = matmul(filter, merge_axes(split_groups(columns, 1, groups, "the channels"), 2, 4));
  return add_bias(op, reshape(y, Shape{x.dim(0), op.input(1).dim(0)} + sliding.output), 3);
}

// The largest of some counts, or 1, as a size. A run stops to read it.
Dim largest_count(const Value& counts) {
  return read_sizes(
             maximum(reduce(Reduction::kMax, cast(counts, DType::kInt64), axes_between(0, counts.rank())), 1) - 1,
             false)[0] +
         1;
}

// The elements of x at rows and columns of the images numbered `batch`. All three broadcast, and end in an axis of size
// 1, which becomes the channels.
Value pixels(const Value& x, const Value& batch, const Value& rows, const Value& columns) {
  return gather(move_axis(x, 1, 0), {batch, rows, columns});
}

// A region's samples along one axis. The taps are [2, samples, regions, bins].
struct Bins {
  Taps taps;
  Value used;   // [samples, regions, 1]: regions take different numbers of samples
  Value count;  // [regions, 1]
};

Bins roi_bins(Op& op, const Value& corners, const Dim& size, int64_t bins) {
  Graph& graph = op.graph();
  const DType dtype = corners.dtype();
  const char* name = "coordinate_transformation_mode";
  const bool centred =
      op.has(name) ? get_choice(op, name, {"half_pixel", "output_half_pixel"}) == "half_pixel" : op.version() >= 16;
  const Value scaled = corners * op.get_float("spatial_scale", 1) - (centred ? 0.5 : 0);
  const Value start = slice(scaled, 1, 0, 1);
  const Value length = slice(scaled, 1, 1, 1) - start;
  const Value width = (centred ? length : maximum(length, 1)) / static_cast<double>(bins);
  const int64_t ratio = get_count(op, "sampling_ratio", 0, 0);
  const Value count = ratio > 0 ? full(graph, dtype, width.shape, static_cast<double>(ratio)) : apply(Fn::kCeil, width);
  const Value sample = extend_rank(cast(iota(graph, ratio > 0 ? ratio : largest_count(count)), dtype), 3);
  const Value coordinate = start + cast(iota(graph, bins), dtype) * width + (sample + 0.5) * width / count;
  const Value used = less(sample, count);
  const Value inside = used & less_equal(-1, coordinate) & less_equal(coordinate, size_as(graph, size, dtype));
  const Taps taps = linear_taps(clamp(coordinate, 0, size_as(graph, size - 1, dtype)));
  return {{clamped(taps.index, size), where(inside, taps.weight, 0)}, used, count};
}

Value roi_align(Op& op) {
  const Value x = expect_rank(float_input(op, 0), 4, "the input");
  const Value batch = expect_rank(integer_input(op, 2), 1, "batch_indices");
  const Value rois = widen(expect_shape(float_input(op, 1), {batch.dim(0), 4}, "the regions"));
  const Bins rows = roi_bins(op, slice(rois, 1, 1, 2, 2), x.dim(2), get_count(op, "output_height", 1));
  const Bins columns = roi_bins(op, slice(rois, 1, 0, 2, 2), x.dim(3), get_count(op, "output_width", 1));
  // [row tap, column tap, row sample, column sample, region, row, column, channel]
  const auto by_row = [](const Value& part) { return extend_rank(unsqueeze(unsqueeze(part, 2), 1), 8); };
  const auto by_column = [](const Value& part) { return unsqueeze(unsqueeze(unsqueeze(part, 3), 1), -1); };
  const Value corners = widen(pixels(x, extend_rank(batch, 4), by_row(rows.taps.index), by_column(columns.taps.index)));
  Value y;
  if (get_choice(op, "mode", {"avg", "max"}) == "avg") {
    const Value samples = weighted_sum(weighted_sum(corners, by_row(rows.taps.weight)), by_column(columns.taps.weight));
    y = reduce(Reduction::kSum, samples, {0, 1}, false) / extend_rank(maximum(rows.count * columns.count, 1), 4);
  } else {
    // ONNX takes the largest of the weighted corners, and not of the interpolated samples.
    const Value used = by_row(unsqueeze(rows.used, 0)) & by_column(unsqueeze(columns.used, 0));
    const Value terms = corners * (by_row(rows.taps.weight) * by_column(columns.taps.weight));
    const Value largest = reduce(Reduction::kMax, where(used, terms, -kInfinity), {0, 1, 2, 3}, false);
    y = where(extend_rank(less(0, minimum(rows.count, columns.count)), 4), largest, 0);
  }
  return move_axis(cast(y, x.dtype()), -1, 1);
}

Value max_roi_pool(Op& op) {
  Graph& graph = op.graph();
  const Value x = expect_rank(float_input(op, 0), 4, "the input");
  const Value given = expect_rank(float_input(op, 1), 2, "the regions");
  const Value rois = widen(expect_shape(given, {given.dim(0), 5}, "the regions"));
  if (op.get_ints("pooled_shape").empty()) invalid("attribute \"pooled_shape\" is missing");
  const Ints bins = get_counts(op, "pooled_shape", 2);
  const Value scaled = rois * op.get_float("spatial_scale", 1);
  const Value corners = where(less(scaled, 0), -floor(0.5 - scaled), floor(scaled + 0.5));
  // Each bin's places are [step, regions, bins]. A short bin repeats its last one.
  Values places;
  Values filled;
  for (int axis = 0; axis < 2; ++axis) {
    const Value start = slice(corners, 1, 2 - axis, 1);
    const Value width = maximum(slice(corners, 1, 4 - axis, 1) - start + 1, 1) / static_cast<double>(bins[axis]);
    const Value bin = cast(iota(graph, bins[axis]), rois.dtype());
    const Value first = clamped(cast(floor(bin * width) + start, DType::kInt64), x.dim(2 + axis) + 1);
    const Value end = clamped(cast(apply(Fn::kCeil, (bin + 1) * width) + start, DType::kInt64), x.dim(2 + axis) + 1);
    const Value step = extend_rank(iota(graph, largest_count(end - first)), 3);
    places.push_back(clamped(minimum(first + step, end - 1), x.dim(2 + axis)));
    filled.push_back(less(first, end));
  }
  const Value batch = extend_rank(cast(pick(rois, 1, 0), DType::kInt64), 4);
  const Value all = pixels(x, batch, extend_rank(unsqueeze(places[0], 1), 6), extend_rank(unsqueeze(places[1], 2), 5));
  const Value any = unsqueeze(unsqueeze(filled[0], 2) & unsqueeze(filled[1], 1), -1);
  return move_axis(where(any, reduce(Reduction::kMax, all, {0, 1}, false), 0), -1, 1);
}

}  // namespace

Table sampling_operators() {
  return {
      {"AffineGrid", affine_grid},  {"DeformConv", deform_conv}, {"GridSample", grid_sample},
      {"MaxRoiPool", max_roi_pool}, {"RoiAlign", roi_align},
  };
}

}  // namespace omnifer::ops

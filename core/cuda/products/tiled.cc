// The methods that take any strides and windows: kernels/product_warps.cu and kernels/product_plain.cu.
#include <algorithm>

#include "cuda/kernels/factors_arguments.cuh"
#include "cuda/products/product.h"

namespace omnifer::cuda {
namespace {

using FactorsFunction = TypedFunction<FactorsArguments>;

// The right factor with the axes that number its lines first, and how many those are.
std::pair<Layout, int> as_lines(const Product& product, Layout right) {
  if (product.pitch > 0) {
    return {{.dtype = right.dtype,
             .data = "p.weights",
             .axes = {{{product.columns, "p.n"}, {product.pitch, "p.pitch"}}, {{product.depth, "p.k"}, Number::of(1)}}},
            1};
  }
  if (product.conv != nullptr) return {merged(right, 1, right.rank()), 1};
  std::swap(right.axes.end()[-1], right.axes.end()[-2]);
  right = merged_rows(right);
  return {right, right.rank() - 1};
}

// Defines what kernels/factors.cuh needs.
FactorsFunction& write_factors(const Product& product, const char* file, const char* index) {
  auto& function = product.kernel.add_function<FactorsArguments>(
      file, product.has_windows ? GpuFunction::Sizes::kBaked : GpuFunction::Sizes::kFree);
  const Layout filter = function.layout(1);
  const auto [right, line_axes] = as_lines(product, filter);
  function.alias("Index", index);
  function.constant("kRightLineAxes", line_axes);
  function.view("right", right);
  if (product.has_windows) {
    std::vector<Number> taps;
    for (int axis = 1; axis + 1 < filter.rank(); ++axis) taps.push_back(filter.axes[axis].size);
    write_window(function, product.conv->window, taps);
    function.view("left", function.layout(0));
    function.line("DEVICE i64 group_channels(P p) { return ", filter.axes.back().size.text, "; }");
  } else {
    function.constant("kSpatial", 0);
    function.view("left", merged_rows(function.layout(0)));
  }
  return function;
}

void launch_tiles(const Product& product, const FactorsFunction& function, const Call& call, const Extents& e,
                  Grid grid, int rows, int columns, Launcher& launcher) {
  grid.blocks = e.batches * ceil_div(e.m, rows) * ceil_div(e.n, columns);
  launcher.launch(function, call, grid,
                  {.batches = e.batches,
                   .m = e.m,
                   .n = e.n,
                   .k = e.k,
                   .weights = product.right_data(call),
                   .pitch = product.pitch,
                   .output_pitch = row_pitch(product.node, call)});
}

class PlainMethod : public Method {
 public:
  explicit PlainMethod(const Product& product)
      : product_(product), function_(write_factors(product, "product_plain", "u64")) {
    const bool bytes = is_integer(product.dtype) && size_of(product.dtype) == 1;
    function_.alias("Sum", bytes ? "i32" : value_name(product.dtype));
    function_.output(function_.layout(kOutput), 1);
    write_formula(function_, product.node.primitive->expr, {});
  }

  const char* name() const override { return "plain"; }
  std::vector<Offer> offers(const Call&, const Extents&) const override { return {{}}; }
  bool launch(const Candidate&, const Call& call, const Extents& extents, Launcher& launcher) const override {
    launch_tiles(product_, function_, call, extents, {.threads = 256}, 64, 64, launcher);
    return true;
  }

 private:
  const Product& product_;
  FactorsFunction& function_;
};

class WarpsMethod : public Method {
 public:
  explicit WarpsMethod(const Product& product) : product_(product) {
    const bool narrow = product.columns.is_constant() && product.columns.constant() <= 32;
    const bool wide = !product.columns.is_constant() || product.columns.constant() > 64;
    write(narrow ? Tile{64, 32, 1} : Tile{32, 64, 1});
    write(narrow ? Tile{128, 32, 2} : Tile{128, 64, 2});
    if (wide && !product.in_parts) write({128, 128, 4});
  }

  const char* name() const override { return "warps"; }

  std::vector<Offer> offers(const Call& call, const Extents& e) const override {
    // The kernel counts in 32 bits.
    int64_t largest = std::max({e.batches * e.m, e.batches * e.n, e.k});
    for (const int64_t size : call.inputs[0].shape) largest = std::max(largest, size);
    for (const int64_t padding : call.sizes) largest = std::max(largest, std::abs(padding));
    if (largest > INT32_MAX / 2) return {};
    std::vector<Offer> all;
    for (int variant = 0; variant < std::ssize(tiles_); ++variant) {
      const Tile& tile = tiles_[variant];
      const int64_t blocks = e.batches * ceil_div(e.m, tile.rows) * ceil_div(e.n, tile.columns);
      // In cycles for one slice: the products, and the loads.
      const double cycles =
          tile.rows * tile.columns / (product_.in_parts ? 2.0 : 16.0) + 4.0 * (tile.rows + tile.columns);
      all.push_back(
          {{.variant = variant}, static_cast<double>(ceil_div(blocks, product_.target.multiprocessors)) * cycles});
    }
    return all;
  }

  bool launch(const Candidate& candidate, const Call& call, const Extents& extents, Launcher& launcher) const override {
    const Tile& tile = tiles_[candidate.variant];
    const int64_t slices = std::clamp<int64_t>(ceil_div(extents.k, 8 * product_.chunk()), 1, tile.stages());
    const Grid grid{.threads = tile.threads(), .shared_bytes = slices * (tile.rows + tile.columns) * 128};
    launch_tiles(product_, *tile.function, call, extents, grid, tile.rows, tile.columns, launcher);
    return true;
  }

 private:
  struct Tile {
    int rows;
    int columns;
    int blocks;  // of 16 rows, for each warp
    const FactorsFunction* function = nullptr;

    int threads() const { return rows / (16 * blocks) * columns; }
    int stages() const { return rows < 128 ? 5 : 3; }
  };

  void write(Tile tile) {
    FactorsFunction& function = write_factors(product_, "product_warps", "u32");
    const FormulaOptions epilogue = product_.epilogue_options();
    function.include("tensor_cores.cuh");
    function.shared_bytes = int64_t{128} * tile.stages() * (tile.rows + tile.columns);
    function.alias("Sum", product_.has_bytes() ? "i32" : "float");
    function.flag("kInParts", product_.in_parts);
    function.constant("kRows", tile.rows);
    function.constant("kColumns", tile.columns);
    function.constant("kBlocks", tile.blocks);
    function.constant("kThreads", tile.threads());
    function.constant("kStages", tile.stages());
    for (int input = 0; input < 2; ++input) {
      const bool whole = has_whole_chunks(product_, input);
      function.flag(input == 0 ? "kLeftWhole" : "kRightWhole", whole);
      if (whole) function.require_alignment(input, 16);
    }
    function.output(function.layout(kOutput), epilogue.width);
    write_formula(function, product_.node.primitive->expr, epilogue);
    tile.function = &function;
    tiles_.push_back(tile);
  }

  const Product& product_;
  std::vector<Tile> tiles_;
};

}  // namespace

bool has_whole_chunks(const Product& product, int input) {
  const int chunk = product.chunk();
  const Layout layout = layout_of(product.node.inputs[input]);
  if (input == 0) {
    const Dim& run = product.conv != nullptr ? product.node.inputs[1].shape.back() : product.depth;
    return is_multiple(run, chunk) && has_aligned_runs(layout, chunk);
  }
  if (product.pitch > 0) return product.pitch % chunk == 0;
  const Layout lines = as_lines(product, layout).first;
  return is_multiple(lines.axes.back().size.value, chunk) && has_aligned_runs(lines, chunk);
}

std::unique_ptr<Method> make_plain_method(const Product& product) { return std::make_unique<PlainMethod>(product); }

std::unique_ptr<Method> make_warps_method(const Product& product) {
  return product.on_tensor_cores || product.in_parts ? std::make_unique<WarpsMethod>(product) : nullptr;
}

}  // namespace omnifer::cuda

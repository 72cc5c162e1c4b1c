// The methods that take any strides and windows: kernels/product_warps.cu, product_direct.cu and product_plain.cu.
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

FactorsArguments arguments_of(const Product& product, const Call& call, const Extents& e) {
  return {.batches = e.batches,
          .m = e.m,
          .n = e.n,
          .k = e.k,
          .weights = product.right_data(call),
          .pitch = product.pitch,
          .output_pitch = row_pitch(call)};
}

int64_t tiles_of(const Extents& e, int rows, int columns) {
  return e.batches * ceil_div(e.m, rows) * ceil_div(e.n, columns);
}

// Whether a kernel that counts in 32 bits can take the call.
bool is_countable(const Call& call, const Extents& e) {
  int64_t largest = std::max({e.batches * e.m, e.batches * e.n, e.k});
  for (const int64_t size : call.inputs[0].shape) largest = std::max(largest, size);
  for (const int64_t padding : call.sizes) largest = std::max(largest, std::abs(padding));
  return largest <= INT32_MAX / 2;
}

class DirectMethod : public Method {
 public:
  explicit DirectMethod(const Product& product)
      : product_(product), function_(write_factors(product, "product_direct", "u32")) {
    const Shape& shape = product.node.outputs[0].shape;
    rows_ = product.conv == nullptr && shape.end()[-2] == 1 ? 1 : 4;
    const bool whole[2] = {has_whole_chunks(product, 0), has_whole_chunks(product, 1)};
    // A run must not pass the end of a tap's channels.
    run_ = whole[0] || (whole[1] && product.conv == nullptr && is_multiple(product.depth, product.chunk()))
               ? product.chunk()
               : 1;
    function_.include("fold.cuh");
    function_.alias("Sum", value_name(product.dtype));
    function_.constant("kRows", rows_);
    function_.constant("kRun", run_);
    for (int input = 0; input < 2; ++input) {
      function_.flag(input == 0 ? "kLeftWhole" : "kRightWhole", whole[input] && run_ > 1);
      if (whole[input]) function_.require_alignment(input, 16);
    }
    function_.output(function_.layout(kOutput), 1);
    write_formula(function_, product.node.primitive->expr, {});
  }

  const char* name() const override { return "direct"; }
  bool is_partial() const override { return true; }

  std::vector<Offer> offers(const Call& call, const Extents& e) const override {
    const int64_t threads = tiles_of(e, rows_, 1) * lanes_for(e);
    // A few long sums are better shared among blocks.
    const bool is_slow = e.k > 256 * lanes_for(e) * run_ && threads < 256 * product_.target.multiprocessors;
    if (!is_countable(call, e) || threads > INT32_MAX) return {};
    return {{.yields = is_slow}};
  }

  bool launch(const Candidate&, const Call& call, const Extents& e, Launcher& launcher) const override {
    FactorsArguments arguments = arguments_of(product_, call, e);
    arguments.lanes = lanes_for(e);
    launcher.launch(function_, call, Grid::for_threads(tiles_of(e, rows_, 1) * arguments.lanes, product_.target, 128),
                    arguments);
    return true;
  }

 private:
  // Enough to read whole lines of the cache, and then to fill the GPU.
  int64_t lanes_for(const Extents& e) const {
    const int64_t line = (product_.conv != nullptr ? product_.node.inputs[1].shape.back().upper() : e.k) / run_;
    const int64_t filling = std::min(512 * product_.target.multiprocessors / tiles_of(e, rows_, 1), e.k / run_ / 4);
    return power_of_two_for(std::max(run_ > 1 && line >= 8 ? 8 : int64_t{1}, filling), 32);
  }

  const Product& product_;
  FactorsFunction& function_;
  int rows_;
  int run_;
};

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
    launcher.launch(function_, call, {tiles_of(extents, 64, 64), 256}, arguments_of(product_, call, extents));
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
  bool writes_bands() const override { return true; }

  std::vector<Offer> offers(const Call& call, const Extents& e) const override {
    if (!is_countable(call, e)) return {};
    std::vector<Offer> all;
    for (int variant = 0; variant < std::ssize(tiles_); ++variant) {
      const Tile& tile = tiles_[variant];
      const int64_t blocks = tiles_of(e, tile.rows, tile.columns);
      // In cycles for one slice: the products, and the loads.
      const double cycles =
          tile.rows * tile.columns / (product_.in_parts ? 2.0 : 16.0) + 4.0 * (tile.rows + tile.columns);
      // With so short a depth, a block mostly waits for its first slice and for its stores, which only others can hide.
      const double waits = e.k <= 16 * product_.chunk() ? tile.rows * tile.columns / 8.0 : 0;
      const auto rounds = static_cast<double>(ceil_div(blocks, product_.target.multiprocessors));
      all.push_back({{.variant = variant}, rounds * cycles + waits});
    }
    return all;
  }

  bool launch(const Candidate& candidate, const Call& call, const Extents& extents, Launcher& launcher) const override {
    const Tile& tile = tiles_[candidate.variant];
    const int64_t slices = ceil_div(extents.k, 8 * product_.chunk());
    const int64_t tiles = tiles_of(extents, tile.rows, tile.columns);
    // The second launch takes as long as a few slices.
    const int64_t least = product_.in_parts ? 2 : 8;
    const int64_t most = std::min(slices / least, 512 * product_.target.multiprocessors / (tiles * tile.threads()));
    FactorsArguments arguments = arguments_of(product_, call, extents);
    arguments.parts = most >= 3 ? std::min<int64_t>(most, 16) : 1;
    if (arguments.parts > 1)
      arguments.partial = launcher.scratch(tiles * arguments.parts * tile.rows * tile.columns * 4);
    const int64_t stages = std::clamp<int64_t>(ceil_div(slices, arguments.parts), 1, tile.stages());
    launcher.launch(*tile.function, call,
                    {tiles, tile.threads(), arguments.parts, stages * (tile.rows + tile.columns) * 128}, arguments);
    arguments.is_joining = 1;
    if (arguments.parts > 1) launcher.launch(*tile.function, call, {tiles, tile.threads()}, arguments);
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
    function.constant("kTallied", 0);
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

std::unique_ptr<Method> make_direct_method(const Product& product) {
  const bool is_float_type =
      is_half(product.dtype) || product.dtype == DType::kFloat32 || product.dtype == DType::kFloat64;
  if (!is_float_type || product.blocks || product.node.inputs[1].dtype() != product.dtype) return nullptr;
  if (product.on_tensor_cores && product.pitch > 0) return nullptr;
  const bool has_few_columns =
      product.columns.upper() <= (product.conv != nullptr && product.conv->groups > 1 ? 16 : 4);
  const bool is_vector = product.conv == nullptr && product.pitch == 0 && has_whole_chunks(product, 1) &&
                         product.node.outputs[0].shape.end()[-2].upper() <= 4 &&
                         product.node.outputs[0].shape.size() == 2;
  return has_few_columns || is_vector ? std::make_unique<DirectMethod>(product) : nullptr;
}

std::unique_ptr<Method> make_warps_method(const Product& product) {
  return product.on_tensor_cores || product.in_parts ? std::make_unique<WarpsMethod>(product) : nullptr;
}

}  // namespace omnifer::cuda

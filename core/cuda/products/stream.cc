// Products of a few rows with large weights on sm_90.
#include "cuda/products/stream.h"

#include <algorithm>

#include "cuda/runtime/tensor_map.h"

namespace omnifer::cuda {
namespace {

constexpr int64_t kMostRows = 8;
constexpr int kWarps = 16;
constexpr int kSlots = 8;
constexpr int64_t kSumBytes = kWarps * kSlots * 64;
constexpr int64_t kLeastStages = 3;
constexpr int64_t kMostStages = 32;
constexpr int64_t kLeastWeightBytes = 12 << 10;  // for each multiprocessor

// Of a slab, for each warp.
int own_chunks(const Product& product) { return product.blocks ? 2 : 1; }

class StreamMethod : public Method {
 public:
  explicit StreamMethod(const Product& product) : streamer_(product.kernel, {&product}) {}

  const char* name() const override { return "stream"; }
  bool is_partial() const override { return true; }
  bool reads_blocks() const override { return true; }

  std::vector<Offer> offers(const Call&, const Extents& e) const override {
    return std::vector<Offer>(streamer_.takes(e.m) ? 1 : 0);
  }

  bool launch(const Candidate&, const Call& call, const Extents& e, Launcher& launcher) const override {
    streamer_.launch(call, e.m, launcher);
    return true;
  }

 private:
  Streamer streamer_;
};

}  // namespace

bool Streamer::suits(const Product& product) {
  if (!product.target.is_hopper() || !product.on_tensor_cores || !is_half(product.dtype) || product.conv != nullptr)
    return false;
  if (product.pitch == 0 || !has_whole_chunks(product, 0) || !product.may_have_rows(kMostRows)) return false;
  const std::optional<PackedBlocks>& blocks = product.blocks;
  const int64_t own_depth = blocks ? own_chunks(product) * blocks->chunk_depth() : 64;
  if (product.columns.constant() > INT32_MAX / 2 || product.pitch != product.depth || product.pitch % own_depth != 0)
    return false;
  return !blocks || (blocks->run() == 8 && blocks->has_whole_blocks_in(kWarps * own_chunks(product)));
}

bool Streamer::are_alike(const Product& a, const Product& b) {
  return a.node.inputs[0] == b.node.inputs[0] &&
         (a.blocks && b.blocks ? a.blocks->has_format_of(*b.blocks) : !a.blocks && !b.blocks);
}

bool Streamer::is_worthwhile(std::span<const Product* const> products) {
  int64_t bytes = 0;
  for (const Product* product : products) {
    const std::optional<PackedBlocks>& blocks = product->blocks;
    bytes += product->columns.constant() * (blocks ? blocks->bytes_of(blocks->chunks()) / 16 : 2 * product->pitch);
  }
  return bytes >= kLeastWeightBytes * products[0]->target.multiprocessors;
}

Streamer::Streamer(Functions& owner, std::vector<const Product*> products)
    : products_(std::move(products)),
      first_(*products_[0]),
      function_(owner.add_function<StreamArguments>("product_stream", GpuFunction::Sizes::kFree)),
      slab_bytes_(first_.blocks ? first_.blocks->bytes_of(kWarps * own_chunks(first_)) : 16 * 64 * kWarps) {
  const bool has_rows = &owner.node() != &first_.node;
  function_.include("hopper.cuh");
  function_.include("fold.cuh");
  function_.shared_bytes = first_.target.shared_bytes;
  function_.line("#define IN_BLOCKS ", first_.blocks ? 1 : 0, "\n#define HAS_ROWS ", has_rows ? 1 : 0);
  first_.blocks ? first_.blocks->write_format(function_) : function_.alias("Element", element_name(first_.dtype));
  function_.constant("kProducts", std::ssize(products_));
  function_.constant("kWarps", kWarps);
  function_.constant("kSlots", kSlots);
  function_.constant("kOwnChunks", own_chunks(first_));
  function_.constant("kSlabBytes", slab_bytes_);
  if (has_rows) {
    function_.line("namespace rows {");
    function_.output(merged_rows(function_.layout(kOutput)), 8);
    write_formula(function_, owner.node().primitive->expr, {.width = 8, .quick = true});
    function_.line('}');
  } else {
    function_.view("left", merged_rows(function_.layout(0)));
    function_.require_alignment(0, 16);
  }

  std::string inputs;
  std::string prefetches;
  std::string fetches;
  std::string stores;
  for (size_t i = 0; i < products_.size(); ++i) {
    if (has_rows || i > 0) function_.go_on_to(products_[i]->node);
    const std::string own = cat("product", i);
    function_.line("namespace ", own, " {");
    function_.output(merged_rows(function_.layout(kOutput)), 1);
    write_formula(function_, products_[i]->node.primitive->expr, {.quick = products_[i]->epilogue_options().quick});
    function_.line('}');
    const std::string start = cat("  if (product == ", i, ") ");
    inputs += cat("  ", own, "::Inputs x", i, ";\n");
    prefetches += cat(start, own, "::prefetch_weights(p, row, column);\n");
    fetches += cat(start, "x.x", i, " = ", own, "::fetch(p, row, column);\n");
    stores += cat(start, "*element(", own, "::out(p), row, column) = narrow<", own, "::Out>(", own, "::result(x.x", i,
                  ", 0, sum));\n");
  }
  constexpr const char* kPlace = "(P p, int product, u32 row, u32 column";
  function_.line("struct Inputs {\n", inputs, "};");
  function_.line("DEVICE void prefetch_weights", kPlace, ") {\n", prefetches, '}');
  function_.line("DEVICE void fetch", kPlace, ", Inputs& x) {\n", fetches, '}');
  function_.line("DEVICE void finish", kPlace, ", const Inputs& x, float sum) {\n", stores, '}');
}

// So that neighbouring rows lie in other banks.
int64_t Streamer::row_bytes() const { return round_up(2 * first_.pitch, 128) + 64; }
int64_t Streamer::fixed_bytes(int64_t rows) const { return kBarrierBytes + kSumBytes + rows * row_bytes(); }
int64_t Streamer::least_bytes(int64_t rows) const { return fixed_bytes(rows) + kLeastStages * slab_bytes_; }

bool Streamer::takes(int64_t rows) const {
  return rows <= kMostRows && least_bytes(rows) <= first_.target.shared_bytes;
}

void Streamer::launch(const Call& call, int64_t rows, Launcher& launcher) const {
  const int64_t blocks = first_.target.multiprocessors;
  int64_t bytes = std::min<int64_t>(launcher.share_of_shared(), first_.target.shared_bytes);
  if (bytes < least_bytes(rows))
    bytes = std::min<int64_t>(least_bytes(rows) + 2 * slab_bytes_, first_.target.shared_bytes);
  StreamArguments arguments{.weight = {.k = first_.pitch},
                            .m = rows,
                            .stages = std::min((bytes - fixed_bytes(rows)) / slab_bytes_, kMostStages),
                            .row_bytes = row_bytes()};
  int64_t tiles = 0;
  for (size_t i = 0; i < products_.size(); ++i) {
    const Product& product = *products_[i];
    const WeightInBlocks weight = product.blocks ? product.blocks->arguments() : WeightInBlocks{};
    if (!product.blocks) {
      const Ints shape = {product.pitch / 64, round_up(product.columns.constant(), 16), 64};
      const Operand lines{product.weights.get(), product.dtype, shape, {64, product.pitch, 1}};
      arguments.lines[i] = box_map(MappedTensor::of(lines), {64, 16, kWarps / 2});
    }
    arguments.weight.chunks = weight.chunks;
    arguments.weight.blocks = weight.blocks;
    StreamedWeight& own = arguments.products[i];
    own = {weight.fields, weight.scales, product.columns.constant(), tiles % blocks};
    // An epilogue may read an earlier product of its size, so the same threads finish both.
    for (const StreamedWeight& earlier : std::span(arguments.products, i)) {
      if (earlier.n == own.n) own.first_block = earlier.first_block;
    }
    tiles += ceil_div(own.n, 16);
  }
  launcher.launch(function_, call, {.blocks = blocks, .threads = int64_t{32} * (kWarps + 1), .shared_bytes = bytes},
                  arguments);
}

std::unique_ptr<Method> make_stream_method(const Product& product) {
  const bool applies = Streamer::suits(product) && Streamer::is_worthwhile(std::array{&product});
  return applies ? std::make_unique<StreamMethod>(product) : nullptr;
}

}  // namespace omnifer::cuda

// The kernel of a MatMul or a Conv: its packed weights, and the choice among its methods.
#include "cuda/products/product.h"

#include <algorithm>
#include <cstring>

#include "runtime/weights.h"

namespace omnifer::cuda {
namespace {

constexpr size_t kMostTimedOffers = 28;          // of one method
constexpr int64_t kMostExpandedBytes = 1 << 20;  // for each multiprocessor
constexpr double kWorthTiming = 2;               // times the least estimate

bool reads_pixels_as_they_lie(const Node& node, const Conv& conv) {
  if (conv.groups != 1) return false;
  for (size_t axis = 0; axis < conv.window.strides.size(); ++axis) {
    if (node.inputs[1].shape[axis + 1] != 1 || conv.window.strides[axis] != 1 || conv.before[axis] != 0 ||
        node.inputs[0].shape[axis + 1] != node.outputs[0].shape[axis + 1]) {
      return false;
    }
  }
  return true;
}

// Such a product takes no longer in Omnifer's own kernels than the call of a library does, and so need not load one.
bool is_small_and_exact(const Product& product) {
  if (product.dtype != DType::kFloat32 || product.tf32 || (product.conv != nullptr && product.conv->groups > 1))
    return false;
  const int64_t depth = product.depth.upper();
  return depth <= 32 || (depth <= 256 && product.columns.upper() <= 128 * 128 / depth);
}

// Whether a library is the better default: for what Omnifer's own kernels do slowly or with half the GPU's means.
bool prefers_library(const Product& product, bool strict) {
  if (is_small_and_exact(product)) return false;
  if (!(product.on_tensor_cores || (product.in_parts && !strict)) || !product.target.has_own_products()) return true;
  if (product.conv != nullptr) return product.conv->groups > 1 && !product.on_tensor_cores;
  const bool is_short = product.on_tensor_cores && product.depth.upper() <= 128;
  return !is_short && (!has_whole_chunks(product, 0) || !has_whole_chunks(product, 1));
}

// Whether a method's cheapest offer is taken when no earlier method's is.
bool is_default(const std::vector<Offer>& offers) { return !offers.empty() && !offers[0].yields; }

// A MatMul's call for so many of its columns, whose weights are `lines`.
Call band_of(Call call, int64_t first, int64_t count, std::byte* lines) {
  const auto cut = [&](Operand& operand) {
    operand.data += first * operand.strides.back() * size_of(operand.dtype);
    operand.shape.back() = count;
  };
  std::for_each(call.inputs.begin() + 2, call.inputs.end(), cut);
  cut(call.outputs[0]);
  call.inputs[1].data = lines;
  return call;
}

class ProductKernel : public GpuKernel {
 public:
  ProductKernel(const Node& node, const Setting& setting) : GpuKernel(node, ""), product_(*this, setting) {
    const bool library_first = prefers_library(product_, setting.strict);
    const auto add_libraries = [&] {
      if (node.seat.pitch != 0) return;
      add(make_cublas_method);
      add(make_cudnn_method);
    };
    add(make_stream_method);
    add(make_packed_method);
    add(make_packed_hopper_method);
    add(make_thin_method);
    add(make_direct_method);
    add(make_patches_method);
    if (product_.target.has_own_products()) add(make_narrow_method);
    add(make_hopper_method);
    if (library_first) add_libraries();
    if (!add(make_warps_method)) add(make_plain_method);
    if (!library_first) add_libraries();
    if (product_.on_tensor_cores || product_.in_parts) add(make_plain_method);
    rename(cat(product_.conv != nullptr ? "conv/" : "matmul/", join(names_, ", ")));
  }

  bool owns(size_t input) const override { return input == 1 && product_.pitch > 0; }

  void pack(Weights& weights) override {
    if (product_.blocks) return product_.blocks->pack(weights);
    if (product_.pitch == 0) return;
    for (const auto& method : methods_) method->pack(weights);
    const std::string format = cat("cuda lines ", product_.conv != nullptr, ' ', product_.pitch);
    product_.weights =
        weights.packed(node().inputs[1], format, [&](const Tensor& right) { return weights.upload(lines_of(right)); });
  }

  std::vector<Library> libraries() const override {
    const std::optional<Library> library = methods_[usual_]->library();
    return library ? std::vector{*library} : std::vector<Library>();
  }

  std::vector<Candidate> candidates(const Call& call) const override {
    const Extents extents = product_.extents(call);
    std::vector<Candidate> all;
    bool has_own = false;
    bool has_default = false;
    for (size_t method = 0; method < methods_.size(); ++method) {
      // The later of Omnifer's own methods are only fallbacks.
      if (has_own && !methods_[method]->library()) continue;
      const std::vector<Offer> offers = offers_of(method, call, extents);
      for (size_t i = 0; i < offers.size(); ++i) {
        all.push_back(offers[i].candidate);
        all.back().is_promising = i < kMostTimedOffers && offers[i].cost <= kWorthTiming * offers[0].cost;
      }
      if (!has_default && is_default(offers)) {
        const auto usual = all.end() - std::ssize(offers);
        std::rotate(all.begin(), usual, usual + 1);
        has_default = true;
      }
      has_own = has_own || (!offers.empty() && !methods_[method]->library() && !methods_[method]->is_partial());
    }
    return all;
  }

  const Product& product() const { return product_; }

  std::pair<std::string_view, Candidate> choice(const Call& call) const {
    std::optional<Candidate> chosen = winner(call);
    if (!chosen) chosen = default_from(0, call);
    return {chosen ? methods_[chosen->method]->name() : "", chosen.value_or(Candidate())};
  }

 private:
  // Methods are added best first. Only those that ordinary calls reach are compiled ahead.
  bool add(std::unique_ptr<Method> (*make)(const Product&)) {
    const size_t first_function = functions().size();
    std::unique_ptr<Method> method = make(product_);
    if (method == nullptr) return false;
    if (covered_) defer_functions(first_function);
    if (usual_ < 0) names_.emplace_back(method->name());
    if (!method->is_partial()) {
      if (usual_ < 0) usual_ = static_cast<int>(methods_.size());
      // A library may turn a size down.
      covered_ = covered_ || !method->library();
    }
    methods_.push_back(std::move(method));
    return true;
  }

  Tensor lines_of(const Tensor& right) const {
    const int last = right.rank() - 1;
    const Tensor view = product_.conv != nullptr ? right
                                                 : right.view({right.shape[last], right.shape[last - 1]},
                                                              {right.strides[last], right.strides[last - 1]});
    const int64_t count = view.shape[0];
    const int64_t line_bytes = view.bytes() / count;
    const int64_t pitch_bytes = product_.pitch * size_of(right.dtype);
    const Tensor lines = Tensor::allocate(DType::kUint8, {round_up(count, 32), pitch_bytes});
    copy_to_dense(view, lines.data());
    std::memset(lines.data() + count * pitch_bytes, 0, lines.bytes() - count * pitch_bytes);
    for (int64_t line = count - 1; line >= 0 && line_bytes != pitch_bytes; --line) {
      std::memmove(lines.data() + line * pitch_bytes, lines.data() + line * line_bytes, line_bytes);
      std::memset(lines.data() + line * pitch_bytes + line_bytes, 0, pitch_bytes - line_bytes);
    }
    return lines;
  }

  // The cheapest first.
  std::vector<Offer> offers_of(size_t method, const Call& call, const Extents& extents) const {
    std::vector<Offer> offers = methods_[method]->offers(call, extents);
    for (Offer& offer : offers) {
      offer.candidate.method = static_cast<int>(method);
      offer.candidate.is_library = methods_[method]->library().has_value();
    }
    std::ranges::stable_sort(offers, {}, &Offer::cost);
    return offers;
  }

  // The cheapest offer of the first method, from that number on, that has a default.
  std::optional<Candidate> default_from(size_t method, const Call& call) const {
    for (const Extents extents = product_.extents(call); method < methods_.size(); ++method) {
      const std::vector<Offer> offers = offers_of(method, call, extents);
      if (is_default(offers)) return offers[0].candidate;
    }
    return std::nullopt;
  }

  void launch(const Call& call, Launcher& launcher) const override {
    for (auto usual = default_from(0, call); usual; usual = default_from(usual->method + 1, call)) {
      if (launch_as(*usual, call, launcher)) return;
    }
    fail(Code::kInternal, "no GPU method took the product");
  }

  bool launch_as(const Candidate& candidate, const Call& call, Launcher& launcher) const override {
    const Method& method = *methods_[candidate.method];
    const Extents extents = product_.extents(call);
    if (!product_.blocks || method.reads_blocks()) return method.launch(candidate, call, extents, launcher);
    // The weight is expanded in equal bands of columns. Only the methods on tensor cores can write a band.
    const int64_t line_bytes = extents.k * size_of(product_.dtype);
    const int64_t most_bytes = kMostExpandedBytes * product_.target.multiprocessors;
    const int64_t bands = method.writes_bands() ? ceil_div(extents.n * line_bytes, most_bytes) : 1;
    const int64_t width = round_up(ceil_div(extents.n, bands), bands > 1 ? 256 : 32);
    std::byte* lines = launcher.scratch(width * line_bytes);
    for (int64_t first = 0; first < extents.n; first += width) {
      const Call band = band_of(call, first, std::min(width, extents.n - first), lines);
      product_.blocks->expand(first, band.outputs[0].shape.back(), lines, launcher);
      if (!method.launch(candidate, band, product_.extents(band), launcher)) return false;
    }
    return true;
  }

  Product product_;
  std::vector<std::unique_ptr<Method>> methods_;
  std::vector<std::string> names_;  // of the methods up to the usual one
  int usual_ = -1;
  bool covered_ = false;
};

}  // namespace

Product::Product(Functions& of_kernel, const Setting& setting)
    : kernel(of_kernel), node(kernel.node()), target(setting.target), dtype(node.inputs[0].dtype()) {
  const Value& left = node.inputs[0];
  const Value& right = node.inputs[1];
  if (node.kind() == Kind::kConv) conv = &node.primitive->as<Conv>();
  tf32 = setting.tf32 && dtype == DType::kFloat32 && target.has_tensor_cores();
  const bool is_narrow =
      tf32 || is_half(dtype) || (dtype == DType::kFloat8E4M3FN && conv == nullptr && target.has_float8());
  on_tensor_cores = target.has_tensor_cores() && (has_bytes() || (is_narrow && right.dtype() == dtype));
  in_parts = !tf32 && dtype == DType::kFloat32 && right.dtype() == dtype && target.has_fast_tf32();
  has_windows = conv != nullptr && !reads_pixels_as_they_lie(node, *conv);
  columns = conv != nullptr ? floor_div(right.shape[0], conv->groups) : right.shape.back();
  depth = conv != nullptr ? product(sub_shape(right.shape, 1, right.rank())) : left.shape.back();
  shares_right = true;
  for (int axis = 0; conv == nullptr && axis < right.rank() - 2; ++axis) {
    shares_right = shares_right && (right.shape[axis] == 1 || right.strides[axis] == 0);
  }
  if (!has_windows && shares_right && merged_rows(layout_of(left)).rank() == 2) {
    row_axis = left.rank() - 2;
    while (*row_axis >= 0 && left.shape[*row_axis] == 1) --*row_axis;
  }
  if (shares_right && is_fixed_weight(right) && product(right.shape) != 0) {
    const int64_t k = conv != nullptr ? depth.constant() : right.shape[right.rank() - 2].constant();
    // cuDNN reads only dense filters.
    const bool dense = conv != nullptr && (!on_tensor_cores || conv->groups > 1);
    pitch = dense ? k : round_up(k, chunk());
    depth = k;
    // Its kernels count in 32 bits.
    const BlockWeight* weight = conv == nullptr ? BlockWeight::under(right) : nullptr;
    if (weight != nullptr && std::max(k, columns.constant()) <= INT32_MAX / 2) blocks.emplace(kernel, *weight);
  }
}

Extents Product::extents(const Call& call) const {
  const Operand& output = call.outputs[0];
  const int64_t rows = output.count() / output.shape.back();
  if (conv != nullptr) {
    return {conv->groups, rows, output.shape.back() / conv->groups, call.inputs[1].count() / output.shape.back()};
  }
  const int64_t m = shares_right ? rows : output.shape[output.rank() - 2];
  return {rows / m, m, output.shape.back(), call.inputs[0].shape.back()};
}

bool Product::may_have_rows(int64_t most) const {
  const Shape& shape = node.outputs[0].shape;
  return std::none_of(shape.begin(), shape.end() - 1,
                      [&](const Dim& size) { return size.is_constant() && size.constant() > most; });
}

FormulaOptions Product::epilogue_options() const {
  return {.width = widest_run(columns, 8),
          .quick = tf32 || is_half(node.outputs[0].dtype) ||
                   (dtype == DType::kFloat8E4M3FN && size_of(node.outputs[0].dtype) == 1)};
}

double Product::excess_of_formula() const {
  return static_cast<double>(std::max<int64_t>(std::ssize(node.primitive->expr) - 16, 0));
}

double Product::hindrance(const Call& call, int64_t blocks, bool is_alone) const {
  const double share = static_cast<double>(blocks) / (target.multiprocessors * (is_alone ? 1 : 2));
  return call.has_rivals ? 1 + std::min(share, 1.0) : 1;
}

void write_epilogue(GpuFunction& function, const Product& product, const FormulaOptions& options) {
  function.alias("Sum", product.has_bytes() ? "i32" : "float");
  function.constant("kTallied", product.tallied_columns);
  function.output(merged_rows(function.layout(kOutput)), options.width);
  write_formula(function, product.node.primitive->expr, options);
}

const Product* product_of(const GpuKernel& kernel) {
  const auto* own = dynamic_cast<const ProductKernel*>(&kernel);
  return own != nullptr ? &own->product() : nullptr;
}

std::pair<std::string_view, Candidate> choice_of(const GpuKernel& kernel, const Call& call) {
  return static_cast<const ProductKernel&>(kernel).choice(call);
}

std::unique_ptr<GpuKernel> make_product(const Node& node, const Setting& setting) {
  return std::make_unique<ProductKernel>(node, setting);
}

}  // namespace omnifer::cuda

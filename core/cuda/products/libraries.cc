// cuBLASLt and cuDNN as methods: with the library's own epilogue where that fits, and otherwise with a map after it.
#include <algorithm>
#include <utility>

#include "cuda/libraries/calls.h"
#include "cuda/products/product.h"
#include "graph/views.h"

namespace omnifer::cuda {
namespace {

// An epilogue in the libraries' terms, by the numbers of its inputs.
struct Fused {
  int bias = -1;
  int residual = -1;
  bool relu = false;
  bool has_sum = false;

  // Whether instruction `number` is a sum of terms that the libraries can add.
  bool take_terms(const Node& node, int number) {
    const Instr& instr = node.primitive->expr[number];
    if (instr.fn == Fn::kAdd) return take_terms(node, instr.a) && take_terms(node, instr.b);
    if (instr.fn == Fn::kAccumulator) return !std::exchange(has_sum, true);
    if (instr.fn != Fn::kLoad) return false;
    const Value& input = node.inputs[instr.integer];
    if (input.dtype() != node.outputs[0].dtype) return false;
    const Layout rows = merged_rows(layout_of(input));
    const bool is_bias = rows.rank() == 2 && rows.axes[0].stride.value == 0 && rows.axes[1].stride.value == 1;
    if (!is_bias && !is_row_major(input)) return false;
    return std::exchange(is_bias ? bias : residual, static_cast<int>(instr.integer)) < 0;
  }

  static std::optional<Fused> of(const Node& node) {
    const Expr& expr = node.primitive->expr;
    Fused fused;
    if (expr.empty()) return fused;
    int top = static_cast<int>(expr.size()) - 1;
    if (expr[top].fn == Fn::kRound && DType(expr[top].integer) == node.outputs[0].dtype) top = expr[top].a;
    if (expr[top].fn == Fn::kMax && expr[expr[top].b].fn == Fn::kLiteral && expr[expr[top].b].real == 0) {
      fused.relu = true;
      top = expr[top].a;
    }
    return fused.take_terms(node, top) && fused.has_sum ? std::optional(fused) : std::nullopt;
  }

  bool is_empty() const { return bias < 0 && residual < 0 && !relu; }
};

class LibraryMethod : public Method {
 public:
  // `sums` is the type in which the library writes what a map finishes.
  LibraryMethod(const Product& product, std::optional<Fused> fused, DType sums)
      : product_(product), fused_(product.node.outputs[0].dtype == product.dtype ? fused : std::nullopt), sums_(sums) {
    if (!fused_ || !fused_->is_empty()) map_.emplace(product.kernel, product.node.primitive->expr, sums);
  }

  bool launch(const Candidate& candidate, const Call& call, const Extents& extents, Launcher& launcher) const override {
    if (!launcher.may_call_libraries) return false;
    if (fused_) {
      const auto data_of = [&](int input) { return input < 0 ? nullptr : call.inputs[input].data; };
      const LibraryEpilogue epilogue{data_of(fused_->bias), data_of(fused_->residual), fused_->relu};
      const bool aligned = (word_of(epilogue.bias) | word_of(epilogue.residual)) % 16 == 0;
      if (aligned && call_library(candidate, call, extents, epilogue, call.outputs[0].data, product_.dtype, launcher))
        return true;
    }
    if (!map_) return false;
    std::byte* sums = launcher.scratch(call.outputs[0].count() * size_of(sums_));
    if (!call_library(candidate, call, extents, {}, sums, sums_, launcher)) return false;
    map_->launch(call, launcher, sums);
    return true;
  }

 protected:
  virtual bool call_library(const Candidate& candidate, const Call& call, const Extents& extents,
                            const LibraryEpilogue& epilogue, std::byte* output, DType dtype,
                            Launcher& launcher) const = 0;

  const Product& product_;

 private:
  std::optional<Fused> fused_;
  DType sums_;
  std::optional<MapPass> map_;
};

// The one stride that steps through the first `axes` axes, if there is one.
std::optional<int64_t> single_stride(const Operand& operand, int axes) {
  std::optional<int64_t> stride;
  int64_t count = 1;
  for (int axis = axes - 1; axis >= 0; count *= operand.shape[axis--]) {
    if (operand.shape[axis] == 1) continue;
    if (!stride) stride = operand.strides[axis];
    if (operand.strides[axis] != *stride * count) return std::nullopt;
  }
  return stride.value_or(0);
}

// Gives an axis of size 1 the stride that cuBLASLt expects, and turns down what it cannot read.
std::optional<Factor> as_factor(const std::byte* data, std::optional<int64_t> line, int64_t step,
                                std::optional<int64_t> batch, int64_t lines, int64_t k) {
  if (!line || !batch || *batch < 0 || std::max(*line, step) > INT32_MAX) return std::nullopt;
  if ((step == 1 || k == 1) && (*line >= k || lines == 1)) return Factor{data, lines == 1 ? k : *line, 1, *batch};
  if ((*line == 1 || lines == 1) && step >= lines && step > 1) return Factor{data, 1, step, *batch};
  return std::nullopt;
}

class CublasMethod : public LibraryMethod {
 public:
  explicit CublasMethod(const Product& product)
      : LibraryMethod(product, Fused::of(product.node), compute_type(product.dtype)) {}

  const char* name() const override { return "cublaslt"; }
  std::optional<Library> library() const override { return Library::kCublasLt; }

  std::vector<Offer> offers(const Call& call, const Extents& e) const override {
    if (e.k == 0 || std::max({e.m, e.n, e.k}) > INT32_MAX || e.batches > UINT16_MAX) return {};
    if (!left_of(call, e) || !right_of(call, e)) return {};
    return {{{.variant = 0}}, {{.variant = 1}}, {{.variant = 2}}};
  }

 private:
  std::optional<Factor> left_of(const Call& call, const Extents& e) const {
    const Operand& left = call.inputs[0];
    const int last = left.rank() - 1;
    if (product_.shares_right) return as_factor(left.data, single_stride(left, last), left.strides[last], 0, e.m, e.k);
    return as_factor(left.data, left.strides[last - 1], left.strides[last], single_stride(left, last - 1), e.m, e.k);
  }

  std::optional<Factor> right_of(const Call& call, const Extents& e) const {
    if (product_.pitch > 0) return Factor{product_.right_data(call), product_.pitch, 1};
    const Operand& right = call.inputs[1];
    const int last = right.rank() - 1;
    if (product_.conv != nullptr) return as_factor(right.data, right.strides[0], right.strides[last], 0, e.n, e.k);
    return as_factor(right.data, right.strides[last], right.strides[last - 1], single_stride(right, last - 1), e.n,
                     e.k);
  }

  bool call_library(const Candidate& candidate, const Call& call, const Extents& e, const LibraryEpilogue& epilogue,
                    std::byte* output, DType dtype, Launcher& launcher) const override {
    return launch_cublas({product_.dtype, dtype, product_.tf32, e.batches, e.m, e.n, e.k, *left_of(call, e),
                          *right_of(call, e), epilogue, output},
                         candidate.variant, launcher);
  }
};

class CudnnMethod : public LibraryMethod {
 public:
  explicit CudnnMethod(const Product& product) : LibraryMethod(product, fusable(product), product.dtype) {}

  const char* name() const override { return "cudnn"; }
  std::optional<Library> library() const override { return Library::kCudnn; }

  std::vector<Offer> offers(const Call& call, const Extents&) const override {
    for (const Operand* operand : {&call.inputs[0], &call.inputs[1], &call.outputs[0]}) {
      if (operand->count() == 0 || operand->count() > INT32_MAX) return {};
    }
    const Window& window = product_.conv->window;
    for (int axis = 0; axis < 2; ++axis) {
      // It pads both sides alike.
      const int64_t span = (call.inputs[1].shape[axis + 1] - 1) * window.dilations[axis] + 1;
      const int64_t room = call.inputs[0].shape[axis + 1] + 2 * padding_before(call)[axis] - span;
      if (padding_before(call)[axis] < 0 || padding_before(call)[axis] >= span || room < 0) return {};
      if (room / window.strides[axis] + 1 != call.outputs[0].shape[axis + 1]) return {};
    }
    return {{}};
  }

 private:
  static std::optional<Fused> fusable(const Product& product) {
    const std::optional<Fused> fused = Fused::of(product.node);
    return fused && (fused->is_empty() || (fused->bias >= 0 && product.conv->groups == 1)) ? fused : std::nullopt;
  }

  bool call_library(const Candidate&, const Call& call, const Extents&, const LibraryEpilogue& epilogue,
                    std::byte* output, DType dtype, Launcher& launcher) const override {
    const std::byte* filter = product_.right_data(call);
    if ((word_of(call.inputs[0].data) | word_of(filter) | word_of(output)) % 16 != 0) return false;
    return launch_cudnn({dtype, product_.tf32, call.inputs[0].shape, call.inputs[1].shape, call.outputs[0].shape,
                         product_.conv->window, call.sizes, call.inputs[0].data, filter, epilogue, output},
                        launcher);
  }
};

}  // namespace

std::unique_ptr<Method> make_cublas_method(const Product& product) {
  const DType dtype = product.dtype;
  const bool known = dtype == DType::kFloat16 || dtype == DType::kFloat32 || dtype == DType::kFloat64 ||
                     (dtype == DType::kBfloat16 && product.target.has_tensor_cores());
  return known && product.target.has_cublas && !product.has_windows ? std::make_unique<CublasMethod>(product) : nullptr;
}

std::unique_ptr<Method> make_cudnn_method(const Product& product) {
  const Node& node = product.node;
  if (!product.target.has_cudnn || !product.has_windows || node.inputs[0].rank() != 4) return nullptr;
  if (product.dtype != DType::kFloat16 && product.dtype != DType::kFloat32) return nullptr;
  const bool dense_filter = product.pitch > 0 ? product.depth == product.pitch : is_row_major(node.inputs[1]);
  return dense_filter && is_row_major(node.inputs[0]) ? std::make_unique<CudnnMethod>(product) : nullptr;
}

}  // namespace omnifer::cuda

// The kernel of an Attention: its operands as every method sees them, and the choice among its methods.
#include "cuda/attention/attention.h"

#include <algorithm>
#include <cmath>

namespace omnifer::cuda {
namespace {

using Extra = Attention::Extra;

// An optional input as kernels/attention.cuh names it.
struct Optional {
  Extra extra;
  const char* view;
  const char* flag;
  int rank;
  DType absent_type;
};

constexpr Optional kOptionals[] = {
    {Extra::kBias, "bias", "kBiased", 4, DType::kFloat32},
    {Extra::kOuterBias, "outer_bias", "kOuterBiased", 3, DType::kFloat32},
    {Extra::kPlaces, "places", "kHasPlaces", 1, DType::kInt64},
    {Extra::kLengths, "lengths", "kHasLengths", 1, DType::kInt64},
    {Extra::kSinks, "sinks", "kHasSinks", 1, DType::kFloat32},
    {Extra::kPages, "pages", "kPaged", 2, DType::kInt64},
};

class AttentionKernel : public GpuKernel {
 public:
  AttentionKernel(const Node& node, const Setting& setting) : GpuKernel(node, "") {
    // Tensor cores round the softmax's weights to the operands' type, which `strict` rules out as it does TF32.
    if (setting.target.has_tensor_cores() && setting.tf32) {
      add(make_hopper_attention(*this, setting.target));
      add(make_tiled_attention(*this, setting.target));
    }
    if (methods_.empty() || !methods_.back()->is_complete()) add(make_plain_attention(*this, setting.target));
    std::vector<std::string> names;
    for (const auto& method : methods_) names.emplace_back(method->name());
    rename("attention/" + join(names, ", "));
  }

  std::vector<Candidate> candidates(const Call& call) const override {
    std::vector<Candidate> all;
    std::vector<Candidate> yielding;
    for (int method = 0; method < std::ssize(methods_); ++method) {
      // The plain one is only a fallback.
      if (!all.empty() && std::string_view(methods_[method]->name()) == "plain") break;
      for (const int variant : methods_[method]->variants(call)) {
        (methods_[method]->yields(call) ? yielding : all).push_back({method, variant});
      }
    }
    all.insert(all.end(), yielding.begin(), yielding.end());
    return all;
  }

 private:
  void add(std::unique_ptr<AttentionMethod> method) {
    if (method != nullptr) methods_.push_back(std::move(method));
  }

  void launch(const Call& call, Launcher& launcher) const override { launch_as(candidates(call)[0], call, launcher); }

  bool launch_as(const Candidate& candidate, const Call& call, Launcher& launcher) const override {
    // Several heads' queries may be the rows of one block.
    constexpr int64_t kMostQueries = INT32_MAX / 32;
    if (call.inputs[0].shape[2] > kMostQueries || node().primitive->as<Attention>().key_count(call) > INT32_MAX / 2) {
      fail(Code::kUnsupported, "attention on a GPU takes at most ", kMostQueries, " queries and ", INT32_MAX / 2,
           " keys");
    }
    methods_[candidate.method]->launch(candidate.variant, call, launcher);
    return true;
  }

  std::vector<std::unique_ptr<AttentionMethod>> methods_;  // the best first
};

void write_fields(GpuFunction& function, const Attention& attention) {
  const DType real = compute_type(function.node().inputs[0].dtype());
  const auto write_real = [&](const char* name, double number) {
    function.line("DEVICE ", value_name(real), ' ', name, "() { return ", real_literal(real, number), "; }");
  };
  write_real("scale", attention.scale);
  write_real("soft_cap", attention.soft_cap);
  write_real("fill", attention.fill.value_or(-HUGE_VAL));
  function.flag("kCapped", attention.soft_cap > 0);
  function.flag("kFilled", attention.fill.has_value());
  function.flag("kZeroMaskedRows", attention.zero_masked_rows);
  function.flag("kLimitsBehind", attention.behind != Attention::kUnbounded);
  function.flag("kLimitsAhead", attention.ahead != Attention::kUnbounded);
  function.line("constexpr i64 kBehind = ", attention.behind, "ll, kAhead = ", attention.ahead, "ll;");
  function.line("DEVICE i64 first_place(P p) { return ", function.node_size(0).text, "; }");
  function.line("DEVICE int paged_keys(P p) { return ", function.node_size(1).text, "; }");
  function.flag("kLongPages", has_long_pages(function.node()));
}

}  // namespace

bool has_long_pages(const Node& node) {
  const Dim& size = node.inputs[1].dim(2);
  return node.primitive->as<Attention>().has(Extra::kPages) && size != 0 && is_multiple(size, 128);
}

void write_attention(GpuFunction& function, int store_width) {
  const auto& attention = function.node().primitive->as<Attention>();
  function.view("queries", function.layout(0));
  function.view("keys", function.layout(1));
  function.view("values", function.layout(2));
  for (const Optional& optional : kOptionals) {
    const bool present = attention.has(optional.extra);
    const Layout absent{.dtype = optional.absent_type,
                        .data = "nullptr",
                        .axes = std::vector<Axis>(optional.rank, {Number::of(0), Number::of(0)})};
    function.view(optional.view, present ? function.layout(attention.input_of(optional.extra)) : absent);
    function.flag(optional.flag, present);
  }
  write_fields(function, attention);
  const Layout stored = function.layout(kOutput);
  Layout output = stored;
  for (int axis = 0; axis < 3; ++axis) output.axes[attention.order[axis]] = stored.axes[axis];
  function.output(output, store_width);
}

void write_exact_scores(GpuFunction& function) {
  const Value& queries = function.node().inputs[0];
  const int width = widest_run(queries.dim(3), 16 / size_of(queries.dtype()));
  function.constant("kDepthWidth", width);
  function.alias("QueryRun", function.run_type(function.layout(0), width));
  function.alias("KeyRun", function.run_type(function.layout(1), width));
}

std::unique_ptr<GpuKernel> make_attention(const Node& node, const Setting& setting) {
  return std::make_unique<AttentionKernel>(node, setting);
}

}  // namespace omnifer::cuda

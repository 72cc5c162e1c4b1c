// Attention without tensor cores: kernels/attention_plain.cu.
#include "cuda/attention/attention.h"

namespace omnifer::cuda {
namespace {

constexpr int kMostThreads = 512;

class PlainAttention : public AttentionMethod {
 public:
  PlainAttention(GpuKernel& kernel, const Target& target)
      : function_(kernel.add_function<NoArguments>("attention_plain")), multiprocessors_(target.multiprocessors) {
    const Value& values = kernel.node().inputs[2];
    const Dim& columns = values.dim(3);
    const int width = widest_run(columns, 16 / size_of(values.dtype()));
    const int lanes = columns.is_constant() ? power_of_two_for(columns.constant() / width, 32) : 32;
    write_attention(function_, 1);
    write_exact_scores(function_);
    function_.constant("kMostThreads", kMostThreads);
    function_.constant("kLanes", lanes);
    function_.constant("kWidth", width);
    function_.alias("ValueRun", function_.run_type(function_.layout(2), width));
    columns_ = int64_t{lanes} * width;
  }

  const char* name() const override { return "plain"; }
  std::vector<int> variants(const Call&) const override { return {0}; }

  void launch(int, const Call& call, Launcher& launcher) const override {
    const Ints& shape = call.inputs[0].shape;
    const int64_t blocks = shape[0] * shape[1] * shape[2];
    const Grid grid{.blocks = blocks,
                    .threads = blocks <= multiprocessors_ ? kMostThreads : 128,
                    .blocks_y = ceil_div(call.inputs[2].shape[3], columns_)};
    launcher.launch(function_, call, grid, {});
  }

 private:
  TypedFunction<NoArguments>& function_;
  int64_t multiprocessors_;
  int64_t columns_;  // of a block
};

}  // namespace

std::unique_ptr<AttentionMethod> make_plain_attention(GpuKernel& kernel, const Target& target) {
  return std::make_unique<PlainAttention>(kernel, target);
}

}  // namespace omnifer::cuda
